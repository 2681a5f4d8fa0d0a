#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "api/src/acme/order.hpp"

namespace xf::api::detail {

/// One name's certificate, and when there is work to do for it. Any thread.
class managed_name {
 public:
  explicit managed_name(std::string its_name) : name(std::move(its_name)) {}

  std::optional<tls::certificate> certificate() const;
  /// Whether it has no certificate, or one that has lost its file or has less than a third of its life left.
  bool needs_order() const;
  /// What is served but could not be stored yet, or else empty.
  std::string unstored() const;
  /// Zero or less if there is something to order or to store now.
  clock::duration time_until_due() const;
  /// `allowed`, with the one that last worked first.
  std::vector<acme_challenge> in_order_of_promise(std::vector<acme_challenge> allowed) const;

  /// Takes a certificate from the storage if it lasts longer, and says whether it did.
  bool adopt(const tls::certificate& stored);
  void note_issued(const issued_certificate& issued);
  void note_stored();
  /// Removing its file is how an operator asks for a new certificate. The old one is served meanwhile.
  void note_missing_file();
  void note_success();
  /// Gives the pause that follows, which is at least what the authority has `asked` for.
  clock::duration note_failure(clock::duration first_pause, clock::duration asked);
  /// Ends a pause as soon as the first would have ended, unless the authority asked for more.
  void shorten_pause(clock::duration first_pause);

  const std::string name;

 private:
  clock::duration time_until_renewal() const;

  mutable std::mutex mutex_;
  std::optional<tls::certificate> certificate_;
  std::string unstored_;
  bool has_lost_file_ = false;
  std::optional<acme_challenge> proven_by_;
  clock::duration pause_{};  // zero unless the last attempt failed
  clock::time_point failed_at_;
  clock::time_point asked_until_;
  clock::time_point paused_until_;
};

}  // namespace xf::api::detail
