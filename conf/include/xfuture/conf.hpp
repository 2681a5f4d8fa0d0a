#pragma once

#include <xfuture/conf/load.hpp>
#include <xfuture/http.hpp>
