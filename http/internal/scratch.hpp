#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::http::detail {

/// Room for one piece of text at a time. A short one takes no memory from the pool.
template <std::size_t ShortSize>
class scratch {
 public:
  scratch() noexcept {}  // NOLINT(modernize-use-equals-default): the room is written before it is read

  /// Earlier text is lost.
  char* room(std::size_t size) { return size <= ShortSize ? short_.data() : long_.prepare(size); }
  std::string_view keep(std::string_view text) {
    char* const start = room(text.size());
    return {start, text.copy(start, text.size())};
  }
  void release() noexcept { long_.clear(); }

 private:
  xf::detail::byte_buffer long_;
  std::array<char, ShortSize> short_;
};

}  // namespace xf::http::detail
