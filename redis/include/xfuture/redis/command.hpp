#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <xfuture/redis/detail/words.hpp>

namespace xf::redis {

/// A command with its arguments, such as `{"INCRBY", key, 5}`. A plain value, which copies them.
class command {
 public:
  /// A string, `xf::bytes` or a number is one argument, whatever it holds. A pair or a range is one for each member.
  template <class... Args>
  command(std::string_view name, const Args&... args) {
    std::size_t count = 0;
    std::size_t size = 0;
    const auto measure = [&](std::string_view word) {
      ++count;
      size += detail::size_of_header(word.size()) + word.size() + 2;
    };
    measure(name);
    (detail::each_word(args, measure), ...);

    char* end = detail::put_header(make_room(detail::size_of_header(count) + size), '*', count);
    const auto append = [&](std::string_view word) { end = detail::put_word(end, word); };
    name_at_ = detail::size_of_header(count) + detail::size_of_header(name.size());
    name_size_ = name.size();
    append(name);
    (detail::each_word(args, append), ...);
  }

 private:
  friend struct detail::access;

  char* make_room(std::size_t size) {
    if (size > short_wire_.size()) return long_wire_.append(size, '\0').data();
    short_size_ = size;
    return short_wire_.data();
  }

  // Most commands are short, and so take no allocation.
  std::array<char, 128> short_wire_{};
  std::size_t short_size_ = 0;
  std::string long_wire_;
  std::size_t name_at_ = 0;
  std::size_t name_size_ = 0;
};

}  // namespace xf::redis
