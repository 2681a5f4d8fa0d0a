#pragma once

#include <xfuture/core.hpp>
#include <xfuture/http/auth.hpp>
#include <xfuture/http/client.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/event_reader.hpp>
#include <xfuture/http/handler.hpp>
#include <xfuture/http/middleware.hpp>
#include <xfuture/http/operations.hpp>
#include <xfuture/http/origin.hpp>
#include <xfuture/http/request.hpp>
#include <xfuture/http/response.hpp>
#include <xfuture/http/retry.hpp>
#include <xfuture/http/router.hpp>
#include <xfuture/http/server.hpp>
#include <xfuture/http/test_client.hpp>
#include <xfuture/http/trace.hpp>
