#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>

#include <xfuture/core/error.hpp>

// OpenSSL's calls, for bytes that are held in strings.
namespace xf::api::detail {

/// RFC 7518 asks as much for HS256, and it is the size of an AES-256 key.
inline constexpr std::size_t shortest_secret = 32;

template <auto Free>
struct freed_by {
  template <class T>
  void operator()(T* object) const noexcept {
    Free(object);
  }
};

template <class T, auto Free>
using owned = std::unique_ptr<T, freed_by<Free>>;

/// Throws unless `succeeded`. For calls that fail only without memory, or with a broken installation.
void check_openssl(bool succeeded);

template <class T>
T* checked(T* made) {
  check_openssl(made != nullptr);
  return made;
}

inline const unsigned char* octets(std::string_view data) noexcept {
  return reinterpret_cast<const unsigned char*>(data.data());
}
inline unsigned char* octets_to_fill(std::string& data) noexcept {
  return reinterpret_cast<unsigned char*>(data.data());
}

std::string random_bytes(std::size_t size);
std::string sha256(std::string_view data);
std::string hmac_sha256(std::string_view key, std::string_view data);

}  // namespace xf::api::detail
