#pragma once

#include <xfuture/core/steps.hpp>

namespace xf {

/// Waits for a descriptor that leads to another program, for a library that does its own non-blocking I/O.
/// Resolves with true when it is ready, and with false after `limit`. An error or a hang-up counts as ready.
///
/// It runs on this thread's loop, and fails with `state` if there is none. The descriptor must stay open until the
/// future has ended, and only one wait at a time may name it. Cancelling only ends the wait.
/// On a test loop, virtual time stands still meanwhile, and `limit` is real time.
xfuture<bool> wait_for_descriptor(int descriptor, io_events events, clock::duration limit = clock::duration::max());

}  // namespace xf
