#include <xfuture/http/json.hpp>

#include <string>

#include <xfuture/http/forms.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/message/json_culprit.hpp"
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

[[noreturn]] void refuse_json(const std::string& problem, const nlohmann::json::exception& cause) {
  std::string_view explanation = cause.what();
  if (const std::size_t tag_end = explanation.find("] "); tag_end != std::string_view::npos) {
    explanation.remove_prefix(tag_end + 2);
  }
  explanation = explanation.substr(0, std::min(explanation.find("; last read"), longest_explanation));
  detail::status_error(400, error_kind::argument, problem + ": " + std::string(explanation)).raise();
}

}  // namespace

xfuture<bytes> detail::read_json_text(request& incoming) {
  try {
    decode_body(incoming);
  } catch (const exception& refusal) {
    return failed<bytes>(refusal.error());
  }
  return incoming.body().read_all();
}

std::size_t detail::json_depth_limit(const request& incoming) { return access::data_of(incoming).max_json_depth; }

nlohmann::json detail::parse_json(std::string_view text, std::size_t max_depth) {
  if (is_deeper_than(text, max_depth)) {
    status_error(400, error_kind::range, "the JSON is nested more than " + std::to_string(max_depth) + " deep").raise();
  }
  // The parser would take a NUL for the end of its input.
  if (text.find('\0') != std::string_view::npos) {
    status_error(400, error_kind::argument, "the body is not JSON: it holds a NUL, as UTF-16 does").raise();
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& malformed) {
    refuse_json("the body is not JSON", malformed);
  }
}

void detail::refuse_json_form(nlohmann::json& document, std::size_t text_size,
                              const nlohmann::json::exception& mismatch, void (*convert)(const nlohmann::json&)) {
  const std::string place = find_culprit(document, text_size, mismatch, convert).substr(0, longest_explanation);
  refuse_json("the JSON does not have the expected form" + (place.empty() ? "" : ": at " + place), mismatch);
}

response json(const nlohmann::json& value) {
  return detail::typed_response("Content-Type: application/json\r\n",
                                value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace xf::http
