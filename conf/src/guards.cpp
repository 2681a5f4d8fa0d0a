#include <set>

#include <xfuture/http/allow.hpp>
#include <xfuture/http/forward_auth.hpp>
#include <xfuture/http/htpasswd.hpp>

#include "conf/src/file.hpp"
#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t largest_htpasswd_in_mebibytes = 16;

}  // namespace

std::vector<net::address_range> read_allowed_ranges(const setting& allow) {
  allow.allow_only({"from"});
  const setting from = allow.require("from");
  std::vector<net::address_range> ranges = read_ranges(from);
  if (ranges.empty()) from.refuse("there must be at least one");
  return ranges;
}

http::middleware read_allow(const setting& allow) { return http::allow({.from = read_allowed_ranges(allow)}); }

void add_htpasswd_users(const setting& file, std::vector<http::credential>& users) {
  // A line of such a file, pasted in place of its path, would show in the error of opening it.
  if (file.as_secret().text().find(":$") != std::string::npos) file.refuse("expected a file's path, but found a hash");
  const std::string path = file.path();
  const std::string text = file.blame([&] { return read_file(path, largest_htpasswd_in_mebibytes); });
  std::vector<http::credential> listed_there;
  try {
    listed_there = http::parse_htpasswd(text);
  } catch (const exception& refusal) {
    file.refuse(path + ": " + refusal.what());
  }
  if (listed_there.empty()) file.refuse(path + ": it has no users");

  std::set<std::string> earlier;
  for (const http::credential& user : users) earlier.insert(user.name);
  for (http::credential& user : listed_there) {
    if (earlier.contains(user.name)) file.refuse(in_quotes(user.name) + R"( is also among "users")");
    users.push_back(std::move(user));
  }
}

http::middleware read_forward_auth(const setting& auth) {
  auth.allow_only({"url", "copy_headers", "user_header", "timeout", "tls"});
  const setting url = auth.require("url");
  http::forward_auth_options options{.url = url.text()};
  const auto security = auth.find("tls");
  options.tls = security ? read_client_tls(*security) : tls::client_context();
  url.blame([&] { return http::forward_auth(options); });
  if (const auto given = auth.find("copy_headers")) options.copy_headers = given->texts();
  if (const auto given = auth.find("user_header")) options.user_header = given->text();
  read_timeout(auth, "timeout", options.timeout);
  return auth.blame([&] { return http::forward_auth(options); });
}

}  // namespace xf::conf::detail
