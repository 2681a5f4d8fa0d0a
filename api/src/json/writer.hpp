#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <xfuture/api/detail/shape.hpp>

namespace xf::api::detail {

/// Writes compact JSON, and puts in the commas.
class json_writer {
 public:
  /// Each takes the bracket.
  json_writer& open(char bracket);
  json_writer& close(char bracket);
  json_writer& key(std::string_view name);
  /// Bytes that are not UTF-8 become U+FFFD.
  json_writer& string(std::string_view content);
  /// A value that is JSON already.
  json_writer& literal(std::string_view json);
  /// Throws an `argument` error for what JSON cannot say.
  json_writer& value(const shape& type, const void* source);
  /// A key and a string, unless that is empty.
  json_writer& optional_string(std::string_view name, std::string_view content) {
    return content.empty() ? *this : key(name).string(content);
  }

  std::string take();

 private:
  /// Makes room for a value of up to `size` bytes, after any comma.
  char* begin_value(std::size_t size);
  char* room_for(std::size_t size);
  void wrote_up_to(const char* end) noexcept { size_ = static_cast<std::size_t>(end - buffer_.data()); }
  std::size_t escape_one(std::string_view rest);
  template <class Number>
  void number(Number source);
  void fields(const shape& type, const void* source);
  void parts(const shape& type, const void* source);

  std::string buffer_;
  std::size_t size_ = 0;
  std::size_t depth_ = 0;
  bool needs_comma_ = false;
};

}  // namespace xf::api::detail
