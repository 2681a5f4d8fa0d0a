#pragma once

#include <xfuture/core.hpp>
#include <xfuture/net/address.hpp>
#include <xfuture/net/dial.hpp>
#include <xfuture/net/listener.hpp>
#include <xfuture/net/serve.hpp>
#include <xfuture/net/stream.hpp>
