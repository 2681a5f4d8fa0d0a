#pragma once

#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include <xfuture/core/continuation.hpp>
#include <xfuture/postgres/result_set.hpp>

namespace xf::postgres {
namespace detail {

/// The reading end of a stream, apart from the type of its items.
class cursor {
 public:
  cursor() = default;
  cursor(const cursor&) = delete;
  cursor& operator=(const cursor&) = delete;
  virtual ~cursor() = default;

  /// Replaces the rows with the next ones. Resolves with false at the end. The caller keeps the cursor alive.
  virtual xfuture<bool> refill() = 0;
  virtual xfuture<void> close() = 0;
  /// Whether a row is unread and no refill is under way.
  virtual bool has_row() const noexcept = 0;

  template <class T>
  std::optional<T> take() {
    const std::size_t row = next_row_++;
    return std::optional<T>(std::in_place, row_reader<T>(rows_).read(row));
  }

 protected:
  result_set rows_;
  std::size_t next_row_ = 0;
};

}  // namespace detail

/// Items that come from the server as fast as they are read, so that memory stays flat.
///
/// A counted handle for any thread, and for one call at a time. It keeps a connection until it has ended or is closed.
/// Dropping the last handle closes it without waiting.
template <class T>
class stream {
 public:
  explicit stream(std::shared_ptr<detail::cursor> source) noexcept : source_(std::move(source)) {}
  // Never moved from, so that no handle is ever empty.
  stream(const stream&) noexcept = default;
  stream& operator=(const stream&) noexcept = default;
  ~stream() = default;

  /// The next item, or nothing at the end. Cancelling stops the statement, and ends when its connection is clean.
  /// For notifications it only ends the wait, and loses none.
  xfuture<std::optional<T>> next() const {
    if (!source_->has_row()) {
      return source_->refill().then(
          [source = source_](bool more) { return more ? source->template take<T>() : std::optional<T>(); });
    }
    try {
      return resolved(source_->take<T>());
    } catch (...) {
      return failed<std::optional<T>>(error::from_exception(std::current_exception()));
    }
  }

  /// Gives up the rest, and resolves when the connection is free. It stops the statement, except in a transaction,
  /// which that would abort: there it reads to the end, unless it is cancelled.
  xfuture<void> close() const {
    return source_->close().then([kept = source_] {});
  }

 private:
  std::shared_ptr<detail::cursor> source_;
};

}  // namespace xf::postgres
