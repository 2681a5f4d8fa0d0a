#include <cstdlib>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {

std::string read_secret_file(const setting& file) {
  const std::string path = file.as_secret().path();
  std::string secret = file.blame([&] { return read_file(path, 1); });
  if (secret.find('\0') != std::string::npos) file.refuse(path + ": " + std::string(holds_nul_bytes));
  if (secret.starts_with(byte_order_mark)) secret.erase(0, byte_order_mark.size());
  secret.erase(secret.find_last_not_of(" \t\r\n") + 1);
  secret.erase(0, secret.find_first_not_of("\r\n"));
  return secret;
}

std::string read_secret(const setting& secret) {
  if (secret.is(node::type::string)) return secret.text();
  // Not `expected`, which would put the value into the log.
  if (!secret.is(node::type::object)) secret.refuse("expected a string, or an object with file or env");
  secret.allow_only({"file", "env"});
  const setting source = secret.only_one_of({"file", "env"});
  if (source.key() == "file") return read_secret_file(source);
  const char* const value = std::getenv(source.text().c_str());
  if (value == nullptr)
    source.refuse("the variable " + in_quotes(source.text()) + " is not set", error_kind::not_found);
  return value;
}

}  // namespace xf::conf::detail
