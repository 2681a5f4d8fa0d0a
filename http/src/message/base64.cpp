#include "http/internal/base64.hpp"

#include <openssl/evp.h>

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
