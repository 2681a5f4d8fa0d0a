#include "cookie_file.hpp"

#include <filesystem>

#include <xfuture/http/save.hpp>

#include "exit_code.hpp"
#include "input.hpp"
#include "output.hpp"
#include "text.hpp"

namespace xfetch {

void load_cookies(const xf::http::cookie_jar& jar, const std::string& path, const std::string& url) {
  constexpr std::string_view field = "set-cookie:";
  if (path != "-" && !std::filesystem::exists(path)) return;
  const std::string text = text_of(path);
  const std::string start = lower_case(trimmed(text, " \t\r\n").substr(0, field.size()));
  if (start.starts_with("http/") || start == field) {
    return for_each_line(path, [&](std::string_view line) {
      if (lower_case(line.substr(0, field.size())) == field) jar.store(url, line.substr(field.size()));
    });
  }
  try {
    jar.load(text);
  } catch (const xf::exception& refusal) {
    throw failure(exit_code::usage, path + ", " + refusal.what());
  }
}

void save_cookies(const xf::http::cookie_jar& jar, const std::string& path) {
  std::error_code unknown;
  const std::filesystem::file_status found = std::filesystem::symlink_status(path, unknown);
  if (path == "-" || (exists(found) && !is_regular_file(found))) {
    output sink(path);
    sink.write_text(jar.to_text());
    return sink.finish();
  }
  const xf::result<std::uint64_t> saved = xf::http::save(jar.to_text(), path, {.permissions = 0600}).result();
  if (!saved) throw failure(exit_code::cannot_write, std::string(saved.error().message()));
}

}  // namespace xfetch
