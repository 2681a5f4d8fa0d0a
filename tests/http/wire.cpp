#include "tests/http/wire.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <stdexcept>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "net/internal/native_address.hpp"

namespace xf::http::test {
namespace {

constexpr std::size_t read_size = 65536;

void require(bool condition, const char* fault) {
  if (!condition) throw std::runtime_error(fault);
}

std::shared_ptr<SSL> new_tls_client(std::string_view protocols) {
  static const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  std::shared_ptr<SSL> ssl(SSL_new(context.get()), SSL_free);
  SSL_set_bio(ssl.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  SSL_set_connect_state(ssl.get());
  SSL_set_alpn_protos(ssl.get(), reinterpret_cast<const unsigned char*>(protocols.data()),
                      static_cast<unsigned>(protocols.size()));
  return ssl;
}

}  // namespace

std::string answer::header(std::string_view name) const {
  const auto found = std::ranges::find(fields, name, &field_list::value_type::first);
  return found != fields.end() ? found->second : "(none)";
}

std::string answer::summary() const { return std::to_string(status) + ' ' + body + (whole ? "" : " (broken)"); }

wire::wire(const net::address& server, security kind) {
  net::detail::native_address native(server);
  socket_ = xf::detail::descriptor(::socket(native.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  require(::connect(socket_.get(), native.data(), native.size()) == 0, "the connection was refused");
  const int on = 1;
  ::setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  if (kind == security::plain) return;

  ssl_ = new_tls_client(kind == security::tls ? "\x08http/1.1" : "\x02h2");
  while (SSL_is_init_finished(ssl_.get()) == 0) {
    SSL_do_handshake(ssl_.get());
    require(flush() && !ended_, "the handshake failed");
    if (SSL_is_init_finished(ssl_.get()) != 0) break;
    await(POLLIN);
    read_some();
  }
  flush();
}

void wire::queue(std::string_view data) {
  if (ssl_ == nullptr) {
    outbox_ += data;
  } else if (!data.empty() && SSL_write(ssl_.get(), data.data(), static_cast<int>(data.size())) <= 0) {
    was_reset_ = true;
  }
}

void wire::collect_records() {
  if (ssl_ == nullptr) return;
  char* records = nullptr;
  const long size = BIO_get_mem_data(SSL_get_wbio(ssl_.get()), &records);
  if (size == 0) return;
  outbox_.append(records, static_cast<std::size_t>(size));
  BIO_reset(SSL_get_wbio(ssl_.get()));
}

void wire::write_some() {
  collect_records();
  if (outbox_.empty()) return;
  if (simulated_.valid()) {
    if (!simulated_.send(std::exchange(outbox_, {})).result()) was_reset_ = true;
    return;
  }
  const ssize_t count = ::send(socket_.get(), outbox_.data(), outbox_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
  if (count >= 0) {
    outbox_.erase(0, static_cast<std::size_t>(count));
  } else if (errno != EAGAIN) {
    was_reset_ = true;
    outbox_.clear();
  }
}

void wire::take_arrival() {
  if (ended_ || !arrival_.done()) return;
  was_reset_ = was_reset_ || !arrival_.result();
  ended_ = arrival_.state() != future_state::resolved || !arrival_.get();
  if (ended_) return;
  inbox_ += arrival_.get().value().view();
  arrival_ = simulated_.receive();
}

void wire::read_some() {
  if (simulated_.valid()) return take_arrival();
  std::array<char, read_size> arrived;
  const ssize_t count = ::recv(socket_.get(), arrived.data(), arrived.size(), MSG_DONTWAIT);
  if (count < 0 && errno == EAGAIN) return;
  if (count <= 0) {
    ended_ = true;
    was_reset_ = was_reset_ || count < 0;
  } else if (ssl_ == nullptr) {
    inbox_.append(arrived.data(), static_cast<std::size_t>(count));
  } else {
    BIO_write(SSL_get_rbio(ssl_.get()), arrived.data(), static_cast<int>(count));
    ERR_clear_error();
    int size = 0;
    while ((size = SSL_read(ssl_.get(), arrived.data(), arrived.size())) > 0) inbox_.append(arrived.data(), size);
    const int outcome = SSL_get_error(ssl_.get(), size);
    said_goodbye_ = outcome == SSL_ERROR_ZERO_RETURN;
    ended_ = outcome != SSL_ERROR_WANT_READ;
  }
}

short wire::await(short events) {
  if (simulated_.valid()) {
    require(arrival_.wait_for(patience) == wait_status::ok, "the server did nothing for too long");
    return POLLIN;
  }
  pollfd watched{.fd = socket_.get(), .events = events};
  int ready = 0;
  do {
    ready = ::poll(&watched, 1, static_cast<int>(std::chrono::milliseconds(patience).count()));
  } while (ready < 0 && errno == EINTR);
  require(ready == 1, "the server did nothing for too long");
  return watched.revents;
}

bool wire::flush() {
  for (write_some(); !outbox_.empty(); write_some()) {
    if ((await(ended_ ? POLLOUT : POLLOUT | POLLIN) & POLLOUT) == 0) read_some();
  }
  return !was_reset_;
}

bool wire::send(std::string_view data) {
  queue(data);
  return flush();
}

bool wire::offer(std::string_view data) {
  write_some();
  if (!outbox_.empty()) return false;
  queue(data);
  write_some();
  return true;
}

void wire::finish_sending() {
  if (ssl_ != nullptr) SSL_shutdown(ssl_.get());
  flush();
  ::shutdown(socket_.get(), SHUT_WR);
}

void wire::reset() {
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  close();
}

void wire::await_reset() { await(0); }

std::uint16_t wire::local_port() const { return net::detail::native_address::local_end_of(socket_.get()).port(); }

bool wire::has_news() {
  if (inbox_.empty() && !ended_) read_some();
  return !inbox_.empty() || ended_;
}

bool wire::read_more() {
  const std::size_t before = inbox_.size();
  while (inbox_.size() == before && !ended_) {
    await(outbox_.empty() ? POLLIN : POLLIN | POLLOUT);
    write_some();
    read_some();
  }
  return inbox_.size() != before;
}

std::string wire::take(std::size_t most) {
  if (inbox_.empty()) read_more();
  if (most >= inbox_.size()) return std::exchange(inbox_, {});
  std::string taken = inbox_.substr(0, most);
  inbox_.erase(0, most);
  return taken;
}

std::string wire::receive() { return take(std::string::npos); }

std::string wire::receive_all() {
  while (read_more()) {
  }
  return receive();
}

std::optional<std::string> wire::read_line() {
  while (inbox_.find("\r\n") == std::string::npos) {
    if (!read_more()) return std::nullopt;
  }
  std::string line = take(inbox_.find("\r\n") + 2);
  line.resize(line.size() - 2);
  return line;
}

bool wire::read_fields(field_list& into) {
  while (const std::optional<std::string> line = read_line()) {
    if (line->empty()) return true;
    const std::size_t colon = line->find(": ");
    require(colon != std::string::npos, "a field is malformed");
    std::string name = line->substr(0, colon);
    for (char& letter : name) letter = static_cast<char>(std::tolower(letter));
    into.emplace_back(name, line->substr(colon + 2));
  }
  return false;
}

answer wire::read_head(bool answers_head) {
  answer head;
  framing_ = framing::over;
  const std::optional<std::string> line = read_line();
  if (!line || !read_fields(head.fields)) return {};
  require(line->starts_with("HTTP/1.1 "), "a response does not start with a status line");
  head.status = std::stoi(line->substr(9));
  left_ = 0;
  if (answers_head || head.status < 200 || head.status == 204 || head.status == 304) {
    framing_ = framing::length;
  } else if (head.header("transfer-encoding") == "chunked") {
    require(head.header("content-length") == "(none)", "a response has two framings");
    framing_ = framing::chunked;
  } else if (head.header("content-length") != "(none)") {
    framing_ = framing::length;
    left_ = std::stoull(head.header("content-length"));
  } else {
    framing_ = framing::until_close;
    left_ = UINT64_MAX;
  }
  return head;
}

bool wire::start_chunk(answer& head) {
  std::optional<std::string> line = read_line();
  if (line && line->empty()) line = read_line();
  if (!line) return false;
  left_ = std::stoull(*line, nullptr, 16);
  if (left_ == 0) head.whole = read_fields(head.trailers);
  return left_ != 0;
}

std::optional<std::string> wire::read_piece(answer& head) {
  if (framing_ == framing::over) return std::nullopt;
  if (left_ != 0 || (framing_ == framing::chunked && start_chunk(head))) {
    std::string piece = take(left_);
    left_ -= piece.size();
    if (!piece.empty()) return piece;
    head.whole = framing_ == framing::until_close && !ended_badly();
  } else if (framing_ == framing::length) {
    head.whole = true;
  }
  framing_ = framing::over;
  return std::nullopt;
}

answer wire::read_answer(bool answers_head) {
  answer seen = read_head(answers_head);
  while (const std::optional<std::string> piece = read_piece(seen)) seen.body += *piece;
  return seen;
}

answer wire::ask(std::string_view request) {
  send(request);
  return read_answer(request.starts_with("HEAD "));
}

}  // namespace xf::http::test
