#include <xfuture/graph/dump.hpp>

#include <chrono>
#include <vector>

#include <nlohmann/json.hpp>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/continuation.hpp>
#include <xfuture/core/gather.hpp>
#include <xfuture/core/runtime.hpp>

#include "core/src/graph/outline.hpp"

namespace xf {
namespace detail {
namespace {

using json = nlohmann::ordered_json;

// Writing JSON recurses, and so do most of its readers.
constexpr std::size_t deepest_dump = 100;

// Nothing in a name can start a line or steer a terminal, and bytes that are no UTF-8 become U+FFFD.
std::string printable(const json& value) { return value.dump(-1, ' ', true, json::error_handler_t::replace); }

std::string printable_unquoted(std::string_view text) {
  const std::string literal = printable(text);
  return literal.substr(1, literal.size() - 2);
}

std::string_view operation_of(const seen_future& future) noexcept {
  if (!future.description.empty()) return future.description;
  return future.has_operation ? "an operation" : "a promise";
}

auto milliseconds_of(clock::duration time) { return std::chrono::floor<std::chrono::milliseconds>(time).count(); }

std::string task_as_text(const seen_task& task, bool names_loop) {
  std::string line = task.name.empty() ? "task" : "task " + printable(task.name);
  if (names_loop) line += " on loop " + std::to_string(task.loop);
  if (task.has_place()) {
    line += " at " + printable_unquoted(task.place.file_name()) + ':' + std::to_string(task.place.line());
  }
  line += ", " + std::string(task.state);
  if (task.waited) line += ", " + std::to_string(milliseconds_of(*task.waited)) + " ms";
  return line;
}

std::string dump_as_text(const std::vector<outline_entry>& outline, bool names_loops) {
  std::string text;
  for (const outline_entry& entry : outline) {
    const seen_future& future = *entry.future;
    text.append(2 * entry.depth, ' ');
    text += future.task ? task_as_text(*future.task, names_loops) : printable_unquoted(operation_of(future));
    if (entry.repeated) text += " (see above)";
    if (entry.truncated) text += " (truncated)";
    text += '\n';
  }
  return text;
}

json entry_as_json(const outline_entry& entry) {
  json shown;
  if (const std::optional<seen_task>& task = entry.future->task) {
    shown["task"] = task->name;
    shown["loop"] = task->loop;
    if (task->has_place()) {
      shown["file"] = task->place.file_name();
      shown["line"] = task->place.line();
    }
    shown["state"] = task->state;
    if (task->waited) shown["waited_ms"] = milliseconds_of(*task->waited);
  } else {
    shown["operation"] = operation_of(*entry.future);
  }
  if (entry.repeated) shown["repeated"] = true;
  if (entry.truncated) shown["truncated"] = true;
  shown["waits_for"] = json::array();
  return shown;
}

std::string dump_as_json(const std::vector<outline_entry>& outline) {
  json whole;
  std::vector<json*> open_lists = {&(whole["tasks"] = json::array())};
  for (const outline_entry& entry : outline) {
    open_lists.resize(entry.depth + 1);
    json& siblings = *open_lists.back();
    siblings.push_back(entry_as_json(entry));
    open_lists.push_back(&siblings.back()["waits_for"]);
  }
  return printable(whole);
}

xfuture<std::string> dump_loops(const std::vector<loop_handle>& loops, const dump_options& options) {
  if (options.max_depth == 0 || options.max_depth > deepest_dump) {
    const std::string why = "max_depth must be from 1 to " + std::to_string(deepest_dump);
    return failed<std::string>(error(error_kind::argument, "dump_tasks", why));
  }
  std::vector<xfuture<snapshot>> snapshots;
  snapshots.reserve(loops.size());
  for (const loop_handle& each : loops) snapshots.push_back(take_snapshot(each, snapshots.size()));
  const auto write = [options](const std::vector<snapshot>& seen) {
    const std::vector<outline_entry> outline = outline_of(seen, options.max_depth);
    return options.format == dump_format::json ? dump_as_json(outline) : dump_as_text(outline, seen.size() > 1);
  };
  // Observed, so that whoever asks can give up on a loop whose thread is stuck.
  return observe(gather(std::move(snapshots)).then(write));
}

}  // namespace
}  // namespace detail

xfuture<std::string> dump_tasks(const loop_handle& loop, const dump_options& options) {
  return detail::dump_loops({loop}, options);
}

xfuture<std::string> dump_tasks(const runtime& loops, const dump_options& options) {
  std::vector<loop_handle> handles;
  handles.reserve(loops.size());
  for (std::size_t index = 0; index < loops.size(); ++index) handles.push_back(loops.at(index));
  return detail::dump_loops(handles, options);
}

}  // namespace xf
