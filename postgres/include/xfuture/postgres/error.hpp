#pragma once

#include <string>
#include <string_view>

#include <xfuture/core/error.hpp>

// What PostgreSQL said of a failure. Each also looks into the error's causes, and is for any thread.
//
// No message shows a password, or the server's detail, which quotes whole rows. The server's own message may still
// quote a value. Its warnings go to the log.
namespace xf::postgres {

/// The five characters, such as "23505", or nothing if the failure is not the database's. The client itself gives
/// "08001" when it cannot connect, "08006" for a lost connection, and "08007" when `outcome_unknown`.
/// With "08001", the kind is `permission` if the server refused the login. For an unknown database it is `io`, as in an
/// outage, and the message says which.
std::string sqlstate(const error& failure);

/// The name of the constraint that was violated, or nothing. Valid while `failure` is.
std::string_view constraint(const error& failure) noexcept;

/// Whether the connection ended while a commit, or a statement outside a transaction, was under way. It may have taken
/// effect.
bool outcome_unknown(const error& failure) noexcept;

}  // namespace xf::postgres
