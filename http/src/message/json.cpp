#include <xfuture/http/json.hpp>

#include <string>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/message/typed_response.hpp"

namespace xf::http {
namespace {

constexpr std::size_t longest_explanation = 200;

// Not the parser's own callback, which takes quadratic time on a long array of objects.
bool is_deeper_than(std::string_view text, std::size_t limit) noexcept {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size() && depth <= limit; ++at) {
    const char c = text[at];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '[' || c == '{') {
      ++depth;
    } else if ((c == ']' || c == '}') && depth != 0) {
      --depth;
    }
  }
  return depth > limit;
}

xfuture<nlohmann::json> parse(xfuture<bytes> whole_body, std::size_t max_depth) {
  const bytes text = co_await std::move(whole_body);
  if (is_deeper_than(text.view(), max_depth)) {
    detail::status_error(400, error_kind::range, "the JSON is nested more than " + std::to_string(max_depth) + " deep")
        .raise();
  }
  // The parser would take a NUL for the end of its input.
  if (text.view().find('\0') != std::string_view::npos) {
    detail::status_error(400, error_kind::argument, "the body is not JSON: it holds a NUL, as UTF-16 does").raise();
  }
  try {
    co_return nlohmann::json::parse(text.view());
  } catch (const nlohmann::json::exception& malformed) {
    detail::json_refusal("the body is not JSON", malformed).raise();
  }
}

}  // namespace

xfuture<nlohmann::json> detail::read_json_value(request& incoming) {
  return parse(incoming.body().read_all(), access::data_of(incoming).max_json_depth);
}

xf::error detail::json_refusal(std::string_view problem, const nlohmann::json::exception& cause) noexcept {
  std::string_view explanation = cause.what();
  if (const std::size_t tag_end = explanation.find("] "); tag_end != std::string_view::npos) {
    explanation.remove_prefix(tag_end + 2);
  }
  explanation = explanation.substr(0, std::min(explanation.find("; last read"), longest_explanation));
  try {
    return status_error(400, error_kind::argument, std::string(problem) + ": " + std::string(explanation));
  } catch (const std::bad_alloc&) {
    return xf::error::out_of_memory();
  }
}

response json(const nlohmann::json& value) {
  return detail::typed_response("Content-Type: application/json\r\n",
                                value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace xf::http
