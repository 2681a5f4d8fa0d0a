#pragma once

#include <array>
#include <cstddef>
#include <string_view>

namespace xf {
namespace detail {
struct trace_access;
}

/// Names one span of one trace, as W3C Trace Context does. A plain value, whose views are valid while it is.
/// A default one names none, and its views are empty.
class trace_context {
 public:
  trace_context() noexcept = default;

  /// From the value of a `traceparent` field. If that is malformed, it names none.
  static trace_context parse(std::string_view traceparent) noexcept;

  bool valid() const noexcept { return text_.front() != '\0'; }
  /// The value of a `traceparent` field that makes this span the parent of the receiver's.
  std::string_view traceparent() const noexcept { return part(0, text_.size()); }
  /// 32 and 16 lower-case hexadecimal digits.
  std::string_view trace_id() const noexcept { return part(3, 32); }
  std::string_view span_id() const noexcept { return part(36, 16); }
  /// Whether the trace is being recorded.
  bool sampled() const noexcept { return text_.back() == '1'; }

  friend bool operator==(const trace_context&, const trace_context&) = default;

 private:
  friend struct detail::trace_access;

  std::string_view part(std::size_t offset, std::size_t size) const noexcept {
    return {text_.data() + offset, valid() ? size : 0};
  }

  std::array<char, 55> text_{};
};

// `http::request_ids` sets these two, and `xf::span::enter` the first. They are task-local values, and last as those
// do.
/// The span that the calling code works for, if there is one.
const trace_context& current_trace() noexcept;
/// The id of the request that the calling code works for, or nothing.
std::string_view current_request_id() noexcept;

}  // namespace xf
