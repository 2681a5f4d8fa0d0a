#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/core/clock.hpp>

namespace xf::postgres::detail {

/// One place where the server may be. libpq fills in what is empty.
struct endpoint {
  std::string host;
  std::string address;
  std::string port;

  bool needs_lookup() const noexcept {
    return address.empty() && !host.empty() && !host.starts_with('/') && !host.starts_with('@');
  }
};

/// What a connection string comes to, with the environment and the service file.
struct target_details {
  std::vector<endpoint> endpoints;
  std::optional<clock::duration> connect_timeout;
  bool needs_primary = false;
  bool has_encoding = false;
};

/// A connection string, a URL or a database's name. It never changes, so it is for any thread.
class target {
 public:
  /// Throws an `argument` error, which shows no part of a password.
  explicit target(std::string_view text);

  /// Reads files, so it blocks.
  target_details details() const;
  /// A connection string for these endpoints alone.
  std::string narrowed_to(const std::vector<endpoint>& endpoints, const target_details& known) const;

 private:
  std::string settings_;  // as keywords and values
};

}  // namespace xf::postgres::detail
