#pragma once

#include <cstdint>
#include <ctime>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "tls/src/openssl.hpp"

namespace xf::tls::detail {

/// A client's latest sessions, each under the name and address of its server. Any thread.
/// It keeps copies, because OpenSSL spoils the session of a connection that ends without close_notify.
class session_cache {
 public:
  struct entry {
    std::string server;
    owned<SSL_SESSION, SSL_SESSION_free> session;
    std::time_t end;
    std::uint64_t number;  ///< a later one has a higher number
  };

  void put(const std::string& server, const SSL_SESSION* session, std::time_t end);
  /// The latest that has not ended.
  std::optional<entry> take(const std::string& server);
  /// Drops the server's sessions up to that number.
  void forget(const std::string& server, std::uint64_t number) noexcept;

 private:
  std::mutex mutex_;
  std::vector<entry> entries_;
  std::uint64_t last_number_ = 0;
};

}  // namespace xf::tls::detail
