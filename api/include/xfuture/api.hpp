#pragma once

#include <xfuture/api/json.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/http.hpp>
