#pragma once

#include <cstdint>
#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/error.hpp>
#include <xfuture/redis/detail/decoder.hpp>

namespace xf::redis {

enum class reply_kind : std::uint8_t {
  nil,
  text,  ///< any bytes, or a status such as "OK"
  integer,
  list,
  error,  ///< only inside a list: a call whose own reply is an error fails
};

/// A reply of any kind. A plain value, whose copies share its bytes on any threads. A default one is nil.
class reply {
 public:
  reply() noexcept = default;

  reply_kind kind() const noexcept;

  /// The reply as a `T`, which is one of these:
  /// - `std::string`, `xf::bytes` or a number, from a text or an integer. A `float` or `double` takes the nearest value
  /// - `bool`: true for 1 and "OK", and false for 0 and nil
  /// - a `std::optional`, which is empty for nil
  /// - a container, a tuple or a pair, from a list. A container of pairs, such as a map, also takes a flat list
  /// - `reply`, for a part that is to be looked at later
  ///
  /// Throws a `range` error for a number that `T` cannot hold, an `argument` error for a reply of another shape, and
  /// Redis's own error for a part that is one. Lists may nest to any depth.
  template <class T>
  T as() const {
    return detail::decoder(wire_.view()).take<T>();
  }

 private:
  friend class detail::decoder;
  friend struct detail::access;

  explicit reply(bytes wire) noexcept : wire_(std::move(wire)) {}

  bytes wire_;
};

/// The first word of the error that Redis answered with, such as "WRONGTYPE" or "NOSCRIPT". Empty if `failure` is not
/// from such an answer. Valid while `failure` is.
std::string_view code_of(const error& failure) noexcept;

}  // namespace xf::redis
