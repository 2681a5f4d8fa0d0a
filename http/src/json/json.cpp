#include <xfuture/http/json.hpp>

#include <string>

#include <xfuture/http/error.hpp>
#include <xfuture/http/parsing.hpp>

#include "http/internal/access.hpp"
#include "http/src/json/document.hpp"
#include "http/src/json/faults.hpp"
#include "http/src/message/typed_response.hpp"

namespace xf::http {
namespace detail {
namespace {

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

}  // namespace

xfuture<void> read_json_into(json_target& target, request& incoming) {
  return parse_json(incoming, [&target, account = access::account_of(incoming)](const json_text& input) {
    memory_charge charge(account);
    const json_shape shape = measure_json(input.text, {input.max_json_depth, input.max_parsed_json});
    charge.require(shape.peak);
    json_document document;
    document.parse(input.text, shape, input.stop);
    charge.set(shape.kept);
    json_trials trials(document.root, input.text.size(), target, input.stop);
    convert_checked(trials, document.rounded, charge);
    charge.leave_with_request();
  });
}

}  // namespace detail

response json(const nlohmann::json& value) {
  return detail::typed_response("Content-Type: application/json\r\n",
                                value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace xf::http
