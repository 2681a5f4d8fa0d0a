#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "http/src/handlers/files/folder.hpp"

namespace xf::http::detail {

/// What tells one version of a file from another.
struct validators {
  bytes tag;              // a strong one, with its quotes and no comma
  std::int64_t modified;  // in Unix seconds; one after `now` if another version has gone out with the date `now`
  std::int64_t now;
};

/// Those of `sent`, which stands for `relative` in that content coding. The first call for a version reads it, and
/// gives nothing if the visit is refused that wait.
std::optional<validators> validators_of(const open_file& sent, std::string_view relative, std::string_view coding,
                                        folder_visit& visit);

}  // namespace xf::http::detail
