#pragma once

#include <xfuture/core.hpp>
#include <xfuture/postgres/error.hpp>
#include <xfuture/postgres/pool.hpp>
