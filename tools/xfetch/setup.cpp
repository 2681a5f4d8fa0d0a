#include "setup.hpp"

#include <charconv>
#include <stdexcept>

#include "cookie_file.hpp"
#include "input.hpp"
#include "text.hpp"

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

void add_cookies(setup& made, const std::vector<std::string>& specs) {
  std::string fixed;
  for (const std::string& spec : specs) {
    if (spec.find('=') != std::string::npos) {
      fixed.append(fixed.empty() ? "" : ";").append(spec);
    } else {
      load_cookies(made.options.cookies ? *made.options.cookies : made.options.cookies.emplace(), spec);
    }
  }
  if (!fixed.empty()) made.options.headers.add("Cookie", fixed);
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
  add_cookies(*this, given.cookies);
  options.headers.add("User-Agent", "xfetch/" XFUTURE_VERSION);
  if (given.user) {
    std::string_view password = *given.user;
    const std::string name = cut(password, ':');
    if (!fields.contains("authorization")) fields.add("Authorization", xf::http::basic_credentials(name, password));
  }
  for (const xf::http::field each : left_out) options.headers.set(each.name, "");

  options.tls.emplace(xf::tls::client_options{.ca_file = given.ca_file,
                                              .cert_file = given.cert_file,
                                              .key_file = given.key_file,
                                              .verify = !given.insecure,
                                              .key_password = given.key_password});
  xf::net::resolver_options names;
  for (const std::string& spec : given.resolve) names.hosts.push_back(fixed_host_in(spec));
  options.resolver.emplace(names);
  options.proxy = given.proxy;
  options.no_proxy = given.no_proxy;
  options.http2 = given.http2;

  // As with curl, only --max-time ends a wait for the server.
  options.write_timeout = options.head_timeout = options.body_timeout = xf::clock::duration::max();
  if (given.max_time > 0)
    options.timeout = std::chrono::ceil<xf::clock::duration>(std::chrono::duration<double>(given.max_time));
  options.max_redirects = given.follow ? given.max_redirects : 0;
  options.allow_downgrade = true;
  options.decompress = given.compressed;
  if (given.max_size) options.max_decoded_body = *given.max_size;
}

}  // namespace xfetch
