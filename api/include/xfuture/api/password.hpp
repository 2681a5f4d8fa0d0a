#pragma once

#include <xfuture/http/password.hpp>

namespace xf::api {

using http::hash_password;
using http::password_options;
using http::verify_password;

}  // namespace xf::api
