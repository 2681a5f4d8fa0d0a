#pragma once

#include <xfuture/conf/load.hpp>
#include <xfuture/conf/reload.hpp>
#include <xfuture/conf/service.hpp>
#include <xfuture/http.hpp>
