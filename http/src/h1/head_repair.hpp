#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>

#include "http/src/h1/verdict.hpp"
#include "http/src/machine/machine.hpp"

namespace xf::http::h1 {

/// Rewrites a head that the parser has refused for a fault which real peers make, so that the same parser can judge the
/// rest. A response may have bare LFs, folded lines, and blanks before a colon. A request may only have bare LFs, and
/// then no CR at all, since two readers could split a mixture differently.
class head_repair {
 public:
  /// Starts if `refused` is such a fault, and says whether it has.
  bool start(const verdict& refused, detail::role reader) noexcept;
  bool started() const noexcept { return started_; }

  /// `input` starts at the head, and grows from call to call. Each line is looked at once.
  verdict repair(std::string_view input, std::size_t size_limit, detail::role reader);
  /// Once it is complete: the clean head, and how many bytes of the input it stands for.
  std::string_view text() const noexcept { return text_.view(); }
  std::size_t size() const noexcept { return line_start_; }

 private:
  void add_response_line(std::string_view line);

  xf::detail::byte_buffer text_;
  std::uint32_t line_start_ = 0;
  std::uint32_t searched_ = 0;
  bool started_ = false;
  bool has_field_ = false;
};

}  // namespace xf::http::h1
