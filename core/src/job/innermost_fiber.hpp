#pragma once

namespace xf::detail {

class fiber_state;

/// The innermost `xf::fiber` of the running code. A job starts with none, and takes its own along when it waits.
extern constinit thread_local fiber_state* running_fiber;

}  // namespace xf::detail
