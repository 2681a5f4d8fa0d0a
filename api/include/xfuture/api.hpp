#pragma once

#include <xfuture/api/client.hpp>
#include <xfuture/api/explorer.hpp>
#include <xfuture/api/json.hpp>
#include <xfuture/api/router.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/http.hpp>
