#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>

// The content codings, as machines that do no I/O.
namespace xf::http::coding {

struct step {
  std::size_t consumed = 0;
  std::size_t produced = 0;
};

/// Undoes the codings of one body, in memory that does not grow with it.
class decoder {
 public:
  decoder() = default;
  decoder(const decoder&) = delete;
  decoder& operator=(const decoder&) = delete;
  virtual ~decoder() = default;

  /// Takes some of `input`, which may be empty, and fills some of `output`. Call it until it does neither and no
  /// input is left. Throws a `protocol` error if the input is malformed.
  virtual step decode(std::string_view input, std::span<char> output) = 0;
  /// Whether the body is whole if the input ends here.
  virtual bool finished() const noexcept = 0;
};

/// For a list as in Content-Encoding. Null if there is nothing to undo, or this build does not know one of them.
/// Throws a `protocol` error for a list of more than four.
std::unique_ptr<decoder> make_decoder(std::string_view codings);

/// The codings that this build knows, as a list for Accept-Encoding.
std::string_view decodable() noexcept;

}  // namespace xf::http::coding
