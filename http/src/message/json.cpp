#include <xfuture/http/json.hpp>

#include <algorithm>
#include <string>

#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>

#include "http/internal/access.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/json_faults.hpp"
#include "http/src/message/scan.hpp"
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

[[noreturn]] void refuse_json(const std::string& problem, std::string_view explanation) {
  throw error(400, problem + ": " + std::string(explanation));
}

std::string_view explanation_of(const nlohmann::json::exception& cause) {
  std::string_view explanation = cause.what();
  if (const std::size_t tag_end = explanation.find("] "); tag_end != std::string_view::npos) {
    explanation.remove_prefix(tag_end + 2);
  }
  return explanation.substr(0, std::min(explanation.find("; last read"), longest_explanation));
}

[[noreturn]] void refuse_json_at(const std::string& place, std::string_view explanation) {
  const std::string where = place.empty() ? "" : ": at " + place.substr(0, longest_explanation);
  refuse_json("the JSON does not have the expected form" + where, explanation);
}

bool is_json_type(std::string_view value) noexcept {
  std::string_view type = detail::trim(detail::take_until(value, ';'));
  if (!detail::equals_ignoring_case(detail::take_until(type, '/'), "application")) return false;
  return detail::is_token(type) && detail::equals_ignoring_case(type.substr(type.rfind('+') + 1), "json");
}

// A page of any site can have a browser post text, or a body with no type, with the user's cookies. Only JSON's own
// type makes the browser ask this server first.
void require_json_type(const request& incoming) {
  const std::vector<std::string_view> types = incoming.headers().get_all("content-type");
  if (types.empty() ? incoming.header("origin").has_value() : !std::ranges::all_of(types, is_json_type)) {
    throw error(415, "the body's Content-Type is not application/json");
  }
}

}  // namespace

xfuture<bytes> detail::read_json_text(request& incoming) {
  try {
    require_json_type(incoming);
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
    refuse_json("the body is not JSON", "it holds a NUL, as UTF-16 does");
  }
  try {
    return nlohmann::json::parse(text);
  } catch (const nlohmann::json::exception& malformed) {
    refuse_json("the body is not JSON", explanation_of(malformed));
  }
}

void detail::refuse_json_form(nlohmann::json& document, std::size_t text_size,
                              const nlohmann::json::exception& mismatch, const json_target& target) {
  json_trials trials(document, text_size, target);
  refuse_json_at(trials.place_of(find_mismatch(trials, mismatch)).to_string(), explanation_of(mismatch));
}

void detail::refuse_json_loss(nlohmann::json& document, std::size_t text_size, const json_target& target) {
  json_trials trials(document, text_size, target);
  std::optional<json_loss> loss = find_changed_number(trials);
  if (!loss) loss = find_dropped_value(trials);
  if (loss) refuse_json_at(trials.place_of(loss->value).to_string(), loss->problem);
}

response json(const nlohmann::json& value) {
  return detail::typed_response("Content-Type: application/json\r\n",
                                value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace xf::http
