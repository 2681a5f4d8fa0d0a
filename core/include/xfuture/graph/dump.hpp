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
xfuture<std::string> dump_tasks(const loop_handle& loop, const dump_options& options = {});

/// The same for all the loops of a runtime, each at its own moment. A tree may span several of them.
xfuture<std::string> dump_tasks(const runtime& loops, const dump_options& options = {});

}  // namespace xf
