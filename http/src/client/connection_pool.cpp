#include "http/src/client/connection_pool.hpp"

namespace xf::http::detail {

void origin::enqueue(pool_waiter& waiter) {
  const bool served_at_once = waiters_.empty() && (!with_room_.empty() || may_dial());
  if (!served_at_once && waiting_ >= pool_.max_waiting_) {
    throw exception(error_kind::again, "",
                    "every connection is busy, and " + std::to_string(waiting_) + " requests are already waiting");
  }
  waiters_.push_back(waiter);
  ++waiting_;
  settle();
}

void origin::withdraw(pool_waiter& waiter) noexcept {
  waiter.unlink();
  --waiting_;
  settle();
}

void origin::adopt(client_connection& made, pool_waiter* dialler) noexcept {
  const bool was_settling = std::exchange(settling_, true);
  made.origin_ = this;
  may_multiplex_ = made.multiplexes();
  --dials_;
  ++connections_;
  place(made, true, true);
  if (dialler != nullptr) dialler->on_connection(made);
  settling_ = was_settling;
  settle();
}

void origin::dial_ended() noexcept {
  --dials_;
  settle();
}

void origin::place(client_connection& connection, bool has_room, bool idle) noexcept {
  has_room_node& node = connection;
  if (!has_room) node.unlink();
  if (has_room && !node.linked()) with_room_.push_back(node);
  pool_.set_idle(connection, idle);
  if (has_room) settle();
}

void origin::remove(client_connection& connection) noexcept {
  place(connection, false, false);
  --connections_;
  settle();
}

// Calls from inside a waiter only change the counts, which the outermost call then acts on.
void origin::settle() noexcept {
  if (std::exchange(settling_, true)) return;
  do {
    while (!pool_.closing_ && serve_first_waiter()) {
    }
    pool_.trim();
  } while (!pool_.closing_ && serve_first_waiter());
  settling_ = false;
  if (waiting_ + connections_ + dials_ == 0) pool_.erase(*this);
}

bool origin::may_dial() const noexcept {
  return connections_ + dials_ < pool_.max_connections_ && (dials_ == 0 || !may_multiplex_);
}

// The one that was used last is the least likely to have been closed, and lets the others time out.
client_connection* origin::newest_with_room() noexcept {
  if (with_room_.empty()) return nullptr;
  return static_cast<client_connection*>(static_cast<has_room_node*>(with_room_.front()->previous->previous));
}

bool origin::serve_first_waiter() noexcept {
  pool_waiter* const first = waiters_.front();
  if (first == nullptr) return false;
  client_connection* found = newest_with_room();
  if (found != nullptr && first->needs_new_connection && may_dial()) found = nullptr;
  if (found == nullptr && !may_dial()) return false;
  if (found != nullptr && (!found->usable() || (first->needs_new_connection && found->is_idle_node::linked()))) {
    found->close();
    return true;
  }
  first->unlink();
  --waiting_;
  if (found != nullptr) {
    first->on_connection(*found);
  } else {
    ++dials_;
    first->on_turn_to_dial();
  }
  return true;
}

connection_pool::connection_pool(xf::detail::loop_core& owner, const client_options& options,
                                 std::shared_ptr<pool_slot> slot) noexcept
    : loop_object(owner),
      max_connections_(options.max_connections),
      max_waiting_(options.max_waiting),
      max_idle_(options.max_idle),
      idle_timeout_(options.idle_timeout),
      slot_(std::move(slot)) {}

origin* connection_pool::find(std::string_view name) noexcept {
  const auto found = origins_.find(name);
  return found != origins_.end() ? &found->second : nullptr;
}

origin& connection_pool::add(std::string_view name, const url* proxy, http2_mode mode) {
  auto& [key, added] = *origins_.try_emplace(std::string(name), *this, proxy, mode).first;
  added.name_ = key;
  return added;
}

void connection_pool::set_idle(client_connection& connection, bool idle) noexcept {
  is_idle_node& node = connection;
  if (node.linked() == idle) return;
  if (idle) {
    idle_.push_back(node);
    ++idle_count_;
    loop().arm(connection, idle_timeout_);
  } else {
    node.unlink();
    --idle_count_;
    connection.disarm();
  }
}

// Closing one settles its origin, which would come back here once for each connection.
void connection_pool::trim() noexcept {
  if (std::exchange(trimming_, true)) return;
  while (idle_count_ > (closing_ ? 0 : max_idle_)) static_cast<client_connection*>(idle_.front())->close();
  trimming_ = false;
}

void connection_pool::erase(origin& unused) noexcept {
  origins_.erase(origins_.find(unused.name_));
  if (closing_ && origins_.empty()) retire();
}

void connection_pool::on_last_handle() noexcept {
  closing_ = true;
  trim();
  if (origins_.empty()) retire();
}

// Its requests are stopped by the loop too. Any that comes after this gets a new pool.
void connection_pool::on_loop_stop() noexcept {
  const bool in_slot = slot_->pool.exchange(nullptr) != nullptr;
  slot_->loop.store(nullptr);
  on_last_handle();
  if (in_slot) drop_handle();
}

}  // namespace xf::http::detail
