#pragma once

#include <xfuture/api/security.hpp>
#include <xfuture/http.hpp>
