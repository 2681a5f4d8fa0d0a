#pragma once

#include <ctime>
#include <string>
#include <vector>

#include "tls/src/openssl.hpp"

// What a certificate says, as text and times.
namespace xf::tls::detail {

std::string to_pem(const X509* certificate);
std::string to_pem(const EVP_PKEY* key);
/// The first moment at which it is valid.
std::time_t start_of(const X509* certificate) noexcept;
/// The last moment at which it is valid.
std::time_t expiry_of(const X509* certificate) noexcept;
/// "expired on" its date.
std::string describe_expiry(const X509* certificate);
/// "is not valid until" its date.
std::string describe_start(const X509* certificate);
/// As in RFC 2253.
std::string subject_of(const X509* certificate);
/// The host names and IP addresses that it is for.
std::vector<std::string> names_of(const X509* certificate);
/// The same in lower case.
std::vector<std::string> lower_case_names_of(const X509* certificate);

}  // namespace xf::tls::detail
