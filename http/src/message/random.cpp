#include "http/internal/random.hpp"

#include <openssl/err.h>
#include <openssl/rand.h>
#include <pthread.h>

#include <array>
#include <cstring>

#include <xfuture/core/error.hpp>

namespace xf::http::detail {
namespace {

// Each call of OpenSSL's generator takes locks and a system call, so a thread draws for many uses at once.
struct random_stock {
  std::array<std::byte, 8192> drawn;
  std::size_t left;
};

constinit thread_local random_stock stock{};

void draw(std::span<std::byte> place) {
  if (RAND_bytes(reinterpret_cast<unsigned char*>(place.data()), static_cast<int>(place.size())) == 1) return;
  ERR_clear_error();
  throw exception(error_kind::internal, "make random bytes", "OpenSSL's generator failed");
}

[[gnu::noinline]] void restock() {
  // The child of a fork must not use its parent's bytes. It has only the thread that forked.
  static const int fault = ::pthread_atfork(nullptr, nullptr, [] { stock.left = 0; });
  if (fault != 0) xf::error::from_errno("make random bytes", fault).raise();
  stock.left = 0;
  draw(stock.drawn);
  stock.left = stock.drawn.size();
}

// Eight digits, from the low half of each byte.
std::uint64_t as_digits(std::uint64_t bits) noexcept {
  constexpr std::uint64_t each_byte = 0x0101010101010101;
  const std::uint64_t values = bits & (15 * each_byte);
  const std::uint64_t is_letter = ((values + (6 * each_byte)) >> 4) & each_byte;
  return values + ('0' * each_byte) + (is_letter * ('a' - '0' - 10));
}

}  // namespace

void fill_random(std::span<std::byte> place) {
  if (place.size() > stock.drawn.size()) return draw(place);
  if (place.size() > stock.left) restock();
  stock.left -= place.size();
  std::memcpy(place.data(), stock.drawn.data() + stock.left, place.size());
}

void fill_random_hex(std::span<char> place) {
  for (std::size_t at = 0; at < place.size(); at += 16) {
    const auto bits = random_value<std::uint64_t>();
    const std::array digits = {as_digits(bits), as_digits(bits >> 4)};
    place.size() - at >= 16 ? std::memcpy(&place[at], digits.data(), 16)
                            : std::memcpy(&place[at], digits.data(), place.size() - at);
  }
}

std::string random_hex(std::size_t size) {
  std::string text(2 * size, '\0');
  fill_random_hex(text);
  return text;
}

}  // namespace xf::http::detail
