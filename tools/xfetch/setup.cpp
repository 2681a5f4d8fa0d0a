#include "setup.hpp"

#include <charconv>
#include <stdexcept>

#include "cookie_file.hpp"
#include "dialling.hpp"
#include "input.hpp"
#include "payload.hpp"
#include "text.hpp"
#include "urls.hpp"

namespace xfetch {
namespace {

xf::net::fixed_host fixed_host_in(std::string_view spec) {
  const std::string whole(spec);
  xf::net::fixed_host host{.name = cut(spec, ':')};
  const std::string port = cut(spec, ':');
  const char* const end = port.data() + port.size();
  if (std::from_chars(port.data(), end, host.port).ptr != end || host.port == 0 || host.name.empty() || spec.empty()) {
    throw std::invalid_argument("--resolve " + whole + ": it is not HOST:PORT:ADDRESS");
  }
  host.addresses = split(spec, ',');
  for (std::string& address : host.addresses) std::erase_if(address, [](char c) { return c == '[' || c == ']'; });
  return host;
}

void add_field(setup& made, std::string_view line) {
  if (line.find(':') == std::string_view::npos) {
    if (!line.ends_with(';')) {
      // The rest may be a password or a token.
      const std::string_view start = line.substr(0, line.find_first_of(" \t="));
      throw std::invalid_argument("-H " + std::string(start) + (start.size() < line.size() ? "..." : "") +
                                  ": it has no colon, as in 'NAME: VALUE'");
    }
    return made.fields.add(cut(line, ';'), "");
  }
  const std::string name = cut(line, ':');
  (line.find_first_not_of(" \t") == std::string_view::npos ? made.left_out : made.fields).add(name, line);
}

void add_cookies(setup& made, const flags& given) {
  if (!given.cookie_jar.empty()) made.options.cookies.emplace();
  std::string fixed;
  for (const std::string& spec : given.cookies) {
    if (spec.find('=') != std::string::npos) {
      fixed.append(fixed.empty() ? "" : ";").append(spec);
    } else {
      load_cookies(made.options.cookies ? *made.options.cookies : made.options.cookies.emplace(), spec,
                   written_url(given, 0));
    }
  }
  if (!fixed.empty()) made.options.headers.add("Cookie", fixed);
}

// Those that have flags of their own. One from -H replaces them.
void add_named_fields(setup& made, const flags& given) {
  xf::http::headers& usual = made.options.headers;
  usual.add("User-Agent", given.user_agent.value_or("xfetch/" XFUTURE_VERSION));
  usual.add("Referer", given.referer.substr(0, given.referer.rfind(";auto")));
  if (sends_json(given)) usual.add("Accept", "application/json");
  if (!given.range.empty() && !made.fields.contains("range")) made.fields.add("Range", "bytes=" + given.range);
  if (made.fields.contains("authorization")) return;
  if (given.bearer) {
    made.fields.add("Authorization", "Bearer " + *given.bearer);
  } else if (given.user) {
    std::string_view password = *given.user;
    const std::string name = cut(password, ':');
    made.fields.add("Authorization", xf::http::basic_credentials(name, password));
  }
}

}  // namespace

setup::setup(const flags& given) {
  for (const std::string& spec : given.headers) {
    if (spec.starts_with('@')) {
      for_each_line(spec.substr(1), [this](std::string_view line) { add_field(*this, line); });
    } else {
      add_field(*this, spec);
    }
  }
  add_cookies(*this, given);
  add_named_fields(*this, given);
  for (const xf::http::field each : left_out) options.headers.set(each.name, "");

  format = given.write_out.starts_with('@') ? one_line_of(given.write_out.substr(1)) : given.write_out;

  xf::tls::client_options securing = given.tls;
  securing.verify = !given.insecure;
  options.tls.emplace(securing);
  xf::net::resolver_options names;
  for (const std::string& spec : given.resolve) names.hosts.push_back(fixed_host_in(spec));
  options.resolver.emplace(names);
  options.dial = dial_for(given);
  options.proxy = given.unix_socket.empty() ? given.proxy : "";
  options.no_proxy = given.no_proxy;
  options.http2 = given.http2;

  // As with curl, only --max-time ends a wait for the server.
  options.write_timeout = options.head_timeout = options.body_timeout = xf::clock::duration::max();
  if (given.max_time.count() != 0) options.timeout = given.max_time;
  if (given.connect_timeout.count() != 0) options.connect_timeout = given.connect_timeout;
  options.max_redirects = given.follow ? given.max_redirects : 0;
  options.allow_downgrade = true;
  options.decompress = given.compressed;
  if (given.max_size) options.max_decoded_body = *given.max_size;
}

}  // namespace xfetch
