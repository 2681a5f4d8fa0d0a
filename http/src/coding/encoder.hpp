#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace xf::http::coding {

/// Compresses one body, at a level that is fast enough for a loop.
class encoder {
 public:
  encoder() = default;
  encoder(const encoder&) = delete;
  encoder& operator=(const encoder&) = delete;
  virtual ~encoder() = default;

  /// Gives all that a decoder needs to get `input` back. With `is_last` it ends the body.
  /// Throws `std::bad_alloc`, after which it can only be destroyed.
  virtual std::string encode(std::string_view input, bool is_last) = 0;
  /// What its state takes now.
  virtual std::size_t memory() const noexcept = 0;
};

/// The codings that this build can write, the best first.
std::span<const std::string_view> encodable() noexcept;

/// `name` is one of those, here and below.
std::unique_ptr<encoder> make_encoder(std::string_view name);
/// The most that its state takes. An encoder cannot be refused memory half-way, so this is charged before it is made.
std::size_t memory_of_encoder(std::string_view name) noexcept;
/// Making one takes about as long as compressing so many bytes.
inline constexpr std::size_t cost_of_an_encoder = std::size_t{8} * 1024;

/// Compresses all of `input`, which takes about a millisecond for each 64 KiB. Throws `std::bad_alloc`.
std::string encode_whole(std::string_view name, std::string_view input);

}  // namespace xf::http::coding
