#include <vector>

#include <xfuture/http.hpp>

#include "tally.hpp"

namespace client_load {
namespace {

xf::xfuture<void> keep_asking(xf::http::client client, const std::string& url, tally& count) {
  for (;;) {
    const xf::http::response answer = co_await client.get(url);
    if (!count.note(answer.status(), answer.text())) break;
  }
}

}  // namespace

void run_xfuture(const plan& asked, tally& count) {
  const xf::loop loop;
  const xf::http::client client(
      {.tls = xf::tls::client_context({.verify = false}), .proxy = "", .max_connections = asked.connections});
  const xf::task_group askers;
  for (std::size_t index = 0; index < asked.connections; ++index) askers.add(keep_asking(client, asked.url, count));
  askers.close();
  askers.join().get();
}

}  // namespace client_load
