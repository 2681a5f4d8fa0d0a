#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include <xfuture/core/detail/local_table.hpp>
#include <xfuture/core/trace_context.hpp>

namespace xf {
class span;
class span_sink;
}  // namespace xf

namespace xf::detail {

inline constexpr std::size_t longest_request_id = 128;

/// The task-local value behind `current_trace` and `current_request_id`.
struct current_span final : local_value {
  explicit current_span(std::string_view request) noexcept
      : local_value(trace_key), id_size_(static_cast<std::uint8_t>(request.copy(id_.data(), id_.size()))) {}

  /// Null if the calling code has none.
  static const current_span* find() noexcept { return static_cast<const current_span*>(find_local(trace_key)); }

  std::string_view request_id() const noexcept { return {id_.data(), id_size_}; }

  trace_context context;
  std::shared_ptr<span_sink> sink;  // null unless the trace is recorded here

 private:
  std::array<char, longest_request_id> id_;
  std::uint8_t id_size_;
};

/// The library's own way to make contexts and spans from parts that it knows to be valid.
struct trace_access {
  /// Whoever calls this fills in both ids.
  static void begin(trace_context& made) noexcept {
    made.text_[0] = made.text_[1] = made.text_[53] = made.text_[54] = '0';
    made.text_[2] = made.text_[35] = made.text_[52] = '-';
  }
  static std::span<char> trace_id(trace_context& made) noexcept { return {&made.text_[3], 32}; }
  static std::span<char> span_id(trace_context& made) noexcept { return {&made.text_[36], 16}; }
  static void set_sampled(trace_context& made, bool sampled) noexcept { made.text_.back() = sampled ? '1' : '0'; }

  /// Starts the server's span that `own` names, whose sink is set.
  static span start_server_span(const current_span& own, std::string_view parent_id, std::string_view name) noexcept;
};

}  // namespace xf::detail
