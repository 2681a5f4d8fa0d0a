#pragma once

#include <cstddef>
#include <string_view>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::http::h2 {

/// The fields of one HEADERS frame and its continuations, gathered as HTTP/1 would write them, so that one parser
/// judges the heads of both versions. Once cleared it holds no memory.
class field_block {
 public:
  explicit field_block(std::size_t size_limit) noexcept : size_limit_(size_limit) {}

  /// nghttp2 has checked the field: its name is in lower case, and its value holds no control character but tabs.
  void add(std::string_view name, std::string_view value);
  void clear() noexcept;

  /// Whether fields were left out.
  bool too_large() const noexcept { return size_ > size_limit_; }
  /// Whether it is so far past the limit that even skipping the rest is too much work.
  bool is_bomb() const noexcept { return size_ / 4 > size_limit_; }

  std::string_view method() const noexcept { return method_.view(); }
  std::string_view path() const noexcept { return path_.view(); }
  std::string_view protocol() const noexcept { return protocol_.view(); }
  std::string_view status() const noexcept { return status_.view(); }

  /// An HTTP/1.1 request's head that means the same. That of an extended CONNECT says GET.
  xf::detail::byte_buffer request_head() const;
  /// The same for a response.
  void append_response_head(xf::detail::byte_buffer& out) const;
  /// The lines of the fields other than cookies.
  std::string_view lines() const noexcept { return lines_.view(); }

 private:
  xf::detail::byte_buffer* place_of(std::string_view pseudo_name) noexcept;

  const std::size_t size_limit_;
  std::size_t size_ = 0;
  xf::detail::byte_buffer method_;
  xf::detail::byte_buffer path_;
  xf::detail::byte_buffer authority_;
  xf::detail::byte_buffer protocol_;
  xf::detail::byte_buffer status_;
  xf::detail::byte_buffer lines_;
  xf::detail::byte_buffer cookies_;
};

}  // namespace xf::http::h2
