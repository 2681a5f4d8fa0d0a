#pragma once

#include <xfuture/net.hpp>
#include <xfuture/tls/certificate.hpp>
#include <xfuture/tls/context.hpp>
#include <xfuture/tls/dial.hpp>
#include <xfuture/tls/listener.hpp>
#include <xfuture/tls/session.hpp>
#include <xfuture/tls/stream.hpp>
