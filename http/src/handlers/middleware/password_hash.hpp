#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace xf::http::detail {

/// The scheme's name if `secret` looks like a hash of any kind, even a damaged one or one with text around it.
/// Otherwise it is empty. The name never holds a part of a salt or a digest.
std::string hash_scheme_of(std::string_view secret);

/// A yescrypt hash with a new salt, of a password that `password_hash::can_hash`. It blocks while it computes.
std::string new_hash_of(const std::string& password, unsigned cost);

/// A password's hash in a scheme that can be verified. Immutable, and for any thread.
class password_hash {
 public:
  /// Longer ones match no hash.
  static constexpr std::size_t longest_password = 511;

  static bool can_hash(std::string_view password) noexcept {
    return password.size() <= longest_password && password.find('\0') == std::string_view::npos;
  }

  /// Throws an `argument` error that names the scheme, unless `text` has the form of such a hash.
  explicit password_hash(std::string text);

  /// The scheme and its parameters. Hashes that share them take equally long to verify.
  std::string_view cost() const noexcept { return std::string_view(text_).substr(0, cost_size_); }
  /// Blocks for as long as the hash was made to take. Throws if libcrypt refuses its parameters, or lacks the memory.
  bool matches(std::string_view password) const;

 private:
  std::string text_;
  std::size_t cost_size_ = 0;
};

}  // namespace xf::http::detail
