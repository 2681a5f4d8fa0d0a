#pragma once

// Link xfuture::redis for this header.
#include <xfuture/core.hpp>
#include <xfuture/redis/client.hpp>
#include <xfuture/redis/rate_store.hpp>
#include <xfuture/redis/subscriber.hpp>
