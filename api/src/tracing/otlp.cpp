#include "api/src/tracing/otlp.hpp"

#include <charconv>
#include <cmath>
#include <variant>

#include <xfuture/api/json.hpp>

namespace xf::api::detail {

struct partial_success {
  std::optional<std::variant<std::string, std::size_t>> rejected;
  std::optional<std::string> reason;
};

struct export_answer {
  std::optional<partial_success> partial;
};

}  // namespace xf::api::detail

template <>
struct xf::reflect::describe<xf::api::detail::partial_success> {
  static constexpr field fields[] = {{.member = "rejected", .name = "rejectedSpans"},
                                     {.member = "reason", .name = "errorMessage"}};
};
template <>
struct xf::reflect::describe<xf::api::detail::export_answer> {
  static constexpr field fields[] = {{.member = "partial", .name = "partialSuccess"}};
};

namespace xf::api::detail {
namespace {

// A number of 64 bits goes as a string, and so does one that JSON cannot write.
struct any_value_text {
  std::string operator()(const std::string& text) const { return R"("stringValue":)" + to_json(text); }
  std::string operator()(bool truth) const { return truth ? R"("boolValue":true)" : R"("boolValue":false)"; }
  std::string operator()(std::int64_t number) const { return R"("intValue":")" + std::to_string(number) + '"'; }
  std::string operator()(double number) const {
    if (std::isnan(number)) return R"("doubleValue":"NaN")";
    if (std::isinf(number)) return number > 0 ? R"("doubleValue":"Infinity")" : R"("doubleValue":"-Infinity")";
    return R"("doubleValue":)" + to_json(number);
  }
};

// To an array that is still open.
void append_attribute(std::string& out, const std::string& name, std::string_view value_text) {
  if (!out.ends_with('[')) out += ',';
  out.append(R"({"key":)").append(to_json(name)).append(R"(,"value":{)").append(value_text).append("}}");
}

std::string unix_nanoseconds(std::chrono::system_clock::time_point time) {
  return std::to_string(std::chrono::duration_cast<std::chrono::nanoseconds>(time.time_since_epoch()).count());
}

}  // namespace

std::string encode_span(const span_record& ended) {
  constexpr std::size_t usual_size = 1024;
  std::string out;
  out.reserve(usual_size);
  out.append(R"({"traceId":")").append(ended.context.trace_id());
  out.append(R"(","spanId":")").append(ended.context.span_id());
  if (!ended.parent_id.empty()) out.append(R"(","parentSpanId":")").append(ended.parent_id);
  out.append(R"(","startTimeUnixNano":")").append(unix_nanoseconds(ended.start));
  out.append(R"(","endTimeUnixNano":")").append(unix_nanoseconds(ended.end));
  out.append(R"(","name":)").append(to_json(ended.name));
  out.append(R"(,"kind":)").append(std::to_string(static_cast<int>(ended.kind) + 1));  // OTLP's zero is "unspecified"
  out.append(R"(,"attributes":[)");
  for (const auto& [name, value] : ended.attributes) append_attribute(out, name, std::visit(any_value_text(), value));
  out += ']';
  if (ended.dropped_attributes != 0) {
    out.append(R"(,"droppedAttributesCount":)").append(std::to_string(ended.dropped_attributes));
  }
  if (ended.failure) out.append(R"(,"status":{"code":2,"message":)").append(to_json(*ended.failure)).append("}");
  out += '}';
  return out;
}

otlp_envelope::otlp_envelope(const tracing_options& options)
    : opening_(R"({"resourceSpans":[{"resource":{"attributes":[)") {
  append_attribute(opening_, "service.name", any_value_text()(options.service));
  for (const auto& [name, value] : options.resource) append_attribute(opening_, name, any_value_text()(value));
  opening_ += R"(]},"scopeSpans":[{"scope":{"name":"xfuture"},"spans":[)";
}

std::string otlp_envelope::around(std::string_view spans) const {
  constexpr std::string_view closing = "]}]}]}";
  std::string whole;
  whole.reserve(opening_.size() + spans.size() + closing.size());
  whole.append(opening_).append(spans).append(closing);
  return whole;
}

otlp_rejection rejection_in(std::string_view answer) {
  std::optional<partial_success> partial;
  try {
    partial = from_json<export_answer>(answer).partial;
  } catch (const invalid&) {
    return {};  // some collectors answer with nothing, and the status has said that the spans arrived
  }
  if (!partial || !partial->rejected) return {};
  otlp_rejection found{.reason = partial->reason.value_or("")};
  if (const auto* const digits = std::get_if<std::string>(&*partial->rejected)) {
    std::from_chars(digits->data(), digits->data() + digits->size(), found.spans);
  } else {
    found.spans = std::get<1>(*partial->rejected);
  }
  return found;
}

}  // namespace xf::api::detail
