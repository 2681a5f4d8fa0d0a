#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// Percent-decoding. The result is never longer than the input, so `out` needs that much room, and may be the input.
namespace xf::http::detail {

/// False if the path of a parsed target is already its own decoded form.
inline bool path_needs_decoding(std::string_view path) noexcept { return path.find('%') != std::string_view::npos; }

/// Returns the decoded size, or nothing for a malformed escape or a NUL. A '+' stays. "%2F" becomes a slash, so split
/// a path into segments first.
std::optional<std::size_t> decode_path(std::string_view encoded, char* out) noexcept;
std::optional<std::string> decode_path(std::string_view encoded);

/// Returns the decoded size. A '+' is a space, and a malformed escape stays as it is, as in a browser.
std::size_t decode_query(std::string_view encoded, char* out) noexcept;
std::string decode_query(std::string_view encoded);

/// For the parts of a URL before its path. A '+' stays, and so does a malformed escape.
std::string percent_decode(std::string_view encoded);

/// Whether `decode_query(encoded)` would be `plain`.
bool query_decodes_to(std::string_view encoded, std::string_view plain) noexcept;

}  // namespace xf::http::detail
