#include "conf/src/listener_roles.hpp"

#include <algorithm>
#include <cctype>

#include <xfuture/http/redirect.hpp>

#include "conf/src/sections.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

constexpr std::size_t longest_listener_name = 64;

// No address is such a word, so it cannot be taken for the name of a listener that has none.
const std::string& read_listener_name(const setting& name) {
  const std::string& text = name.text();
  const auto is_allowed = [](unsigned char c) {
    return c < 0x80 && (std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.');
  };
  if (text.empty() || text.size() > longest_listener_name || !std::ranges::all_of(text, is_allowed)) {
    name.expected("a name of up to 64 letters, digits, dots, hyphens and underscores");
  }
  return text;
}

std::optional<std::uint16_t> read_https_port(const setting& redirect) {
  if (redirect.is(node::type::number)) return static_cast<std::uint16_t>(redirect.whole_number(1, 65535));
  if (!redirect.is(node::type::literal)) redirect.expected("true, false or the number of a port");
  return redirect.boolean() ? std::optional<std::uint16_t>(443) : std::nullopt;
}

using endpoint_list = std::vector<const http::endpoint*>;

// Those of `own` whose address and name `other` lacks. Listeners on port 0 share an address, so they pair off.
endpoint_list unpaired(const std::vector<http::endpoint>& own, const std::vector<http::endpoint>& other) {
  endpoint_list left;
  for (const http::endpoint& each : own) {
    if (!each.on_connection) left.push_back(&each);
  }
  for (const http::endpoint& each : other) {
    const auto is_same = [&](const http::endpoint* one) {
      return one->address == each.address && one->name == each.name;
    };
    if (const auto found = std::ranges::find_if(left, is_same); found != left.end()) left.erase(found);
  }
  return left;
}

}  // namespace

void read_listener_role(const setting& listener, http::endpoint& where, reading& context) {
  const std::optional<setting> name = listener.find("name");
  listener_role role{listener.place(), name ? read_listener_name(*name) : where.address, name.has_value(),
                     listener.find("tls").has_value()};
  // Listeners on port 0 share an address.
  for (int count = 2; !name && std::ranges::count(context.listeners, role.name, &listener_role::name) != 0; ++count) {
    role.name = where.address + " (" + std::to_string(count) + ')';
  }
  if (const auto redirect = listener.find("redirect_to_https")) {
    role.https_port = read_https_port(*redirect);
    if (role.https_port && role.has_tls) redirect->refuse("this listener has TLS, so its clients use HTTPS already");
  }
  for (const listener_role& other : context.listeners) {
    if (other.name != role.name || other.has_tls || role.has_tls || other.https_port == role.https_port) continue;
    listener.refuse("it has the name of " + other.place + ", so it needs the same redirect_to_https");
  }
  if (role.https_port) context.before_guards.push_back(http::redirect_to_https({*role.https_port, {role.name}}));
  where.name = role.name;
  context.listeners.push_back(std::move(role));
}

std::vector<std::string> names_given_up(std::string_view file, const std::vector<http::endpoint>& earlier,
                                        const std::vector<http::endpoint>& wanted) {
  const endpoint_list going = unpaired(earlier, wanted);
  const endpoint_list coming = unpaired(wanted, earlier);
  const auto refuse_name = [&](const std::string& name) {
    refuse(file, "listeners",
           "the name " + in_quotes(name) +
               " would mean two different listeners for a moment: free it in one reload, and use it again in the next");
  };
  std::vector<std::string> names;
  for (const http::endpoint* const before : going) {
    for (const http::endpoint* const after : coming) {
      if (after->address != before->address) continue;
      if (std::ranges::count(wanted, before->name, &http::endpoint::name) != 0) refuse_name(before->name);
      if (std::ranges::count(going, after->name, &http::endpoint::name) != 0) refuse_name(after->name);
      names.push_back(before->name);
    }
  }
  return names;
}

}  // namespace xf::conf::detail
