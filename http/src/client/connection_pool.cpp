#include "http/src/client/connection_pool.hpp"

#include <algorithm>

#include "http/src/client/connector.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration longest_use_without_lookup = std::chrono::minutes(5);
// Past this they are forgotten, which costs each one more refused request.
constexpr std::size_t most_http1_origins = 1000;

}  // namespace

origin::origin(connection_pool& pool, const url& where, const proxy_server* proxy, http2_mode mode,
               const client_options& options)
    : pool_(pool),
      proxy_(proxy),
      mode_(mode),
      may_multiplex_(mode != http2_mode::off),
      is_resolved_elsewhere_(options.dial || (proxy != nullptr && !proxy->reads_requests_to(where))) {
  const url& first_stop = proxy != nullptr ? proxy->address : where;
  if (options.dial || first_stop.host_is_address() || (proxy != nullptr && !proxy->socket_path.empty())) return;
  const std::string dialled = first_stop.host_and_port();
  name_watch_.emplace(pool.loop(), resolver_of(options), std::string_view(dialled).substr(0, dialled.rfind(':')),
                      first_stop.port(), static_cast<name_watch::observer&>(*this));
}

void origin::enqueue(pool_waiter& waiter) {
  if (name_watch_ && connections_ != 0) name_watch_->refresh(pool_.loop().now());
  const bool served_at_once = waiters_.empty() && (!with_room_.empty() || may_dial());
  // Those that wait only for a lookup would have had a connection, and so do not fill the queue.
  const bool has_place = waiting_ < pool_.max_waiting_ || (awaits_lookup() && waiting_ < pool_.max_connections_);
  if (!served_at_once && !has_place) {
    throw exception(error_kind::again, "",
                    "every connection is busy, and " + std::to_string(waiting_) + " requests are already waiting");
  }
  waiters_.push_back(waiter);
  ++waiting_;
  serve();
}

void origin::withdraw(pool_waiter& waiter) noexcept {
  waiter.unlink();
  --waiting_;
  serve();
}

void origin::adopt(client_connection& made, pool_waiter* dialler) noexcept {
  made.origin_ = this;
  may_multiplex_ = made.multiplexes();
  --dials_;
  if (connections_++ == 0 && name_watch_) name_watch_->note_dial();
  members_.push_back(made);
  if (dialler != nullptr) dialler->on_connection(made);
  made.report_load();
  serve();
}

void origin::dial_ended() noexcept {
  --dials_;
  serve();
}

void origin::place(client_connection& connection, bool has_room, bool idle) noexcept {
  if (has_room && connection.outdated_) return connection.close();
  has_room_node& node = connection;
  if (!has_room) node.unlink();
  if (has_room && !node.linked()) with_room_.push_back(node);
  pool_.set_idle(connection, idle);
  if (has_room) serve();
}

void origin::remove(client_connection& connection) noexcept {
  place(connection, false, false);
  connection.in_origin_node::unlink();
  --connections_;
  serve();
}

// Requests that are under way end where they began.
void origin::on_addresses(const std::vector<net::address>& addresses) noexcept {
  for (in_origin_node& node : members_) {
    auto& connection = static_cast<client_connection&>(node);
    if (!addresses.empty())
      connection.outdated_ = std::ranges::find(addresses, connection.io().peer()) == addresses.end();
  }
  xf::detail::list<in_origin_node> unvisited;
  unvisited.splice(members_);
  while (in_origin_node* const node = unvisited.pop_front()) {
    members_.push_back(*node);
    auto& connection = static_cast<client_connection&>(*node);
    if (connection.outdated_ && (connection.multiplexes() || connection.is_idle_node::linked())) connection.close();
  }
  serve();
}

bool origin::is_too_old(const client_connection& connection) const noexcept {
  return is_resolved_elsewhere_ && pool_.loop().now() - connection.born_ >= longest_use_without_lookup;
}

void origin::serve() noexcept {
  waiters_.serve([this](pool_waiter& first) { return serve_one(first); });
  if (waiting_ + connections_ + dials_ == 0 || pool_.has_too_many_idle()) pool_.loop().defer(at_end_of_turn_);
}

void origin::tidy_up() noexcept {
  pool_.trim();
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

bool origin::serve_one(pool_waiter& first) noexcept {
  if (pool_.closing_ || awaits_lookup()) return false;
  client_connection* found = newest_with_room();
  if (found != nullptr && first.needs_new_connection && may_dial()) found = nullptr;
  if (found == nullptr && !may_dial()) return false;
  if (found != nullptr && (!found->usable() || found->outdated_ || is_too_old(*found) ||
                           (first.needs_new_connection && found->is_idle_node::linked()))) {
    found->close();
    return true;
  }
  first.unlink();
  --waiting_;
  if (found != nullptr) {
    first.on_connection(*found);
  } else {
    ++dials_;
    first.on_turn_to_dial();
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

origin& connection_pool::add(std::string_view name, const url& where, const proxy_server* proxy, http2_mode mode,
                             const client_options& options) {
  auto& [key, added] = *origins_.try_emplace(std::string(name), *this, where, proxy, mode, options).first;
  added.name_ = key;
  return added;
}

void connection_pool::require_http1(std::string_view name) {
  if (http1_origins_.size() == most_http1_origins) http1_origins_.clear();
  http1_origins_.emplace(name);
}

void connection_pool::set_idle(client_connection& connection, bool idle) noexcept {
  is_idle_node& node = connection;
  if (node.linked() == idle) return;
  connection.io().set_idle(idle);
  if (idle) {
    idle_.push_back(node);
    ++idle_count_;
    loop().arm(connection.idle_timer_, idle_timeout_);
  } else {
    node.unlink();
    --idle_count_;
    connection.idle_timer_.disarm();
  }
}

void connection_pool::trim() noexcept {
  while (has_too_many_idle()) static_cast<client_connection*>(idle_.front())->close();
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
