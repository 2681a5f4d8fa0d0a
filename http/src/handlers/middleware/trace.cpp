#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/trace.hpp>

#include "http/internal/random.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";
constexpr std::size_t longest_request_id = 128;

bool is_hex(std::string_view text, std::size_t size) {
  return text.size() == size && text.find_first_not_of(hex_digits) == std::string_view::npos;
}

bool is_trace_id(std::string_view text, std::size_t size) {
  return is_hex(text, size) && text.find_first_not_of('0') != std::string_view::npos;
}

bool is_request_id(std::string_view text) {
  return !text.empty() && text.size() <= longest_request_id && std::ranges::all_of(text, [](char letter) {
    const char lower = detail::to_lower(letter);
    return (lower >= 'a' && lower <= 'z') ||
           std::string_view("0123456789-_.:=+/").find(letter) != std::string_view::npos;
  });
}

trace continue_or_start(const std::vector<std::string_view>& traceparents) {
  const std::string_view sent = traceparents.size() == 1 ? traceparents.front() : "";
  std::string_view rest = sent;
  const std::string_view version = detail::take_until(rest, '-');
  const std::string_view trace_id = detail::take_until(rest, '-');
  const std::string_view parent_id = detail::take_until(rest, '-');
  const std::string_view flags = detail::take_until(rest, '-');
  // Only a later version may have more parts.
  const bool valid = is_hex(version, 2) && version != "ff" && (version != "00" || sent.size() == 55) &&
                     is_trace_id(trace_id, 32) && is_trace_id(parent_id, 16) && is_hex(flags, 2);

  trace made{.trace_id = valid ? std::string(trace_id) : detail::random_hex(16), .parent_id{valid ? parent_id : ""}};
  const bool sampled = valid && detail::hex_value(flags[1]) % 2 == 1;
  made.traceparent = "00-" + made.trace_id + '-' + detail::random_hex(8) + (sampled ? "-01" : "-00");
  return made;
}

}  // namespace

middleware request_ids() {
  return [](request incoming, next rest) -> xfuture<response> {
    headers& fields = incoming.headers();
    trace made = continue_or_start(fields.get_all("traceparent"));
    const std::string_view sent_id = fields.get("x-request-id").value_or("");
    const std::string id = made.request_id = is_request_id(sent_id) ? std::string(sent_id) : detail::random_hex(16);
    fields.set("X-Request-Id", id);
    fields.set("traceparent", made.traceparent);
    if (made.parent_id.empty()) fields.erase("tracestate");
    incoming.set(std::move(made));

    response answer = co_await rest.answer(std::move(incoming));
    co_return std::move(answer).with_header("X-Request-Id", id);
  };
}

}  // namespace xf::http
