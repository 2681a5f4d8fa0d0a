#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace xf::redis::detail {

/// Checks one reply of RESP2 and finds its end, however its bytes are cut. It only counts what is still due, so it
/// needs no memory and no stack whatever lengths a peer announces and however deep its lists nest.
class scanner {
 public:
  /// Of a status, an error or a number.
  static constexpr std::size_t longest_line = std::size_t{64} * 1024;

  /// Returns how many bytes of `input` it has passed. The next call starts behind those, and a line is only passed
  /// whole. Throws a `protocol` error if they are not RESP2.
  std::size_t scan(std::string_view input);

  bool is_done() const noexcept { return elements_due_ == 0 && !is_in_string_; }
  /// The reply has at least so many bytes more.
  std::uint64_t least_due() const noexcept { return (elements_due_ * 3) + string_due_; }

 private:
  void take_line(std::string_view line);

  std::uint64_t elements_due_ = 1;
  std::uint64_t string_due_ = 0;
  bool is_in_string_ = false;  // until its closing line end
};

}  // namespace xf::redis::detail
