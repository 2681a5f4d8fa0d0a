#pragma once

#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <xfuture/api/acme.hpp>

namespace xf::api::detail {

/// The challenges that an authority may be about to check, which are few. Any thread.
class challenge_board {
  struct entry {
    std::string name;
    std::string token;
    std::string key_authorization;
    std::optional<tls::certificate> proof;  // for TLS-ALPN-01 alone
  };

 public:
  /// Has one challenge answered for as long as it lives. It borrows the board.
  class posting {
   public:
    posting(challenge_board& board, acme_challenge kind, const std::string& name, const std::string& token,
            const std::string& key_authorization);
    ~posting();
    posting(const posting&) = delete;
    posting& operator=(const posting&) = delete;

   private:
    challenge_board& board_;
    std::list<entry>::iterator entry_;
  };

  std::optional<std::string> http_answer(std::string_view token) const;
  std::optional<tls::certificate> tls_answer(std::string_view name) const;

 private:
  mutable std::mutex mutex_;
  std::list<entry> entries_;
};

}  // namespace xf::api::detail
