#include <xfuture/http/json.hpp>

#include <algorithm>
#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>

#include "http/internal/access.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/json/document.hpp"
#include "http/src/json/faults.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/typed_response.hpp"

namespace xf::http {
namespace detail {
namespace {

// Parsing a byte takes up to so many times as long as compressing it.
constexpr std::size_t cost_of_parsing = 4;

bool is_json_type(std::string_view value) noexcept {
  std::string_view type = trim(take_until(value, ';'));
  if (!equals_ignoring_case(take_until(type, '/'), "application")) return false;
  return is_token(type) && equals_ignoring_case(type.substr(type.rfind('+') + 1), "json");
}

// A page of any site can have a browser post text, or a body with no type, with the user's cookies. Only JSON's own
// type makes the browser ask this server first.
void require_json_media_type(const request& incoming) {
  const std::vector<std::string_view> types = incoming.headers().get_all("content-type");
  if (types.empty() ? incoming.header("origin").has_value() : !std::ranges::all_of(types, is_json_type)) {
    throw error(415, "the body's Content-Type is not application/json");
  }
}

[[noreturn]] void refuse_form(const json_trials& trials, const json_fault& fault) {
  const std::string place = trials.place_of(fault.value).to_string();
  const std::string where = place.empty() ? "" : ": at " + place.substr(0, longest_explanation);
  throw error(400, "the JSON does not have the expected form" + where + ": " + fault.problem);
}

void convert_checked(json_trials& trials, const rounded_numbers& rounded, memory_charge& charge) {
  json_watch watch(rounded);
  try {
    trials.target.convert(trials.document);
  } catch (const nlohmann::json::exception& mismatch) {
    watch.stop_noting();
    refuse_form(trials, find_mismatch(trials, watch, mismatch));
  }
  if (!trials.target.can_write()) return;
  watch.stop_noting();
  if (!has_unwatched_value(trials.document, watch)) return;

  memory_charge for_written(charge.account());
  for_written.require(charge.size());
  if (const std::optional<json_fault> loss = find_unwatched_loss(trials, watch)) refuse_form(trials, *loss);
  if (trials.were_made()) trials.target.convert(trials.document);
}

xfuture<void> read_into(json_target& target, body content, json_limits limits, account_handle account) {
  const bytes text = co_await content.read_all();
  memory_charge charge(account);
  co_await run_heavy(account, text.size() * cost_of_parsing, [&](const token& stop) {
    const json_shape shape = measure_json(text.view(), limits);
    charge.require(shape.peak);
    json_document document;
    document.parse(text.view(), shape, stop);
    charge.set(shape.kept);
    json_trials trials(document.root, text.size(), target, stop);
    convert_checked(trials, document.rounded, charge);
  });
  charge.leave_with_request();
}

// The request keeps its body, for the trailers.
body rest_of(body& content) {
  body_source* const source = access::source_of(content);
  if (source != nullptr) source->add_reference();
  body rest = source != nullptr ? access::adopt(source) : body(std::move(access::bytes_of(content)));
  access::set_client_limit(rest, access::buffer_limit_of(content));
  return rest;
}

}  // namespace

xfuture<void> read_json_into(json_target& target, request& incoming) {
  try {
    require_json_media_type(incoming);
    decode_body(incoming);
  } catch (const exception& refusal) {
    return failed<void>(refusal.error());
  }
  const request_data& data = access::data_of(incoming);
  return start_near(
      access::source_of(incoming.body()),
      [&target, content = rest_of(incoming.body()), limits = json_limits{data.max_json_depth, data.max_parsed_json},
       account = access::account_of(incoming)]() mutable {
        return read_into(target, std::move(content), limits, account);
      });
}

}  // namespace detail

response json(const nlohmann::json& value) {
  return detail::typed_response("Content-Type: application/json\r\n",
                                value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace xf::http
