#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tls/src/openssl.hpp"

// Reads certificates and keys from PEM, DER, PKCS #7 and PKCS #12. Whatever fails here throws an error of `operation`
// that names the cause.
namespace xf::tls::detail {

struct certificate_source {
  enum class form : bool { text, file };

  form kind;
  std::string_view content;
  std::string_view password = {};
};

/// The operation "load the `what`", with the path if there is one.
std::string loading(std::string_view what, const certificate_source& source);
/// Throws an `argument` error, and empties OpenSSL's queue of errors.
[[noreturn]] void refuse(std::string_view operation, std::string_view reason);

/// At least one, in the source's order.
std::vector<owned_certificate> read_certificates(const certificate_source& source, std::string_view operation);
owned_key read_key(const certificate_source& source, std::string_view operation);

}  // namespace xf::tls::detail
