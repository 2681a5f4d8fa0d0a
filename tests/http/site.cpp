#include "tests/http/site.hpp"

namespace xf::http::test {
namespace {

protocol noted(protocol chosen) {
  UNSCOPED_INFO((is_http2(chosen) ? "HTTP/2" : "HTTP/1.1") << (is_secure(chosen) ? " over TLS" : ""));
  return chosen;
}

}  // namespace

xfuture<void> wait_for_cancel(journal& events) {
  events.put("waiting");
  const result<void> ending = co_await settle(forever());
  events.put(std::string(to_string(ending.state())));
  ending.value();
}

protocol each_protocol() {
  return noted(GENERATE(protocol::http1, protocol::http1_over_tls, protocol::http2, protocol::http2_over_tls));
}

protocol each_http1() { return noted(GENERATE(protocol::http1, protocol::http1_over_tls)); }

protocol each_http2() { return noted(GENERATE(protocol::http2, protocol::http2_over_tls)); }

const tls::server_context& certificate() {
  static const tls::server_context made = tls::server_context::self_signed();
  return made;
}

std::string pattern(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ' ';
  text.resize(size);
  return text;
}

site::site(protocol spoken, const handler& app, server_options options, std::size_t threads)
    : workers(threads), spoken_(spoken) {
  options.listen = "127.0.0.1:0";
  if (is_secure(spoken)) options.tls = certificate();
  address_ = server.emplace(workers, app, options).local();
  earlier_sink_ = set_log_sink([this](log_level /*level*/, std::string_view line) { log.put(std::string(line)); });
}

site::~site() {
  server.reset();
  workers.stop();
  set_log_sink(std::move(earlier_sink_));
  while (!log.empty()) FAIL_CHECK("the log has: " + log.take());
}

wire site::connect() const { return wire(address_, is_secure(spoken_) ? wire::security::tls : wire::security::plain); }

h2_wire site::connect_http2(std::uint32_t window) const {
  return h2_wire(wire(address_, is_secure(spoken_) ? wire::security::tls_for_http2 : wire::security::plain), window);
}

exchange site::start(const question& asked) const {
  return is_http2(spoken_) ? exchange(connect_http2(), asked) : exchange(connect(), asked);
}

answer site::call(question asked, std::string_view content) const {
  asked.size = content.size();
  exchange under_way = start(asked);
  under_way.write(content);
  return under_way.result();
}

answer site::post_streamed(std::string target, std::string_view content) const {
  exchange under_way = start({.method = "POST", .target = std::move(target), .size = std::nullopt});
  under_way.write(content);
  under_way.finish();
  return under_way.result();
}

// Each spawn takes a turn, and a turn polls. Accepting, reading and answering take a few.
void site::catch_up() const {
  for (int turn = 0; turn < 8; ++turn) workers.at(0).spawn([] {}).get();
}

}  // namespace xf::http::test
