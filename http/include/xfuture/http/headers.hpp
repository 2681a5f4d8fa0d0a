#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/detail/byte_buffer.hpp>

namespace xf::http {
namespace detail {
struct headers_access;
}

/// One header field. It owns nothing.
struct field {
  std::string_view name;
  std::string_view value;

  /// Compares byte for byte.
  friend bool operator==(const field&, const field&) = default;
};

/// The fields of a message, in order and with repeats. Names keep their letter case and match in any.
/// It owns its text: views and iterators are valid until it is changed or destroyed. One thread at a time may change
/// it.
class headers {
 public:
  /// Visits the fields in order. Values have no white space around them.
  class iterator {
   public:
    using iterator_concept = std::forward_iterator_tag;
    using iterator_category = std::input_iterator_tag;
    using value_type = field;
    using difference_type = std::ptrdiff_t;
    using reference = field;
    using pointer = const field*;

    iterator() noexcept = default;
    field operator*() const noexcept { return current_; }
    const field* operator->() const noexcept { return &current_; }
    iterator& operator++() noexcept { return *this = iterator(rest_); }
    iterator operator++(int) noexcept { return std::exchange(*this, iterator(rest_)); }
    friend bool operator==(const iterator& left, const iterator& right) noexcept {
      return left.current_.name.data() == right.current_.name.data();
    }

   private:
    friend class headers;
    explicit iterator(std::string_view lines) noexcept;

    field current_;
    std::string_view rest_;
  };

  headers() noexcept = default;
  /// Copies `fields`, and throws as `add` does.
  headers(std::initializer_list<field> fields);

  headers(const headers&) = default;
  headers(headers&& other) noexcept : lines_(std::move(other.lines_)), known_(std::exchange(other.known_, 0)) {}
  headers& operator=(headers other) noexcept {
    lines_ = std::move(other.lines_);
    known_ = other.known_;
    return *this;
  }
  ~headers() = default;

  /// The value of the first field of that name.
  std::optional<std::string_view> get(std::string_view name) const& noexcept;
  std::optional<std::string_view> get(std::string_view name) const&& = delete;
  /// One value for each field of that name. Lists are not split at their commas.
  std::vector<std::string_view> get_all(std::string_view name) const&;
  std::vector<std::string_view> get_all(std::string_view name) const&& = delete;
  /// Whether there is a field of that name.
  bool contains(std::string_view name) const noexcept { return get(name).has_value(); }
  /// Whether there are no fields.
  bool empty() const noexcept { return lines_.empty(); }

  /// Appends a copy of the field, even if there is one of that name. The arguments may be views of this object.
  /// Throws an `argument` error, and changes nothing, if the name is not a token or the value holds a control character
  /// other than a tab.
  void add(std::string_view name, std::string_view value);
  /// As `add`, and removes the earlier fields of that name.
  void set(std::string_view name, std::string_view value);
  /// Removes every field of that name, and says whether there was one.
  bool erase(std::string_view name);

  /// The range of all fields.
  iterator begin() const& noexcept { return iterator(lines_.view()); }
  iterator begin() const&& = delete;
  iterator end() const& noexcept { return {}; }
  iterator end() const&& = delete;

 private:
  friend struct detail::headers_access;

  xf::detail::byte_buffer lines_;  // valid wire lines, each with its CRLF
  std::uint16_t known_ = 0;        // exactly the `detail::known` fields among them
};

}  // namespace xf::http
