#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/detail/thread_context.hpp>

// Task-local values are shared through tables that never change. The thread holds one count on the table of the code
// that is running, and null stands for the empty table.
namespace xf::detail {

/// The key of the current trace. Those of users' variables come after it.
inline constexpr std::uint64_t trace_key = 1;

struct local_value : pooled {
  explicit local_value(std::uint64_t variable) noexcept : key(variable) {}
  local_value(const local_value&) = delete;
  local_value& operator=(const local_value&) = delete;
  virtual ~local_value() = default;

  const std::uint64_t key;
  use_count tables;
};

/// Pointers to its values follow it in memory, one for each key.
struct local_table {
  use_count owners;
  std::uint32_t size = 0;
};

void destroy(local_table& table) noexcept;

inline local_table* share(local_table* table) noexcept {
  if (table != nullptr) table->owners.add();
  return table;
}

inline void let_go(local_table* table) noexcept {
  if (table != nullptr && (table->owners.alone() || table->owners.drop())) destroy(*table);
}

/// Until the innermost `local_scope` ends, which must be the caller's own.
inline void replace_locals(local_table* adopted) noexcept { let_go(std::exchange(this_thread.locals, adopted)); }

/// A new table with the thread's values, and `adopted` in place of any that has its key. If it throws, that is deleted.
local_table* locals_with(local_value* adopted);
/// Only the trace of `table`, which a line of the log may need after users' values have gone. Null without memory.
local_table* trace_of(local_table* table) noexcept;
const local_value* find_local(std::uint64_t key) noexcept;

/// A variable gets its key on first use, and no other ever has the same, even at the same address.
std::uint64_t assigned_key(std::atomic<std::uint64_t>& key) noexcept;
[[noreturn]] void refuse_missing_local();

}  // namespace xf::detail
