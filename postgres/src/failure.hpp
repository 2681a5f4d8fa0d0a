#pragma once

#include <libpq-fe.h>

#include <string>
#include <string_view>

#include <xfuture/postgres/error.hpp>

namespace xf::postgres::detail {

inline constexpr std::string_view cannot_connect = "08001";
inline constexpr std::string_view connection_lost = "08006";
inline constexpr std::string_view resolution_unknown = "08007";

/// An error that carries a SQLSTATE, and perhaps a constraint.
error database_error(error_kind kind, std::string_view operation, std::string_view message, std::string_view state,
                     std::string_view violated = {});
/// From the server's report. It leaves out the detail, which quotes whole rows.
error server_error(std::string_view operation, const PGresult* report);

/// One of the `PG_DIAG` fields, or nothing.
std::string_view field_of(const PGresult* report, int field) noexcept;
/// A message of libpq's, on one line.
std::string one_line(std::string_view message);

}  // namespace xf::postgres::detail
