#include "http/src/client/connection_pool.hpp"

#include <algorithm>

#include "core/internal/unlogged.hpp"
#include "http/src/client/client_core.hpp"
#include "http/src/client/connector.hpp"

namespace xf::http::detail {
namespace {

constexpr clock::duration time_between_lookups = std::chrono::seconds(1);
// Steady traffic never gets this far behind, and so never waits for a lookup.
constexpr clock::duration oldest_trusted_lookup = std::chrono::seconds(5);
// Connections that work are not to go unused because the name servers are down.
constexpr clock::duration longest_wait_for_lookup = std::chrono::seconds(1);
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
      is_resolved_elsewhere_(options.dial || (proxy != nullptr && !proxy->reads_requests_to(where))),
      first_stop_(proxy != nullptr ? proxy->address : where) {
  if (options.dial || first_stop_.host_is_address() || (proxy != nullptr && !proxy->socket_path.empty())) return;
  resolver_ = resolver_of(options);
}

origin::~origin() {
  at_end_of_turn_.unlink();
  lookup_watch_.stop_waiting();
  lookup_.cancel();
}

void origin::enqueue(pool_waiter& waiter) {
  if (resolver_ && connections_ != 0 && !lookup_.valid()) look_up();
  // Those that wait only for a lookup would have had a connection, and so do not fill the queue.
  const bool has_place = waiting_ < pool_.max_waiting_ || (hold_.armed() && waiting_ < pool_.max_connections_);
  if (!serves_at_once() && !has_place) {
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
  if (connections_++ == 0) looked_up_at_ = pool_.loop().now();
  if (dialler != nullptr) dialler->on_connection(made);
  made.report_load();
  serve();
}

void origin::dial_ended() noexcept {
  --dials_;
  serve();
}

void origin::place(client_connection& connection, bool has_room, bool idle) noexcept {
  if (has_room && is_outdated(connection)) return connection.close();
  has_room_node& node = connection;
  if (!has_room) node.unlink();
  if (has_room && !node.linked()) with_room_.push_back(node);
  pool_.set_idle(connection, idle);
  if (has_room) serve();
}

void origin::remove(client_connection& connection) noexcept {
  place(connection, false, false);
  --connections_;
  serve();
}

void origin::look_up() {
  const clock::duration age = pool_.loop().now() - looked_up_at_;
  if (age < time_between_lookups) return;
  lookup_ = xf::detail::unlogged(resolver_->lookup(first_stop_.host(), first_stop_.port()));
  if (age >= oldest_trusted_lookup) pool_.loop().arm(hold_, longest_wait_for_lookup);
  lookup_watch_.queue_after(lookup_, pool_.loop(), xf::detail::supervision::none);
}

// A lookup that has failed changes nothing. Requests that are under way end where they began.
void origin::take_addresses() noexcept {
  looked_up_at_ = pool_.loop().now();
  if (result<std::vector<net::address>> found = std::exchange(lookup_, {}).result()) {
    addresses_ = *std::move(found);
    addresses_at_ = looked_up_at_;
  }
  xf::detail::list<has_room_node> unvisited;
  unvisited.splice(with_room_);
  while (has_room_node* const node = unvisited.pop_front()) static_cast<client_connection*>(node)->report_load();
  hold_.disarm();
  serve();
}

bool origin::is_outdated(const client_connection& connection) const noexcept {
  if (is_resolved_elsewhere_ && pool_.loop().now() - connection.born_ >= longest_use_without_lookup) return true;
  return !addresses_.empty() && connection.born_ < addresses_at_ &&
         std::ranges::find(addresses_, connection.io().peer()) == addresses_.end();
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
  if (pool_.closing_ || hold_.armed()) return false;
  client_connection* found = newest_with_room();
  if (found != nullptr && first.needs_new_connection && may_dial()) found = nullptr;
  if (found == nullptr && !may_dial()) return false;
  if (found != nullptr &&
      (!found->usable() || is_outdated(*found) || (first.needs_new_connection && found->is_idle_node::linked()))) {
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

origin& connection_pool::origin_for(const client_core& client, const url& where, bool upgrades) {
  // Few servers that speak HTTP/2 take an extended CONNECT, and only a connection that is made would tell.
  const bool keeps_apart = (upgrades && where.secure() && client.options().http2 == http2_mode::negotiated) ||
                           (!http1_origins_.empty() && http1_origins_.contains(where.origin()));
  const std::string own_name = keeps_apart ? std::string(where.origin()) + " over HTTP/1.1" : std::string();
  const std::string_view name = keeps_apart ? own_name : where.origin();
  if (last_used_ != nullptr && last_used_->name_ == name) return *last_used_;
  if (const auto known = origins_.find(name); known != origins_.end()) return *(last_used_ = &known->second);
  const proxy_server* const proxy = client.proxy_for(where);
  const http2_mode mode = keeps_apart ? http2_mode::off : client.mode_for(where, proxy);
  auto& [key, added] = *origins_.try_emplace(std::string(name), *this, where, proxy, mode, client.options()).first;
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
  last_used_ = nullptr;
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
