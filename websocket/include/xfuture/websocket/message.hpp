#pragma once

#include <string_view>
#include <utility>

#include <xfuture/core/bytes.hpp>

namespace xf::websocket {
namespace detail {
class frame_reader;
}

/// One whole message. It owns its bytes, which its copies share, on any threads. A text is always valid UTF-8.
class message {
 public:
  /// Throws an `argument` error if `data` is not UTF-8.
  static message text(bytes data);
  static message binary(bytes data) noexcept { return {std::move(data), false}; }

  bool is_text() const noexcept { return is_text_; }
  const bytes& data() const& noexcept { return data_; }
  bytes data() && noexcept { return std::move(data_); }
  /// Valid while this message is.
  std::string_view view() const& noexcept { return data_.view(); }
  std::string_view view() && = delete;

  friend bool operator==(const message&, const message&) = default;

 private:
  friend class detail::frame_reader;

  message(bytes data, bool is_text) noexcept : data_(std::move(data)), is_text_(is_text) {}

  bytes data_;
  bool is_text_;
};

}  // namespace xf::websocket
