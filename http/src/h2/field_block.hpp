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
  /// Pseudo-fields come first, and once each.
  void add(std::string_view name, std::string_view value);
  void clear() noexcept;

  /// Whether fields were left out.
  bool too_large() const noexcept { return size_ > size_limit_; }
  /// Whether it is so far past the limit that even skipping the rest is too much work.
  bool is_bomb() const noexcept { return (size_ + 3) / 4 > size_limit_; }
  bool states_priority() const noexcept { return states_priority_; }

  std::string_view method() const noexcept { return text_of(pseudo_.method); }
  std::string_view path() const noexcept { return text_of(pseudo_.path); }
  std::string_view protocol() const noexcept { return text_of(pseudo_.protocol); }
  std::string_view status() const noexcept { return text_of(pseudo_.status); }

  /// An HTTP/1.1 request's head that means the same. That of an extended CONNECT says GET.
  xf::detail::byte_buffer request_head() const;
  /// The same for a response.
  void append_response_head(xf::detail::byte_buffer& out) const;
  /// The lines of the fields other than cookies.
  std::string_view lines() const noexcept { return text_.view().substr(pseudo_.end); }

 private:
  struct extent {
    std::size_t start = 0;
    std::size_t size = 0;
  };
  struct pseudo_fields {
    extent method, path, authority, protocol, status;
    std::size_t end = 0;
  };

  extent* place_of(std::string_view pseudo_name) noexcept;
  std::string_view text_of(extent part) const noexcept { return {text_.view().data() + part.start, part.size}; }
  std::string_view authority() const noexcept { return text_of(pseudo_.authority); }

  const std::size_t size_limit_;
  std::size_t size_ = 0;
  xf::detail::byte_buffer text_;  // the values of the pseudo-fields, and then the lines
  pseudo_fields pseudo_;
  xf::detail::byte_buffer cookies_;
  bool states_priority_ = false;
};

}  // namespace xf::http::h2
