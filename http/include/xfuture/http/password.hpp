#pragma once

#include <optional>
#include <string>

#include <xfuture/core/future.hpp>

// Both compute on the blocking pool, a few at a time. A call that finds 64 others running or waiting fails with an
// `http::error` of 503. Cancelling leaves the queue, and waits for a hash that is being computed. They are for any
// thread, and on one that has no loop they compute before they return.
namespace xf::http {

struct password_options {
  unsigned cost = 5;  ///< from 1 to 11. This takes 16 MiB, and each step doubles the memory and the time
};

/// A salted yescrypt hash, as ASCII that holds all that `verify_password` needs. It fails with an `http::error` of 422
/// for a password of more than 511 bytes or with a NUL, and with `argument` for a cost that is out of range.
xfuture<std::string> hash_password(std::string password, password_options options = {});

/// Whether `hash` is of `password`. It takes any scheme that `basic_auth` does, and fails with `argument` for other
/// text. For a user who does not exist, give no hash: the answer is false, and takes as long as for a hash that was
/// made with `options`.
xfuture<bool> verify_password(std::string password, std::optional<std::string> hash, password_options options = {});

}  // namespace xf::http
