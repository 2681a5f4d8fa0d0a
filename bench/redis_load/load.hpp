#pragma once

#include <cstdint>
#include <string>

#include "bench/client_load/tally.hpp"

// Each keeps `plan.connections` calls of GET under way on one connection to that port of 127.0.0.1.
namespace redis_load {

inline const std::string key = "bench:value";

void run_xfuture(std::uint16_t port, const client_load::plan& asked, client_load::tally& count);
void run_hiredis(std::uint16_t port, const client_load::plan& asked, client_load::tally& count);

}  // namespace redis_load
