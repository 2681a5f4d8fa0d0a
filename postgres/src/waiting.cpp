#include "postgres/src/waiting.hpp"

#include <xfuture/core/runtime.hpp>

namespace xf::postgres::detail {

loop_handle shared_loop() {
  static const runtime for_plain_threads(1);
  return for_plain_threads.at(0);
}

}  // namespace xf::postgres::detail
