#include "http/src/handlers/middleware/password_hash.hpp"

#include <crypt.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/md5.h>
#include <xfuture/core/error.hpp>

#include "http/internal/random.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

constexpr std::string_view crypt_alphabet = "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
constexpr std::string_view apache_prefix = "$apr1$";
// The most that htpasswd makes. Each step doubles the time, and this one takes seconds.
constexpr std::uint64_t highest_bcrypt_cost = 17;

struct crypt_scheme {
  std::string_view prefix;
  std::size_t last_field;     // its length
  std::size_t cost_size = 0;  // of the text before the salt, unless the salt is a field of its own
};

constexpr auto crypt_schemes = std::to_array<crypt_scheme>({{"$2y$", 53, 7},
                                                            {"$2b$", 53, 7},
                                                            {"$2a$", 53, 7},
                                                            {"$y$", 43},
                                                            {"$gy$", 43},
                                                            {"$7$", 43, 14},
                                                            {"$6$", 86},
                                                            {"$5$", 43},
                                                            {"$1$", 22},
                                                            {apache_prefix, 22}});

const crypt_scheme* crypt_scheme_of(std::string_view text) noexcept {
  const auto found =
      std::ranges::find_if(crypt_schemes, [&](const auto& each) { return text.starts_with(each.prefix); });
  return found == crypt_schemes.end() ? nullptr : &*found;
}

bool is_in_crypt_alphabet(std::string_view text) noexcept {
  return text.find_first_not_of(crypt_alphabet) == std::string_view::npos;
}

bool is_label_letter(char c) noexcept { return is_in_crypt_alphabet({&c, 1}) || c == '-' || c == '_'; }

// The name of a scheme at the start of `text`, if one of `endings` follows it.
std::string_view label_before(std::string_view text, std::string_view endings) noexcept {
  constexpr std::size_t longest_label = 24;
  const std::size_t end = text.find_first_of(endings);
  const bool is_label = end <= longest_label && std::ranges::all_of(text.substr(0, end), is_label_letter);
  return is_label ? text.substr(0, end) : std::string_view();
}

// Whether it has a run of base64 or hexadecimal that is as long as the shortest digests.
bool holds_a_digest(std::string_view text) noexcept {
  constexpr std::size_t shortest_digest = 20;
  std::size_t run = 0;
  return std::ranges::any_of(text, [&](char c) {
    run = is_label_letter(c) || c == '+' ? run + 1 : 0;
    return run == shortest_digest;
  });
}

bool names_an_algorithm(std::string_view label) {
  std::string lower(label);
  std::ranges::transform(lower, lower.begin(), to_lower);
  return std::ranges::any_of(std::to_array<std::string_view>(
                                 {"md5", "sha1", "sha2", "sha3", "sha5", "sha-", "pbkdf", "crypt", "argon", "blake"}),
                             [&](std::string_view word) { return lower.find(word) != std::string::npos; });
}

// DES crypt has no prefix. Its last letter holds only four bits, and capitals all through it tell it from a word.
bool looks_like_des_crypt(std::string_view text) noexcept {
  const auto is_capital = [](char c) { return c != to_lower(c); };
  return text.size() == 13 && is_in_crypt_alphabet(text) && crypt_alphabet.find(text.back()) % 4 == 0 &&
         std::ranges::count_if(text, is_capital) >= 3 && std::ranges::any_of(text, [](char c) { return c >= 'a'; });
}

std::string md5_of(std::string_view text) {
  std::string digest(MD5_DIGEST_LENGTH, '\0');
  if (EVP_Digest(text.data(), text.size(), reinterpret_cast<unsigned char*>(digest.data()), nullptr, EVP_md5(),
                 nullptr) != 1) {
    throw exception(error_kind::unsupported, "", "OpenSSL does not offer MD5");
  }
  return digest;
}

// MD5-crypt under Apache's prefix. The prefix goes into the digest, so libcrypt's "$1$" cannot stand in for it.
std::string apache_crypt(const std::string& password, std::string_view setting) {
  setting.remove_prefix(apache_prefix.size());
  const std::string salt(take_until(setting, '$').substr(0, 8));
  std::string digest = md5_of(password + salt + password);
  std::string input = password + std::string(apache_prefix) + salt;
  for (std::size_t at = 0; at < password.size(); ++at) input += digest[at % digest.size()];
  for (std::size_t bits = password.size(); bits != 0; bits /= 2) input += bits % 2 == 1 ? '\0' : password.front();
  digest = md5_of(input);
  for (int round = 0; round < 1000; ++round) {
    input = round % 2 == 1 ? password : digest;
    if (round % 3 != 0) input += salt;
    if (round % 7 != 0) input += password;
    digest = md5_of(input.append(round % 2 == 1 ? digest : password));
  }

  // The bytes go out in this order, six bits at a time, from the lowest.
  std::string hash = std::string(apache_prefix) + salt + '$';
  unsigned pending = 0;
  unsigned count = 0;
  for (const int at : {12, 6, 0, 13, 7, 1, 14, 8, 2, 15, 9, 3, 5, 10, 4, 11}) {
    pending |= unsigned{static_cast<unsigned char>(digest[at])} << count;
    for (count += 8; count >= 6; count -= 6, pending /= 64) hash += crypt_alphabet[pending % 64];
  }
  return hash + crypt_alphabet[pending];
}

std::string system_crypt(const std::string& password, const std::string& setting) {
  const auto scratch = std::make_unique<crypt_data>();
  const char* const hash = ::crypt_rn(password.c_str(), setting.c_str(), scratch.get(), sizeof(crypt_data));
  if (const int cause = errno; hash == nullptr) {
    xf::error::from_errno("libcrypt refuses a " + hash_scheme_of(setting) + " hash", cause).raise();
  }
  return hash;
}

}  // namespace

std::string hash_scheme_of(std::string_view secret) {
  if (const crypt_scheme* known = crypt_scheme_of(secret)) return std::string(known->prefix);
  if (looks_like_des_crypt(secret)) return "DES crypt";
  if (secret.size() == 20 && secret.starts_with('_') && is_in_crypt_alphabet(secret.substr(1))) return "BSDi crypt";
  if (!holds_a_digest(secret)) return {};

  // As Django, Werkzeug and PostgreSQL write them.
  if (const std::string_view label = label_before(secret, "$:"); names_an_algorithm(label)) return std::string(label);
  // A prefix may follow a user's name, a quote, or the mark of a locked account.
  for (std::size_t at = 0; at < secret.size(); ++at) {
    const std::string_view rest = secret.substr(at + 1);
    const std::string_view label = secret[at] == '$' ? label_before(rest, "$,") : label_before(rest, "}");
    if (label.empty() || (secret[at] != '$' && secret[at] != '{') || !holds_a_digest(rest)) continue;
    return secret[at] + std::string(label) + (secret[at] == '$' ? '$' : '}');
  }
  if (secret.size() == 80 && secret.starts_with("JDJ")) return "base64-encoded bcrypt";
  const bool is_mysql = secret.size() == 41 && secret.starts_with('*') &&
                        std::ranges::all_of(secret.substr(1), [](char c) { return hex_value(c) >= 0; });
  return is_mysql ? "MySQL" : "";
}

std::string new_hash_of(const std::string& password, unsigned cost) {
  const auto salt = random_value<std::array<char, 16>>();
  std::array<char, CRYPT_GENSALT_OUTPUT_SIZE> setting{};
  if (::crypt_gensalt_rn("$y$", cost, salt.data(), salt.size(), setting.data(), setting.size()) == nullptr) {
    xf::error::from_errno("libcrypt makes no yescrypt hash", errno).raise();
  }
  return system_crypt(password, setting.data());
}

password_hash::password_hash(std::string text) : text_(std::move(text)) {
  const auto require = [&](bool condition, std::string_view fault) {
    if (condition) return;
    throw exception(error_kind::argument, "",
                    "it looks like a " + hash_scheme_of(text_) + " hash, " + std::string(fault));
  };
  const crypt_scheme* const scheme = crypt_scheme_of(text_);
  require(scheme != nullptr || crypt_scheme_of(hash_scheme_of(text_)) == nullptr,
          "but with other text before it: give the hash alone");
  require(scheme != nullptr, "which cannot be verified: make another with htpasswd -nB");

  const std::size_t last = text_.rfind('$');
  cost_size_ = scheme->cost_size != 0 ? scheme->cost_size : text_.rfind('$', last - 1) + 1;
  const std::string_view last_field = std::string_view(text_).substr(last + 1);
  require(last_field.size() == scheme->last_field && is_in_crypt_alphabet(last_field) &&
              cost_size_ >= scheme->prefix.size() && cost_size_ <= last + 1,
          "but is cut short or damaged");
  if (scheme->prefix.starts_with("$2")) {
    require(cost_size_ == last + 1 && parse_decimal(text_.substr(4, 2)).value_or(99) <= highest_bcrypt_cost,
            "but its cost is not a number up to " + std::to_string(highest_bcrypt_cost));
  }
}

bool password_hash::matches(std::string_view password) const {
  if (!can_hash(password)) return false;
  const std::string given(password);
  const std::string made = text_.starts_with(apache_prefix) ? apache_crypt(given, text_) : system_crypt(given, text_);
  return made.size() == text_.size() && CRYPTO_memcmp(made.data(), text_.data(), made.size()) == 0;
}

}  // namespace xf::http::detail
