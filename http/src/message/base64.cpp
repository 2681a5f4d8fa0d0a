#include "http/internal/base64.hpp"

#include <algorithm>

#include <openssl/evp.h>
#include <xfuture/http/base64.hpp>

namespace xf::http::detail {
namespace {

// Gives the room that `code` needs, and keeps the first `size` bytes of what it writes.
template <class Code>
std::string run_coder(Code code, std::string_view input, std::size_t size) {
  std::string output(size + 3, '\0');
  code(reinterpret_cast<unsigned char*>(output.data()), reinterpret_cast<const unsigned char*>(input.data()),
       static_cast<int>(input.size()));
  output.resize(size);
  return output;
}

}  // namespace

std::string to_base64(std::string_view data) { return run_coder(EVP_EncodeBlock, data, (data.size() + 2) / 3 * 4); }

// OpenSSL by itself would skip white space, and take padding in the middle for zeros.
std::optional<std::string> from_base64(std::string_view text) {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  text = text.substr(0, text.find_last_not_of('=') + 1);
  if (text.size() % 4 == 1 || text.find_first_not_of(alphabet) != std::string_view::npos) return std::nullopt;
  return run_coder(EVP_DecodeBlock, std::string(text).append((4 - (text.size() % 4)) % 4, '='), text.size() * 3 / 4);
}

}  // namespace xf::http::detail

namespace xf::http {

std::string to_base64url(std::string_view data) {
  std::string text = detail::to_base64(data);
  text.erase(text.find_last_not_of('=') + 1);
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Writing it again refuses the other alphabet, padding, and spare bits that are set.
std::optional<std::string> from_base64url(std::string_view text) {
  std::string standard(text);
  std::ranges::replace(standard, '-', '+');
  std::ranges::replace(standard, '_', '/');
  std::optional<std::string> data = detail::from_base64(standard);
  if (data && to_base64url(*data) != text) data.reset();
  return data;
}

}  // namespace xf::http
