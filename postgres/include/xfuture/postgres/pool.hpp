#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <xfuture/core/job.hpp>
#include <xfuture/core/metrics.hpp>
#include <xfuture/net/resolver.hpp>
#include <xfuture/postgres/queryable.hpp>

namespace xf::postgres {

/// Times are positive, and `clock::duration::max()` means no limit.
struct pool_options {
  std::size_t max_connections = 16;  ///< for all loops together, listeners included; at most 10,000
  std::size_t max_waiting = 4096;    ///< calls that wait for a connection; one more fails with `again`
  clock::duration queue_timeout = std::chrono::seconds(30);    ///< how long such a call waits
  clock::duration connect_timeout = std::chrono::seconds(10);  ///< for each address, unless the string has its own
  /// Then a statement is cancelled, and fails with `timeout`. For a stream or a `COPY` it restarts with each piece.
  clock::duration query_timeout = std::chrono::seconds(60);
  /// How long the server has to confirm a cancellation or a rollback, before the connection is closed.
  clock::duration cancel_timeout = std::chrono::seconds(5);
  clock::duration idle_timeout = std::chrono::minutes(5);   ///< a call replaces one that was idle for longer
  clock::duration max_lifetime = std::chrono::minutes(30);  ///< and so is one that is older
  /// Statements on each connection. Zero prepares none, as PgBouncer needs.
  ///
  /// A prepared statement keeps the types that the server inferred for its parameters. If you change such a column's
  /// type, a transaction can fail once on each connection, unless the parameter has a cast. Two kinds are parsed each
  /// time: one that gives rows in a transaction, and one with a parameter whose type would silently cut a value for a
  /// widened column, such as `real`, `date` or `timestamp`.
  std::size_t max_prepared = 256;
  /// The rows of one call; a stream has no limit. libpq holds each single row whole before it is counted.
  std::size_t max_result_size = std::size_t{256} * 1024 * 1024;
  std::optional<net::resolver> resolver = {};   ///< without one, the pool has its own
  std::optional<metric_registry> metrics = {};  ///< where it shows its figures
  std::string name = "default";                 ///< their label `pool`
};

enum class isolation : std::uint8_t { server_default, read_committed, repeatable_read, serializable };

struct transaction_options {
  postgres::isolation isolation = postgres::isolation::server_default;
  bool read_only = false;
  /// How often the function may run in all. It runs again after a serialisation failure or a deadlock.
  int attempts = 1;
  std::optional<clock::duration> query_timeout = {};  ///< replaces the pool's, as a migration may need
};

struct notification {
  std::string channel;
  std::string payload;
  /// This is no notification: the connection was lost and is back, and any that were sent meanwhile are gone.
  bool missed = false;
};

/// Connections to one database, which it opens as calls need them and closes with its last handle.
/// It belongs to no loop, and any number of loops may share it.
///
/// Calls wait for a connection in the order that they came. libpq's steps of connecting run on the blocking pool, and
/// each cancel request has a brief thread of its own. A connection that must be to the primary, and is refused a write,
/// is replaced.
class pool : public queryable {
 public:
  /// `target` means what it does to `psql`: a connection string, a URL or a database's name, with the `PG` variables
  /// and the service and password files for what it leaves out. Throws an `argument` error if it or an option is wrong.
  ///
  /// It differs in three ways: names go through `resolver`, the encoding is UTF-8 unless you give one, and there is a
  /// `connect_timeout` by default. In a URL, percent-encode the password, and any "@" in the database's name.
  explicit pool(std::string_view target, const pool_options& options = {});

  /// Calls `body` with a `session` in a transaction, and owns it until the future ends. One that returns no future runs
  /// as a job. If it gives a value, the transaction commits and this gives that value. Any other end rolls it back.
  /// Cancelling reaches the body, and never a commit that is under way.
  template <std::invocable<session&> Body>
  auto transaction(Body body, const transaction_options& options = {}) const {
    using returned = std::invoke_result_t<Body&, session&>;
    if constexpr (!detail::is_a<returned, xfuture>) {
      return transaction(
          [plain = std::move(body)](session& tx) mutable { return start_job([&] { return plain(tx); }); }, options);
    } else if constexpr (std::is_void_v<typename returned::value_type>) {
      return transact(std::move(body), options);
    } else {
      using value = typename returned::value_type;
      const auto kept = std::make_shared<std::optional<value>>();
      auto keeping = [giving = std::move(body), kept](session& tx) mutable {
        return giving(tx).then([kept](value given) { kept->emplace(std::move(given)); });
      };
      return transact(std::move(keeping), options).then([kept] { return std::move(**kept); });
    }
  }

  /// Resolves once the server has been told to `LISTEN` on the channels, whose names are taken as they are. The stream
  /// connects again whenever it has to, and is served by this thread's loop until it is closed or that stops.
  /// It keeps one of the pool's connections, and after a quiet of 30 s or `query_timeout` asks if the server is there.
  /// A new listener gives no `missed` item, so load your state each time that this resolves, as after a reload.
  /// To send a notification, run `SELECT pg_notify($1, $2)`.
  xfuture<postgres::stream<notification>> listen(const std::vector<std::string>& channels) const;
  template <std::convertible_to<std::string_view>... Names>
  xfuture<postgres::stream<notification>> listen(const Names&... channels) const {
    return listen(std::vector<std::string>{std::string(channels)...});
  }

  /// Resolves if the database answers a query. For health checks, and to fail early at start-up.
  xfuture<void> ping() const;

 private:
  xfuture<void> transact(unique_function<xfuture<void>(session&)> body, const transaction_options& options) const;
};

}  // namespace xf::postgres
