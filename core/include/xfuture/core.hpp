#pragma once

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/bytes.hpp>
#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/fiber.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/core/job.hpp>
#include <xfuture/core/log.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/core/promise.hpp>
#include <xfuture/core/runtime.hpp>
#include <xfuture/core/signal.hpp>
#include <xfuture/core/steps.hpp>
#include <xfuture/core/task.hpp>
#include <xfuture/core/task_group.hpp>
#include <xfuture/core/time.hpp>
