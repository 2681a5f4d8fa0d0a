#include <xfuture/core/trace_context.hpp>

#include <algorithm>

#include "core/internal/current_span.hpp"

namespace xf {
namespace {

constexpr std::string_view hex_digits = "0123456789abcdef";

bool is_hex(std::string_view text) noexcept {
  return std::ranges::all_of(
      text, [](char letter) { return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'f'); });
}

bool is_id(std::string_view text) noexcept {
  return is_hex(text) && text.find_first_not_of('0') != std::string_view::npos;
}

}  // namespace

trace_context trace_context::parse(std::string_view traceparent) noexcept {
  trace_context made;
  const std::size_t size = made.text_.size();
  if (traceparent.size() < size || traceparent[2] != '-' || traceparent[35] != '-' || traceparent[52] != '-') return {};
  const std::string_view version = traceparent.substr(0, 2);
  const std::string_view flags = traceparent.substr(53, 2);
  // Only a later version may have more parts.
  if (traceparent.size() > size && (version == "00" || traceparent[size] != '-')) return {};
  if (!is_hex(version) || version == "ff" || !is_hex(flags)) return {};
  traceparent.copy(made.text_.data(), size);
  detail::trace_access::begin(made);
  detail::trace_access::set_sampled(made, hex_digits.find(flags[1]) % 2 == 1);
  return is_id(made.trace_id()) && is_id(made.span_id()) ? made : trace_context();
}

const trace_context& current_trace() noexcept {
  static constexpr trace_context none;
  const detail::current_span* const found = detail::current_span::find();
  return found != nullptr ? found->context : none;
}

std::string_view current_request_id() noexcept {
  const detail::current_span* const found = detail::current_span::find();
  return found != nullptr ? found->request_id() : std::string_view();
}

}  // namespace xf
