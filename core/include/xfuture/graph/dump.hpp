#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <xfuture/core/future.hpp>

namespace xf {

class loop_handle;
class runtime;

enum class dump_format : std::uint8_t { text, json };

struct dump_options {
  dump_format format = dump_format::text;
  std::size_t max_depth = 32;  ///< from 1 to 100; a task that lies deeper starts a tree of its own
};

/// Lists every live task of `loop` as a tree: its name, where it waits, for what, and for how long. The result is
/// printable ASCII, with a line feed after each line of text.
/// Any thread. The loop takes the picture between two tasks, so it has to be running, though it may be stopping.
/// Cancelling ends the future at once. It ends `closed` if the loop has stopped, and fails with `argument` if the depth
/// is out of range.
/// Each picture takes time that is linear in what it shows. A loop whose thread is stuck cannot answer, so put a time
/// limit on the future.
///
/// Under each line stands what it waits for. A coroutine has the name of the task that called it, and its time counts
/// from the start of its present wait. A combinator shows only its pending sources, and the members of a task group are
/// trees of their own. The words mean:
///
/// - `waiting`: what the task awaits is pending.
/// - `ready`: it goes on at its next turn.
/// - `queued`: it was spawned and has not started.
/// - `on loop 1`: its loop, in a runtime of several.
/// - `an operation`: one whose `xf::bridge` gives no description.
/// - `a promise`: only the holder of a promise can end this wait.
/// - `(see above)`: a shared future or a ring, whose children are already listed.
/// - `(truncated)`: its children lie past `max_depth`.
///
/// JSON is an object with the list `tasks`. A task has `task`, `loop`, `state`, and where it has a place and a time,
/// `file`, `line` and `waited_ms`. Anything else has `operation`. Both have the list `waits_for`, and may have
/// `repeated` or `truncated`. In both formats, other characters than printable ASCII are escaped as in JSON.
xfuture<std::string> dump_tasks(const loop_handle& loop, const dump_options& options = {});

/// The same for all the loops of a runtime, each at its own moment. A tree may span several of them.
xfuture<std::string> dump_tasks(const runtime& loops, const dump_options& options = {});

}  // namespace xf
