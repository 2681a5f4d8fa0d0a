#include <xfuture/core/error.hpp>

#include "core/internal/poller.hpp"

namespace xf::detail {

std::unique_ptr<poller> make_uring_poller() {
  throw exception(error_kind::unsupported, "start the io_uring driver", "this build was made without liburing");
}

}  // namespace xf::detail
