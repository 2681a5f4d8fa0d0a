#pragma once

#include <nghttp2/nghttp2.h>

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include <xfuture/http/detail/headers_access.hpp>

namespace xf::http::h2 {

/// Fields on their way to nghttp2, which copies them and puts their names in lower case. It owns none of their text
/// but the numbers.
class field_list {
 public:
  void clear() noexcept { fields_.clear(); }

  /// `name` is a literal in lower case, which nghttp2 need not copy.
  void add(std::string_view name, std::string_view value) { push(name, value, NGHTTP2_NV_FLAG_NO_COPY_NAME); }
  /// Leaves out `unwanted`, Content-Length, and the fields that concern an HTTP/1 connection.
  void add_all(const headers& fields, detail::known_set unwanted = detail::known::none);
  void add_status(int status) { add_number(":status", static_cast<std::uint64_t>(status), status_); }
  void add_length(std::uint64_t length) { add_number("content-length", length, length_); }

  const nghttp2_nv* data() const noexcept { return fields_.data(); }
  std::size_t size() const noexcept { return fields_.size(); }

 private:
  using digits = std::array<char, 20>;

  void push(std::string_view name, std::string_view value, std::uint8_t flags);
  void add_number(std::string_view name, std::uint64_t number, digits& place);

  std::vector<nghttp2_nv> fields_;
  digits status_{};
  digits length_{};
};

}  // namespace xf::http::h2
