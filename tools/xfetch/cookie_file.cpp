#include "cookie_file.hpp"

#include <cstdlib>
#include <ctime>
#include <filesystem>

#include <xfuture/core/error.hpp>

#include "payload.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

void load_cookie(const xf::http::cookie_jar& jar, std::string_view line) {
  constexpr std::string_view http_only = "#HttpOnly_";
  if (line.starts_with(http_only)) line.remove_prefix(http_only.size());
  if (line.starts_with('#') || split(line, '\t').size() < 6) return;
  if (line.starts_with('.')) line.remove_prefix(1);
  const std::string domain = cut(line, '\t');
  std::string attributes = cut(line, '\t') == "TRUE" ? "; Domain=" + domain : "";
  attributes += "; Path=" + cut(line, '\t');
  if (cut(line, '\t') == "TRUE") attributes += "; Secure";
  const long long expiry = std::strtoll(cut(line, '\t').c_str(), nullptr, 10);
  if (expiry > 0) attributes += "; Max-Age=" + std::to_string(expiry - std::time(nullptr));
  const std::string name = cut(line, '\t');
  try {
    jar.store("https://" + (domain.find(':') != std::string::npos ? '[' + domain + ']' : domain),
              name + '=' + std::string(line) + attributes);
  } catch (const xf::exception&) {
    return;  // its domain is not a host
  }
}

}  // namespace

void load_cookies(const xf::http::cookie_jar& jar, const std::string& path) {
  if (path != "-" && !std::filesystem::exists(path)) return;
  for (const std::string& line : lines_of(contents_of(path))) load_cookie(jar, line);
}

}  // namespace xfetch
