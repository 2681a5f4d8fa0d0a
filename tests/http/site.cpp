#include "tests/http/site.hpp"

#include <charconv>

namespace xf::http::test {
namespace {

std::string lines_of(const field_list& fields) {
  std::string lines;
  for (const auto& [name, value] : fields) lines.append(name).append(": ").append(value).append("\r\n");
  return lines;
}

}  // namespace

xfuture<void> wait_for_cancel(journal& events) {
  events.put("waiting");
  const result<void> ending = co_await settle(forever());
  events.put(std::string(to_string(ending.state())));
  ending.value();
}

protocol each_protocol() { return each_http1(); }

protocol each_http1() {
  const protocol chosen = GENERATE(protocol::http1, protocol::http1_over_tls);
  UNSCOPED_INFO((chosen == protocol::http1 ? "HTTP/1.1" : "HTTP/1.1 over TLS"));
  return chosen;
}

const tls::server_context& certificate() {
  static const tls::server_context made = tls::server_context::self_signed();
  return made;
}

std::string request_text(std::string_view method_and_target, std::string_view fields, std::string_view body) {
  return std::string(method_and_target).append(" HTTP/1.1\r\nHost: a\r\n").append(fields).append("\r\n").append(body);
}

std::string pattern(std::size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size()) + ' ';
  text.resize(size);
  return text;
}

exchange::exchange(wire connection, const question& asked)
    : connection_(std::move(connection)), chunked_(!asked.size), is_head_(asked.method == "HEAD") {
  std::string fields = lines_of(asked.fields);
  if (chunked_) fields += "Transfer-Encoding: chunked\r\n";
  if (asked.size > 0) fields += "Content-Length: " + std::to_string(*asked.size) + "\r\n";
  connection_.send(request_text(asked.method + ' ' + asked.target, fields));
}

std::string exchange::framed(std::string_view data) const {
  if (!chunked_ || data.empty()) return std::string(data);
  std::array<char, 16> digits{};
  char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), data.size(), 16).ptr;
  return std::string(digits.data(), end).append("\r\n").append(data).append("\r\n");
}

void exchange::write(std::string_view data) { connection_.send(framed(data)); }

bool exchange::offer(std::string_view data) { return connection_.offer(framed(data)); }

void exchange::finish(const field_list& trailers) { connection_.send("0\r\n" + lines_of(trailers) + "\r\n"); }

const answer& exchange::head() { return seen_ = connection_.read_head(is_head_); }

std::optional<std::string> exchange::read() {
  if (seen_.status < 200) head();
  return connection_.read_piece(seen_);
}

answer exchange::result() {
  while (const std::optional<std::string> piece = read()) seen_.body += *piece;
  return seen_;
}

site::site(protocol spoken, const handler& app, server_options options, std::size_t threads)
    : workers(threads), spoken_(spoken) {
  options.listen = "127.0.0.1:0";
  if (spoken == protocol::http1_over_tls) options.tls = certificate();
  address_ = server.emplace(workers, app, options).local();
  earlier_sink_ = set_log_sink([this](log_level /*level*/, std::string_view line) { log.put(std::string(line)); });
}

site::~site() {
  server.reset();
  workers.stop();
  set_log_sink(std::move(earlier_sink_));
  while (!log.empty()) FAIL_CHECK("the log has: " + log.take());
}

wire site::connect() const {
  return wire(address_, spoken_ == protocol::http1 ? wire::security::plain : wire::security::tls);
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
