#pragma once

#include <array>
#include <cstddef>
#include <span>
#include <string_view>

#include <xfuture/core/log.hpp>

#include "core/internal/current_span.hpp"

namespace xf::detail {

/// What a line of the log says. Its message is "`subject`: `detail`", or the subject alone.
struct log_entry {
  log_level level;
  std::string_view subject;
  std::string_view detail = {};
  std::span<const log_field> fields = {};
  const current_span* owner = current_span::find();
};

/// One entry as text or JSON. It escapes what it is given, so that a peer's text cannot forge a line or a field.
/// What does not fit is cut, but never the request's id or the trace, and JSON stays valid.
class log_line {
 public:
  static constexpr std::size_t longest = 2048;

  log_line(const log_entry& entry, log_format format) noexcept;

  std::string_view view() const noexcept { return {text_.data(), size_}; }

  static std::string_view name_of(log_level level) noexcept;

 private:
  enum class style : std::uint8_t { message, name, quoted };

  void put(std::string_view plain) noexcept;
  void put_escaped(std::string_view text, style how, std::size_t end) noexcept;
  void put_time() noexcept;
  void put_name(std::string_view prefix, std::string_view name) noexcept;
  void put_text(std::string_view text, std::size_t end) noexcept;
  void put_field(const log_field& field, std::size_t end) noexcept;

  std::array<char, longest> text_;
  std::size_t size_ = 0;
  const bool is_json_;
  bool was_cut_ = false;
};

}  // namespace xf::detail
