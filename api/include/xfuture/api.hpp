#pragma once

#include <xfuture/api/acme.hpp>
#include <xfuture/api/client.hpp>
#include <xfuture/api/explorer.hpp>
#include <xfuture/api/json.hpp>
#include <xfuture/api/jwt.hpp>
#include <xfuture/api/router.hpp>
#include <xfuture/api/security.hpp>
#include <xfuture/api/sessions.hpp>
#include <xfuture/api/tracing.hpp>
#include <xfuture/http.hpp>
#include <xfuture/http/password.hpp>
