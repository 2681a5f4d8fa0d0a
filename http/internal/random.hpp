#pragma once

#include <cstddef>
#include <span>
#include <string>

// Values that no peer can predict, from OpenSSL's generator. Any thread, and the child of a fork gets others than its
// parent. Each throws an `internal` error if the generator fails.
namespace xf::http::detail {

void fill_random(std::span<std::byte> place);

/// A number, or an array of them.
template <class T>
T random_value() {
  T value{};
  fill_random(std::as_writable_bytes(std::span(&value, 1)));
  return value;
}

/// With lower-case hexadecimal digits.
void fill_random_hex(std::span<char> place);
/// So many bytes, as twice as many lower-case digits.
std::string random_hex(std::size_t size);

/// For a boundary or a draft's file. Nobody can guess it, so no content holds it and no other file has it.
inline std::string random_name() { return "xfuture-" + random_hex(16); }

}  // namespace xf::http::detail
