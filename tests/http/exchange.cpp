#include "tests/http/exchange.hpp"

#include <array>
#include <charconv>

namespace xf::http::test {
namespace {

std::string lines_of(const field_list& fields) {
  std::string lines;
  for (const auto& [name, value] : fields) lines.append(name).append(": ").append(value).append("\r\n");
  return lines;
}

field_list in_lower_case(field_list fields) {
  for (auto& each : fields) {
    for (char& letter : each.first) letter = static_cast<char>(std::tolower(letter));
  }
  return fields;
}

}  // namespace

std::string request_text(std::string_view method_and_target, std::string_view fields, std::string_view body) {
  return std::string(method_and_target).append(" HTTP/1.1\r\nHost: a\r\n").append(fields).append("\r\n").append(body);
}

class exchange::over_http1 final : public way {
 public:
  over_http1(wire connection, const question& asked)
      : connection_(std::move(connection)), chunked_(!asked.size), is_head_(asked.method == "HEAD") {
    std::string fields = lines_of(asked.fields);
    if (chunked_) fields += "Transfer-Encoding: chunked\r\n";
    if (asked.size > 0) fields += "Content-Length: " + std::to_string(*asked.size) + "\r\n";
    connection_.send(request_text(asked.method + ' ' + asked.target, fields));
  }

 private:
  void write(std::string_view data) override { connection_.send(framed(data)); }
  bool offer(std::string_view data) override { return connection_.offer(framed(data)); }
  void finish(const field_list& trailers) override { connection_.send("0\r\n" + lines_of(trailers) + "\r\n"); }
  void leave() override { connection_.close(); }
  void abort() override { connection_.reset(); }
  bool has_news() override { return connection_.has_news(); }
  answer read_head() override { return connection_.read_head(is_head_); }
  std::optional<std::string> read_piece(answer& head) override { return connection_.read_piece(head); }

  std::string framed(std::string_view data) const {
    if (!chunked_ || data.empty()) return std::string(data);
    std::array<char, 16> digits{};
    char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), data.size(), 16).ptr;
    return std::string(digits.data(), end).append("\r\n").append(data).append("\r\n");
  }

  wire connection_;
  bool chunked_;
  bool is_head_;
};

class exchange::over_http2 final : public way {
 public:
  over_http2(h2_wire connection, const question& asked) : connection_(std::move(connection)), left_(asked.size) {
    field_list fields = request_fields(asked.method, asked.target, in_lower_case(asked.fields));
    if (asked.size > 0) fields.emplace_back("content-length", std::to_string(*asked.size));
    id_ = connection_.open(fields, asked.size == 0);
  }

 private:
  void write(std::string_view data) override {
    if (data.empty()) return;
    connection_.write(id_, data, left_ == data.size());
    if (left_) *left_ -= data.size();
  }
  bool offer(std::string_view data) override {
    const bool taken = connection_.offer(id_, data, left_ == data.size());
    if (taken && left_) *left_ -= data.size();
    return taken;
  }
  void finish(const field_list& trailers) override { connection_.finish(id_, in_lower_case(trailers)); }
  void leave() override { connection_.connection().close(); }
  void abort() override { connection_.reset(id_); }
  bool has_news() override { return connection_.has_news(id_); }
  answer read_head() override { return connection_.read_head(id_); }
  std::optional<std::string> read_piece(answer& head) override { return connection_.read_piece(id_, head); }

  h2_wire connection_;
  std::int32_t id_ = 0;
  std::optional<std::uint64_t> left_;
};

exchange::exchange(wire connection, const question& asked)
    : way_(std::make_unique<over_http1>(std::move(connection), asked)) {}

exchange::exchange(h2_wire connection, const question& asked)
    : way_(std::make_unique<over_http2>(std::move(connection), asked)) {}

std::optional<std::string> exchange::read() {
  if (seen_.status < 200) head();
  return way_->read_piece(seen_);
}

answer exchange::result() {
  while (const std::optional<std::string> piece = read()) seen_.body += *piece;
  return seen_;
}

}  // namespace xf::http::test
