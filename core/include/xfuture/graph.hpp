#pragma once

// Shows what tasks wait for, and collects rings of futures that keep each other alive. Link `xfuture::graph`.
#include <xfuture/graph/dump.hpp>
#include <xfuture/graph/ownership_graph.hpp>
#include <xfuture/graph/standstill.hpp>
#include <xfuture/graph/trace.hpp>
