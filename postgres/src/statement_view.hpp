#pragma once

#include <libpq-fe.h>

#include <string_view>

#include <xfuture/postgres/statement.hpp>

namespace xf::postgres::detail {

/// The library's way into a statement, which it borrows.
class statement_view {
 public:
  explicit statement_view(const statement& viewed) noexcept : viewed_(viewed) {}

  const char* sql() const noexcept { return viewed_.text_.c_str(); }
  bool has_parameters() const noexcept { return !viewed_.parameters_.empty(); }
  /// Throws if it cannot be sent.
  void check() const {
    if (viewed_.fault_) viewed_.fault_->raise();
  }

  /// Gives it to libpq, to be run as the prepared statement `name`, or parsed anew if that is null.
  bool send(PGconn* server, const char* name) const;

 private:
  const statement& viewed_;
};

}  // namespace xf::postgres::detail
