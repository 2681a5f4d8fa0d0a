#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/continuation.hpp>
#include <xfuture/postgres/result_set.hpp>
#include <xfuture/postgres/statement.hpp>
#include <xfuture/postgres/stream.hpp>

namespace xf::postgres {
namespace detail {
class performer;
}

/// Gives the next piece of the data for `copy_in`, or nothing at the end. A piece need not end with a row.
using copy_source = unique_function<xfuture<std::optional<bytes>>()>;

/// What a `pool` and a `session` can both do. A counted handle for any thread. A pending call counts as a handle.
///
/// A call copies its arguments, and runs on the calling thread's loop, or on a shared one if the thread has none.
/// Cancelling stops the statement on the server, and never a later one. The future ends when the connection is clean
/// or closed: `cancelled` if the statement had no effect, and with its result if it finished first.
/// `result_set` says how rows are read.
///
/// On a test loop, virtual time stands still while a query is out, but not for a notification. `query_timeout` and
/// `cancel_timeout` stay real time. A call's span has its SQLSTATE and its SQL, but no SQL for a script or for a
/// statement that has quoted text and no parameters.
class queryable {
 public:
  // Never moved from, so that no handle is ever empty.
  queryable(const queryable&) noexcept = default;
  queryable& operator=(const queryable&) noexcept = default;
  ~queryable() = default;

  /// Every row.
  template <class T, class... Values>
  xfuture<std::vector<T>> all(std::string_view sql, const Values&... values) const {
    return query({sql, values...}).then(read_all<T>);
  }

  /// The only row, or nothing. Fails with `range` if there are several.
  template <class T, class... Values>
  xfuture<std::optional<T>> find(std::string_view sql, const Values&... values) const {
    return query({sql, values...}).then(read_any<T>);
  }

  /// The only row. Fails with `not_found` if there is none, and with `range` if there are several.
  template <class T, class... Values>
  xfuture<T> one(std::string_view sql, const Values&... values) const {
    return query({sql, values...}).then(read_one<T>);
  }

  /// Gives the count of rows, and keeps none of them.
  template <class... Values>
  xfuture<std::uint64_t> execute(std::string_view sql, const Values&... values) const {
    return count_rows({sql, values...});
  }

  /// The rows one at a time. The statement starts now, and the stream tells of any failure.
  /// The server may have finished a statement whose rows you give up, so stream one that writes in a transaction.
  template <class T, class... Values>
  postgres::stream<T> stream(std::string_view sql, const Values&... values) const {
    return postgres::stream<T>(open_stream({sql, values...}));
  }

  /// Sends the statements in one pipeline, and gives the result of each. They take effect together or not at all.
  /// A run of equal statements is parsed once.
  xfuture<std::vector<result_set>> batch(std::vector<statement> statements) const;

  /// Runs statements that are separated by semicolons, such as a schema. They take no parameters, and give no rows.
  xfuture<void> script(std::string_view sql) const;

  /// Runs a `COPY ... FROM STDIN`, and gives the count of rows. It owns `source`, and calls it as fast as the server
  /// takes the data. If that fails, nothing is copied. Cancelling reaches it too.
  /// It learns of a bad row only when the source has ended. For an upload, the source is `req.body().read()`.
  xfuture<std::uint64_t> copy_in(std::string_view sql, copy_source source) const;

  /// Runs a `COPY ... TO STDOUT`. Each item is one row, with its line's end.
  /// For an export, give the stream's `next` to `http::body::from_reader`. Even a misspelt column fails only there,
  /// when the client already has a 200, so await the first item in the handler if you want to answer 500 instead.
  postgres::stream<bytes> copy_out(std::string_view sql) const;

 protected:
  explicit queryable(std::shared_ptr<detail::performer> performer) noexcept : performer_(std::move(performer)) {}

  const std::shared_ptr<detail::performer>& performer() const noexcept { return performer_; }

 private:
  template <class T>
  static std::vector<T> read_all(const result_set& rows) {
    return rows.all<T>();
  }
  template <class T>
  static std::optional<T> read_any(const result_set& rows) {
    return rows.find<T>();
  }
  template <class T>
  static T read_one(const result_set& rows) {
    return rows.one<T>();
  }

  xfuture<result_set> query(statement asked) const;
  xfuture<std::uint64_t> count_rows(statement asked) const;
  std::shared_ptr<detail::cursor> open_stream(statement asked) const;

  std::shared_ptr<detail::performer> performer_;
};

/// The connection of one transaction. Its calls run one after the other, in their order. A call fails with `state` once
/// the transaction has ended, and while one of its streams is open or its `copy_in` runs.
class session : public queryable {
 public:
  explicit session(std::shared_ptr<detail::performer> transaction) noexcept : queryable(std::move(transaction)) {}
};

}  // namespace xf::postgres
