#pragma once

#include <optional>
#include <string>

#include <xfuture/http/form_writer.hpp>

#include "flags.hpp"

namespace xfetch {

/// All of a file, a pipe, or with "-" standard input, which is read only once and then remembered.
std::string contents_of(const std::string& path);

/// The body that -d or -F asks for, if one does. It drives this thread's loop to open large files.
std::optional<xf::http::typed_body> payload_of(const flags& given);

}  // namespace xfetch
