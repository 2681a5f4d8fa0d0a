#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/pool.hpp>
#include <xfuture/core/error.hpp>

// What peers make a server or a client hold. All of it is for any thread, and nothing here waits.
namespace xf::http::detail {

/// Why a server has turned a peer away before, or apart from, any handler's choice.
enum class refusal_cause : std::uint8_t {
  memory,
  connection_memory,
  connections,
  client_connections,
  streams,
  slow_head,
  slow_body,
  large_head,
  malformed,
};
inline constexpr std::size_t refusal_causes = 9;

class memory_account;
void retain(memory_account& account) noexcept;
void release(memory_account& account) noexcept;
using account_handle = xf::detail::counted<memory_account>;

/// The root of a tree of accounts. It lives as long as any of them.
struct memory_budget {
  enum class owner : bool { server, client };

  memory_budget(std::size_t limit, owner keeper) : kept_by(keeper) { set_limit(limit); }

  std::size_t limit() const noexcept { return most.load(std::memory_order_relaxed); }
  /// As for `make_budget`. What is held past a lower limit stays.
  void set_limit(std::size_t limit);

  std::atomic<std::size_t> most{0};
  const owner kept_by;
  std::atomic<std::size_t> used{0};
  std::array<std::atomic<std::uint64_t>, refusal_causes> refusals{};

  bool is_tight() const noexcept { return used.load(std::memory_order_relaxed) > limit() / 2; }
  bool is_overdrawn() const noexcept { return used.load(std::memory_order_relaxed) > limit(); }
  void count(refusal_cause cause) noexcept {
    refusals[static_cast<std::size_t>(cause)].fetch_add(1, std::memory_order_relaxed);
  }
};

/// A sum of charges, which also count in every account above it. A request has one. Above it is that of its connection,
/// if that carries several requests, and above that the budget.
class memory_account final : public xf::detail::pooled {
 public:
  /// `shared` stands for the budget, and belongs to no peer. Each loop has one, so that loops share no counts.
  enum class level : std::uint8_t { shared, connection, request };

  /// The requests of a connection may hold this much together. One of them may go past it, if the others hold no more
  /// than `beside_a_large_request`, so that a request's own limits alone decide how large it can be.
  static constexpr std::size_t connection_limit = std::size_t{64} * 1024 * 1024;
  static constexpr std::size_t beside_a_large_request = std::size_t{24} * 1024 * 1024;

  /// Makes a budget. A `limit` of zero stands for a third of what the machine, its cgroup and `RLIMIT_AS` allow.
  static account_handle make_budget(std::size_t limit, memory_budget::owner kept_by = memory_budget::owner::server);
  /// Null if `above` is.
  static account_handle make(level kind, account_handle above);

  level kind() const noexcept { return kind_; }
  std::size_t used() const noexcept { return used_.load(std::memory_order_relaxed); }
  /// For a `shared` one: how many bytes have been given back under it in all.
  std::size_t given_back() const noexcept { return given_back_.load(std::memory_order_relaxed); }
  memory_budget& budget() const noexcept { return budget_; }
  /// The account that stands for the whole peer: its connection's, or else this one.
  const memory_account& of_peer() const noexcept;
  /// The nearest `shared` one, which may be `account` itself.
  static account_handle shared_of(const account_handle& account) noexcept {
    return account->kind_ == level::shared ? account : shared_of(account->above_);
  }
  /// The account that owns the budget. Holding it keeps no charge alive.
  account_handle root() noexcept { return above_ ? above_->root() : account_handle(this); }
  bool has_one_handle() const noexcept { return handles_.alone(); }

  /// Whether memory is short, for the budget or for this peer. Do without what is not needed, such as compression.
  bool is_under_pressure() const noexcept { return budget_.is_tight() || connection_is_crowded(); }
  bool connection_is_crowded() const noexcept;
  /// Whether the budget would let this peer have `more`, whatever the limit of its connection says.
  bool budget_has_room(std::size_t more) const noexcept;
  /// Why `more` bytes would be refused now, if they would.
  std::optional<refusal_cause> objection(std::size_t more) const noexcept;
  /// The error for that: `memory_refusal` in a server. In a client it has no status, since no server has answered so.
  xf::error refusal(refusal_cause cause) const noexcept;

 private:
  friend class memory_charge;
  friend void retain(memory_account& account) noexcept;
  friend void release(memory_account& account) noexcept;

  memory_account(level kind, account_handle above, std::unique_ptr<memory_budget> own) noexcept
      : kind_(kind),
        above_(std::move(above)),
        own_budget_(std::move(own)),
        budget_(above_ ? above_->budget_ : *own_budget_) {}
  ~memory_account();

  void add(std::size_t size) noexcept;
  void subtract(std::size_t size) noexcept;

  xf::detail::use_count handles_;
  const level kind_;
  std::atomic<std::size_t> used_{0};
  std::atomic<std::size_t> given_back_{0};
  const account_handle above_;
  const std::unique_ptr<memory_budget> own_budget_;  // only at the top
  memory_budget& budget_;
};

/// The error for a refused charge: a 503 of kind `again`, which says whose memory is used up.
xf::error memory_refusal(refusal_cause cause) noexcept;
bool is_memory_refusal(const xf::error& failure) noexcept;

/// One holder's bytes in an account, which are given back when it is destroyed. With no account it refuses nothing.
/// One thread at a time.
class memory_charge {
 public:
  memory_charge() noexcept = default;
  explicit memory_charge(account_handle account) noexcept : account_(std::move(account)) {}
  memory_charge(memory_charge&& other) noexcept
      : account_(std::move(other.account_)), size_(std::exchange(other.size_, 0)) {}
  memory_charge& operator=(memory_charge other) noexcept {
    std::swap(account_, other.account_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~memory_charge() { set(0); }

  std::size_t size() const noexcept { return size_; }
  const account_handle& account() const noexcept { return account_; }

  /// For memory that is held already, or that is not worth refusing.
  void set(std::size_t size) noexcept {
    if (size != size_) change(size);
  }
  /// Before allocating. A refusal is counted and changes nothing. Shrinking is never refused.
  std::optional<refusal_cause> try_set(std::size_t size) noexcept;
  /// The same, but throws the account's `refusal`.
  void require(std::size_t size) {
    if (const std::optional<refusal_cause> cause = try_set(size)) account_->refusal(*cause).raise();
  }
  /// For what outlasts requests and can be done without, such as telemetry, in a budget's own account. It gets no more
  /// than an eighth of the budget, so that it never crowds requests out. A refusal is not counted.
  bool try_set_lasting(std::size_t size) noexcept;
  /// For what a handler has been given, such as a whole body: the bytes stay charged until the request's account goes.
  void leave_with_request() noexcept { size_ = 0; }

 private:
  void change(std::size_t size) noexcept;

  account_handle account_;
  std::size_t size_ = 0;
};

}  // namespace xf::http::detail
