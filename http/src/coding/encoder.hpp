#pragma once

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
  virtual std::string encode(std::string_view input, bool is_last) = 0;
};

/// The codings that this build can write, the best first.
std::span<const std::string_view> encodable() noexcept;

/// `name` is one of those.
std::unique_ptr<encoder> make_encoder(std::string_view name);

}  // namespace xf::http::coding
