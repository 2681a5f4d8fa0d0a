#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// The value of a session's cookie. Browsers keep it, so docs/reference/authentication.md fixes its format: a change
// needs a new version, and the old one must still be read.
namespace xf::api::detail {

struct sealed_session {
  std::int64_t issued;   ///< in seconds since 1970
  std::int64_t expires;  ///< likewise
  std::string content;
};

std::string seal_cookie(const sealed_session& session, std::string_view cookie_name, std::string_view key);
/// Nothing unless `value` was sealed for that name with one of `keys`. It does not look at the times.
std::optional<sealed_session> open_cookie(std::string_view value, std::string_view cookie_name,
                                          const std::vector<std::string>& keys);

}  // namespace xf::api::detail
