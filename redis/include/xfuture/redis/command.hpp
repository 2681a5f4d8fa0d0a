#pragma once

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
    std::size_t count = 1;
    std::size_t size = name.size();
    [[maybe_unused]] const auto measure = [&](std::string_view word) {
      ++count;
      size += word.size();
    };
    (detail::each_word(args, measure), ...);
    begin(count, size);
    const auto append = [this](std::string_view word) { add(word); };
    append(name);
    (detail::each_word(args, append), ...);
  }

 private:
  friend struct detail::access;

  void begin(std::size_t count, std::size_t size);
  void add(std::string_view word);

  std::string wire_;
};

}  // namespace xf::redis
