#pragma once

#include <xfuture/http/client.hpp>

#include "flags.hpp"

namespace xfetch {

/// What the flags ask of every request. Making it throws an error that names a bad flag or file.
struct setup {
  explicit setup(const flags& given);

  xf::http::client_options options;
  xf::http::headers fields;
  xf::http::headers left_out;
  std::string format;  ///< that of -w
};

}  // namespace xfetch
