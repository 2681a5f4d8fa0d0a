// libcurl's multi interface in its fastest form: epoll through the socket callbacks, and handles that are reused.
#include <curl/curl.h>
#include <sys/epoll.h>

#include <array>
#include <vector>

#include "tally.hpp"

namespace client_load {
namespace {

struct curl_loop {
  CURLM* multi = curl_multi_init();
  int poll = epoll_create1(0);
  long timeout = -1;
};

int watch_socket(CURL* /*transfer*/, curl_socket_t socket, int what, void* owner, void* known) {
  auto& loop = *static_cast<curl_loop*>(owner);
  epoll_event event{
      .events = ((what & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((what & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U),
      .data = {.fd = socket}};
  const int change = known != nullptr ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  epoll_ctl(loop.poll, what == CURL_POLL_REMOVE ? EPOLL_CTL_DEL : change, socket, &event);
  if (what != CURL_POLL_REMOVE) curl_multi_assign(loop.multi, socket, &loop);
  return 0;
}

int set_timeout(CURLM* /*multi*/, long timeout, void* owner) {
  static_cast<curl_loop*>(owner)->timeout = timeout;
  return 0;
}

std::size_t keep_data(const char* data, std::size_t /*one*/, std::size_t size, void* body) {
  static_cast<std::string*>(body)->append(data, size);
  return size;
}

CURL* new_transfer(const std::string& url, std::string& body) {
  CURL* const transfer = curl_easy_init();
  curl_easy_setopt(transfer, CURLOPT_URL, url.c_str());
  curl_easy_setopt(transfer, CURLOPT_PROXY, "");
  curl_easy_setopt(transfer, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(transfer, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYPEER, 0L);
  curl_easy_setopt(transfer, CURLOPT_SSL_VERIFYHOST, 0L);
  curl_easy_setopt(transfer, CURLOPT_CAINFO, nullptr);
  curl_easy_setopt(transfer, CURLOPT_WRITEFUNCTION, keep_data);
  curl_easy_setopt(transfer, CURLOPT_WRITEDATA, &body);
  curl_easy_setopt(transfer, CURLOPT_PRIVATE, &body);
  return transfer;
}

void take_turn(curl_loop& loop) {
  std::array<epoll_event, 256> events{};
  int running = 0;
  const bool is_due = loop.timeout == 0;
  const int count = is_due ? 0 : epoll_wait(loop.poll, events.data(), events.size(), static_cast<int>(loop.timeout));
  if (count == 0) {
    loop.timeout = -1;
    curl_multi_socket_action(loop.multi, CURL_SOCKET_TIMEOUT, 0, &running);
  }
  for (int index = 0; index < count; ++index) {
    const epoll_event& each = events[index];
    const int ready =
        ((each.events & EPOLLIN) != 0 ? CURL_CSELECT_IN : 0) | ((each.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0);
    curl_multi_socket_action(loop.multi, each.data.fd, ready, &running);
  }
}

// Returns whether it goes on.
bool renew(curl_loop& loop, CURL* transfer, CURLcode outcome, tally& count) {
  if (outcome != CURLE_OK) throw std::runtime_error(curl_easy_strerror(outcome));
  long status = 0;
  std::string* body = nullptr;
  curl_easy_getinfo(transfer, CURLINFO_RESPONSE_CODE, &status);
  curl_easy_getinfo(transfer, CURLINFO_PRIVATE, &body);
  curl_multi_remove_handle(loop.multi, transfer);
  if (!count.note(status, *body)) {
    curl_easy_cleanup(transfer);
    return false;
  }
  body->clear();
  curl_multi_add_handle(loop.multi, transfer);
  return true;
}

}  // namespace

void run_libcurl(const plan& asked, tally& count) {
  curl_loop loop;
  curl_multi_setopt(loop.multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
  curl_multi_setopt(loop.multi, CURLMOPT_SOCKETDATA, &loop);
  curl_multi_setopt(loop.multi, CURLMOPT_TIMERFUNCTION, set_timeout);
  curl_multi_setopt(loop.multi, CURLMOPT_TIMERDATA, &loop);
  curl_multi_setopt(loop.multi, CURLMOPT_MAXCONNECTS, static_cast<long>(asked.connections * 2));
  std::vector<std::string> bodies(asked.connections);
  for (std::string& body : bodies) curl_multi_add_handle(loop.multi, new_transfer(asked.url, body));

  for (std::size_t active = asked.connections; active != 0;) {
    take_turn(loop);
    int queued = 0;
    while (const CURLMsg* ended = curl_multi_info_read(loop.multi, &queued)) {
      if (!renew(loop, ended->easy_handle, ended->data.result, count)) --active;
    }
  }
  curl_multi_cleanup(loop.multi);
}

}  // namespace client_load
