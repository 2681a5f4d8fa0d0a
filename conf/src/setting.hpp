#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/clock.hpp>
#include <xfuture/core/error.hpp>

#include "conf/src/parse.hpp"

namespace xf::conf::detail {

/// A value that knows its file and its place there, and so can be refused in full. Each way of reading it refuses a
/// value of another type. It borrows the file's name and the tree.
class setting {
 public:
  setting(std::string_view file, const node& value, std::string place = {})
      : file_(file), value_(&value), place_(std::move(place)) {}

  const std::string& place() const noexcept { return place_; }
  const std::string& key() const noexcept { return value_->key; }
  bool is(node::type kind) const noexcept { return value_->kind == kind; }

  /// The same setting, whose refusals name the type of its value, but do not show the value.
  setting as_secret() const;

  /// Refuses an object that has any other key. Comes first, so that a misspelt key is not reported as a missing one.
  void allow_only(const std::vector<std::string_view>& keys) const;
  std::optional<setting> find(std::string_view key) const;
  setting require(std::string_view key) const;
  /// The one member that it has of these.
  setting only_one_of(const std::vector<std::string_view>& keys) const;
  std::vector<setting> members() const;
  std::vector<setting> items() const;
  /// The same, but it refuses an empty list.
  std::vector<setting> one_or_more_items() const;
  /// The items of a list, or else this value alone.
  std::vector<setting> as_items() const;

  /// The whole of an object, whatever its keys.
  const node& object() const;
  bool boolean() const;
  const std::string& text() const;
  std::vector<std::string> texts() const;
  /// A string that is one of `words`.
  const std::string& choice(const std::vector<std::string_view>& words) const;
  /// A file's path, taken from the configuration's folder unless it is absolute.
  std::string path() const { return resolve(text()); }
  std::string resolve(std::string_view path) const;
  std::uint64_t whole_number(std::uint64_t least, std::uint64_t most) const;
  /// A number from 0 to 1.
  double share() const;
  /// A number of bytes from 1, or a string such as "8MiB".
  std::uint64_t size(std::uint64_t most) const;
  /// A string such as "30s", perhaps of zero.
  clock::duration duration() const;
  clock::duration positive_duration() const;

  /// A text that is the same for the same member, whatever its layout and the order of its keys. Empty if there is
  /// none.
  std::string fingerprint_of(std::string_view key) const;

  /// Where `reason` quotes a URL of this setting, its user and password are left out.
  [[noreturn]] void refuse(std::string_view reason, error_kind kind = error_kind::argument) const;
  /// Logs that it is valid, but probably not what its writer meant.
  void warn(std::string_view reason) const;
  /// Refuses it as "expected `wanted`, but found" what it is.
  [[noreturn]] void expected(std::string_view wanted) const;

  /// Calls `action`, and reports the library's errors in it as errors of this setting.
  template <class Action>
  auto blame(Action action) const {
    try {
      return action();
    } catch (const exception& failure) {
      refuse(failure.what(), failure.error().kind());
    }
  }

 private:
  setting member(const node& child) const;

  std::string_view file_;
  const node* value_;
  std::string place_;
  bool is_secret_ = false;
};

}  // namespace xf::conf::detail
