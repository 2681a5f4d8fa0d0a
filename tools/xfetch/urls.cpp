#include "urls.hpp"

#include <filesystem>

#include "payload.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

// A URL that ends in a folder gets the name of the file.
void add_file_name(std::string& url, const std::string& path) {
  const std::size_t end = std::min(url.find('?'), url.size());
  const bool has_path = url.find('/', url.find("://") + 3) < end;
  if (has_path && url[end - 1] != '/') return;
  url.insert(end, (has_path ? "" : "/") + percent_encoded(std::filesystem::path(path).filename().string(), "%20"));
}

}  // namespace

std::string written_url(const flags& given, std::size_t index) {
  std::string_view text = trimmed(given.urls[index], " \t\r\n");
  const std::size_t mark = text.find("://");
  std::string url = mark != std::string_view::npos && mark < text.find_first_of("/?#") ? "" : "http://";
  for (; !text.empty(); text.remove_prefix(1)) {
    const bool hides = text.front() == '\\' && text.substr(1, 1).find_first_of("[]{}") == 0;
    if (!hides || given.globoff) url += text.front();
  }
  return url;
}

std::string whole_url(const flags& given, std::size_t index) {
  std::string url = written_url(given, index);
  url.resize(std::min(url.find('#'), url.size()));
  if (const std::string* upload = upload_for(given, index); upload != nullptr && !is_standard_input(*upload)) {
    add_file_name(url, *upload);
  }
  if (const std::string query = query_of(given); !query.empty()) {
    if (url.find('?') == std::string::npos) url += '?';
    url.append(url.ends_with('?') || url.ends_with('&') ? "" : "&").append(query);
  }
  return url;
}

std::string_view target_of(std::string_view url) { return url.substr(url.find('/', url.find("://") + 3)); }

bool is_allowed(const schemes& allowed, std::string_view url) {
  return url.starts_with("https:") ? allowed.https : allowed.http;
}

}  // namespace xfetch
