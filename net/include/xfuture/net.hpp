#pragma once

#include <xfuture/core.hpp>
#include <xfuture/net/address.hpp>
#include <xfuture/net/address_range.hpp>
#include <xfuture/net/dial.hpp>
#include <xfuture/net/listener.hpp>
#include <xfuture/net/relay.hpp>
#include <xfuture/net/resolver.hpp>
#include <xfuture/net/serve.hpp>
#include <xfuture/net/stream.hpp>
#include <xfuture/net/test_network.hpp>
#include <xfuture/net/transport.hpp>
#include <xfuture/net/udp.hpp>
