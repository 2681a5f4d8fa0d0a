#pragma once

#include <cstddef>
#include <string_view>

// The Huffman code of RFC 7541, appendix B.
namespace xf::http::h2::huffman {

std::size_t encoded_size(std::string_view text) noexcept;
/// Writes that many bytes, and returns their end.
char* encode(std::string_view text, char* out) noexcept;

/// No code is shorter than five bits.
constexpr std::size_t most_decoded(std::size_t size) noexcept { return size * 8 / 5; }
/// Writes at most that many bytes, and returns their end. Null if `code` is malformed.
char* decode(std::string_view code, char* out) noexcept;

}  // namespace xf::http::h2::huffman
