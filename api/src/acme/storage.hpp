#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include <xfuture/api/jwt.hpp>
#include <xfuture/core/future.hpp>
#include <xfuture/tls/certificate.hpp>

namespace xf::api::detail {

/// Held until its last copy has gone, or its process.
using storage_lock = std::shared_ptr<std::FILE>;

/// The files for one authority, as docs/reference/certificates.md lays them out. Any thread. A method that returns a
/// future needs a loop and borrows this object, and the others block.
class acme_storage {
 public:
  acme_storage(const std::string& root, const std::string& directory_url);

  const std::string& folder() const noexcept { return folder_; }
  /// Why this user could not store a certificate. It creates nothing.
  std::optional<error> fault() const;

  /// Makes the folders, and waits until no other process or object has the lock.
  xfuture<storage_lock> lock() const;

  /// Whether its file is certainly not there.
  bool lacks(const std::string& name) const;
  /// Nothing if there is none, or after a warning if it cannot be used.
  std::optional<tls::certificate> load(const std::string& name) const;
  /// These two need the lock. A store goes on if it is cancelled.
  xfuture<void> store(const std::string& name, std::string key_and_chain) const;
  xfuture<jwt_key> account_key() const;

 private:
  std::string certificates() const { return folder_ + "/certificates"; }
  std::string path_of(const std::string& name) const { return certificates() + '/' + name + ".pem"; }

  std::string folder_;
};

}  // namespace xf::api::detail
