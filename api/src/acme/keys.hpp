#pragma once

#include <string>

namespace xf::api::detail {

/// A new P-256 key, as PEM.
std::string new_key_pem();

struct signing_request {
  std::string key_pem;
  std::string der;  ///< PKCS #10
};

/// With a new key.
signing_request new_signing_request(const std::string& name);

}  // namespace xf::api::detail
