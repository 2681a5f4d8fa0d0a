#pragma once

#include <xfuture/conf/service.hpp>

#include "flags.hpp"

namespace xfserve {

/// What --proxy stands for. It creates nothing and contacts nobody, and throws an error that names a bad value.
xf::conf::service proxy_service(const flags& given);

}  // namespace xfserve
