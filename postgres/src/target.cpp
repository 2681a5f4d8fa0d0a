#include "postgres/src/target.hpp"

#include <libpq-fe.h>

#include <algorithm>
#include <charconv>
#include <memory>
#include <new>

#include "postgres/src/failure.hpp"

namespace xf::postgres::detail {
namespace {

using option_list = std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)>;

[[noreturn]] void refuse_target(std::string_view why) {
  throw exception(error_kind::argument, "read the connection string", why);
}

// A later setting replaces an earlier one.
void add_setting(std::string& settings, std::string_view keyword, std::string_view value) {
  settings.append(keyword).append("='");
  for (const char each : value) {
    if (each == '\'' || each == '\\') settings += '\\';
    settings += each;
  }
  settings += "' ";
}

std::string_view value_in(const option_list& options, std::string_view keyword) noexcept {
  for (const PQconninfoOption* each = options.get(); each->keyword != nullptr; ++each) {
    if (each->keyword == keyword && each->val != nullptr) return each->val;
  }
  return {};
}

std::vector<std::string> split_list(std::string_view list) {
  std::vector<std::string> items(list.empty() ? 0 : 1);
  for (const char each : list) each == ',' ? static_cast<void>(items.emplace_back()) : items.back().push_back(each);
  return items;
}

bool contains(std::string_view text, std::string_view part) noexcept {
  return text.find(part) != std::string_view::npos;
}

// libpq quotes what it stumbled over, which may be a password or the whole URL.
std::string without_secrets(std::string complaint, std::string_view text, bool is_url) {
  if (!is_url && !contains(text, "pass") && !contains(text, "@")) return complaint;
  constexpr std::string_view missing_equals = "missing \"=\"";
  const std::size_t quote = complaint.find('"', complaint.starts_with(missing_equals) ? missing_equals.size() : 0);
  return quote == std::string::npos ? complaint : complaint.substr(0, quote) + "(not shown, as it may be a password)";
}

// libpq ends the password at the first "@" or "/". Another "@" before the query may be where it was meant to end.
bool has_late_at_sign(std::string_view url) noexcept {
  url.remove_prefix(url.find("://") + 3);
  const std::size_t first = url.find_first_of("@/");
  const std::size_t last = url.rfind('@', url.find('?', first));
  return last != std::string_view::npos && last > first && url.find(':') < last;
}

// An "@" or a "/" in a URL's password puts the rest of it where the errors of a connection would show it.
void check_for_spilled_password(std::string_view url, const option_list& options) {
  const std::string_view host = value_in(options, "host");
  const bool in_host = !host.starts_with('@') && !host.starts_with('/') && contains(host, "@");
  const bool in_port = value_in(options, "port").find_first_not_of("0123456789,") != std::string_view::npos;
  if (in_host || in_port || has_late_at_sign(url)) {
    refuse_target(
        R"(the URL's host, port or database is not valid: in a password or a name, write "@" as %40 and "/" as %2F)");
  }
}

std::vector<endpoint> endpoints_in(const option_list& options) {
  std::vector<std::string> hosts = split_list(value_in(options, "host"));
  std::vector<std::string> addresses = split_list(value_in(options, "hostaddr"));
  std::vector<std::string> ports = split_list(value_in(options, "port"));
  const std::size_t count = std::max({hosts.size(), addresses.size(), std::size_t{1}});
  if (!hosts.empty() && !addresses.empty() && hosts.size() != addresses.size()) {
    refuse_target("host and hostaddr list different numbers of servers");
  }
  if (ports.size() > 1 && ports.size() != count) refuse_target("there must be one port, or one for each host");
  hosts.resize(count);
  addresses.resize(count);
  ports.resize(count, ports.empty() ? std::string() : ports.front());

  std::vector<endpoint> endpoints;
  endpoints.reserve(count);
  for (std::size_t index = 0; index < count; ++index)
    endpoints.push_back({hosts[index], addresses[index], ports[index]});
  return endpoints;
}

// As libpq's blocking call reads it. The one that does not block ignores it.
std::optional<clock::duration> timeout_in(const option_list& options) {
  const std::string text = one_line(value_in(options, "connect_timeout"));
  if (text.empty()) return std::nullopt;
  int seconds = 0;
  const auto [end, fault] = std::from_chars(text.data(), text.data() + text.size(), seconds);
  if (fault != std::errc() || end != text.data() + text.size()) refuse_target("connect_timeout is not an integer");
  return seconds <= 0 ? clock::duration::max() : clock::duration(std::chrono::seconds(std::max(seconds, 2)));
}

}  // namespace

target::target(std::string_view text) {
  if (text.find('\0') != std::string_view::npos) refuse_target("it contains a NUL");
  const bool is_url = text.starts_with("postgresql://") || text.starts_with("postgres://");
  if (!is_url && contains(text.substr(0, text.find('=')), "://")) {
    refuse_target("a URL must begin with postgresql:// or postgres://");
  }
  if (!is_url && !contains(text, "=")) {
    if (!text.empty()) add_setting(settings_, "dbname", text);
    return;
  }

  char* reason = nullptr;
  const option_list options(PQconninfoParse(std::string(text).c_str(), &reason), PQconninfoFree);
  const std::unique_ptr<char, decltype(&PQfreemem)> complaint(reason, PQfreemem);
  if (options == nullptr && complaint == nullptr) throw std::bad_alloc();
  if (options == nullptr) refuse_target(without_secrets(one_line(complaint.get()), text, is_url));
  if (is_url) check_for_spilled_password(text, options);
  for (const PQconninfoOption* each = options.get(); each->keyword != nullptr; ++each) {
    if (each->val != nullptr) add_setting(settings_, each->keyword, each->val);
  }
}

// libpq applies the service file only when it connects. A setting that it refuses stops it just after that.
target_details target::details() const {
  const std::unique_ptr<PGconn, decltype(&PQfinish)> stopped(
      PQconnectStart((settings_ + "channel_binding=stop").c_str()), PQfinish);
  const option_list options(PQconninfo(stopped.get()), PQconninfoFree);
  if (options == nullptr) throw std::bad_alloc();
  if (value_in(options, "channel_binding").empty()) refuse_target(one_line(PQerrorMessage(stopped.get())));
  const std::string_view wanted = value_in(options, "target_session_attrs");
  const std::string_view encoding = value_in(options, "client_encoding");
  return {.endpoints = endpoints_in(options),
          .connect_timeout = timeout_in(options),
          .needs_primary = wanted == "read-write" || wanted == "primary",
          .has_encoding = !encoding.empty()};
}

std::string target::narrowed_to(const std::vector<endpoint>& endpoints, const target_details& known) const {
  std::string settings = settings_;
  const auto add_list = [&](std::string_view keyword, std::string endpoint::* part) {
    std::string list;
    for (const endpoint& each : endpoints) list.append(each.*part) += ',';
    list.pop_back();
    add_setting(settings, keyword, list);
  };
  add_list("host", &endpoint::host);
  add_list("hostaddr", &endpoint::address);
  add_list("port", &endpoint::port);
  if (!known.has_encoding) add_setting(settings, "client_encoding", "UTF8");
  return settings;
}

}  // namespace xf::postgres::detail
