#pragma once

#include <optional>

#include <xfuture/http/form_writer.hpp>

#include "flags.hpp"

namespace xfetch {

/// The body that -d or -F asks for, if one does. It drives this thread's loop to open large files.
std::optional<xf::http::typed_body> payload_of(const flags& given);

}  // namespace xfetch
