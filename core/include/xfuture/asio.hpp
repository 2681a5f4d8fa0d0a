#pragma once

// Joins xfuture to a program that uses standalone Asio:
//   xf::loop loop(context);                            a loop that lives on an io_context
//   socket.async_wait(..., xf::use_xfuture)            an Asio operation as a future
//   co_await xf::async_wait(f, asio::use_awaitable)    a future as an Asio operation

#include <xfuture/asio/async_wait.hpp>
#include <xfuture/asio/host.hpp>
#include <xfuture/asio/use_xfuture.hpp>
