#include <xfuture/core/detail/local_table.hpp>

#include <memory>
#include <new>
#include <span>

#include <xfuture/core/error.hpp>

namespace xf::detail {
namespace {

static_assert(sizeof(local_table) % alignof(local_value*) == 0);

std::span<local_value*> values_of(local_table* table) noexcept {
  if (table == nullptr) return {};
  return {reinterpret_cast<local_value**>(table + 1), table->size};
}

local_value* find_in(local_table* table, std::uint64_t key) noexcept {
  for (local_value* const each : values_of(table)) {
    if (each->key == key) return each;
  }
  return nullptr;
}

std::size_t bytes_for(std::size_t values) noexcept { return sizeof(local_table) + (values * sizeof(void*)); }

local_table* make_table(std::size_t values) {
  return ::new (pool_allocate(bytes_for(values))) local_table{{}, static_cast<std::uint32_t>(values)};
}

}  // namespace

void destroy(local_table& table) noexcept {
  for (local_value* const each : values_of(&table)) {
    if (each->tables.alone() || each->tables.drop()) delete each;
  }
  pool_free(&table, bytes_for(table.size));
}

// What is replaced is left out, so tasks that each set a value and spawn the next keep no growing chain.
local_table* locals_with(local_value* adopted) {
  std::unique_ptr<local_value> added(adopted);
  const std::span<local_value*> earlier = values_of(this_thread.locals);
  const local_value* const replaced = find_in(this_thread.locals, added->key);
  local_table* const made = make_table(earlier.size() + (replaced != nullptr ? 0 : 1));
  local_value** place = values_of(made).data();
  *place = added.release();
  for (local_value* const each : earlier) {
    if (each == replaced) continue;
    each->tables.add();
    *++place = each;
  }
  return made;
}

local_table* trace_of(local_table* table) noexcept {
  local_value* const trace = find_in(table, trace_key);
  if (trace == nullptr) return nullptr;
  if (table->size == 1) return share(table);
  try {
    local_table* const made = make_table(1);
    trace->tables.add();
    values_of(made).front() = trace;
    return made;
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

const local_value* find_local(std::uint64_t key) noexcept { return find_in(this_thread.locals, key); }

std::uint64_t assigned_key(std::atomic<std::uint64_t>& key) noexcept {
  static constinit std::atomic<std::uint64_t> latest{trace_key};
  std::uint64_t found = key.load(std::memory_order_relaxed);
  if (found != 0) return found;
  const std::uint64_t fresh = latest.fetch_add(1, std::memory_order_relaxed) + 1;
  return key.compare_exchange_strong(found, fresh, std::memory_order_relaxed) ? fresh : found;
}

void refuse_missing_local() {
  throw exception(error_kind::state, "task_local::get", "this code has not set or inherited a value: use find()");
}

}  // namespace xf::detail
