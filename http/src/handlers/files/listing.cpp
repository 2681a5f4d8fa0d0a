#include "http/src/handlers/files/listing.hpp"

#include <dirent.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <tuple>
#include <vector>

#include "http/internal/access.hpp"
#include "http/src/message/date.hpp"
#include "http/src/message/escape.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_listed = 10'000;
constexpr std::size_t longest_ending = 64;  // of the page, after its rows

struct folder_entry {
  std::string name;
  bool is_file;
  std::uint64_t size;
  std::int64_t modified;
};

std::string as_html(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    switch (c) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      default: escaped += c;
    }
  }
  return escaped;
}

// A link is described only by way of the visit, which tells nothing of what is outside the root.
std::optional<folder_entry> describe(int parent, const char* name, const std::string& relative, folder_visit& visit) {
  struct stat status = {};
  if (is_hidden(name) || ::fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return std::nullopt;
  if (S_ISLNK(status.st_mode)) {
    const shared_file target = visit.open(relative + name);
    if (target == nullptr) return std::nullopt;
    return folder_entry{name, target->is_regular(), target->size(), target->modified().tv_sec};
  }
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return std::nullopt;
  return folder_entry{name, S_ISREG(status.st_mode), static_cast<std::uint64_t>(status.st_size), status.st_mtim.tv_sec};
}

// One more than are listed, if there are more.
std::vector<folder_entry> read_entries(int parent, const std::string& relative, folder_visit& visit,
                                       memory_charge& charge) {
  descriptor copy(::fcntl(parent, F_DUPFD_CLOEXEC, 0));
  const auto close = [](DIR* opened) { ::closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> reader(copy ? ::fdopendir(copy.get()) : nullptr, close);
  if (reader == nullptr) xf::error::from_errno("list a folder", errno).raise();
  copy.release();

  std::vector<folder_entry> entries;
  while (entries.size() <= most_listed) {
    if (visit.stop().requested()) xf::error::cancelled().raise();
    errno = 0;
    const dirent* const next = ::readdir(reader.get());
    if (next == nullptr && errno != 0) xf::error::from_errno("list a folder", errno).raise();
    if (next == nullptr) break;
    std::optional<folder_entry> entry = describe(parent, next->d_name, relative, visit);
    if (!entry) continue;
    charge.require(charge.size() + (2 * sizeof(folder_entry)) + entry->name.size());
    entries.push_back(std::move(*entry));
  }
  return entries;
}

std::string row_for(const folder_entry& entry) {
  const char* const ending = entry.is_file ? "" : "/";
  const date_text modified = format_date(entry.modified);
  return "<tr><td><a href=\"./" + percent_encode(entry.name) + ending + "\">" + as_html(entry.name) + ending +
         "</a><td>" + (entry.is_file ? std::to_string(entry.size) : "") + "<td>" + std::string(modified.view()) + '\n';
}

}  // namespace

response list_folder(const request& asked, const open_file& opened, const std::string& relative, folder_visit& visit) {
  // A body of unknown size, since only the page would tell its length.
  if (asked.method() == "HEAD") return html(body::from_reader([] { return resolved(piece()); }));

  const std::string title = std::string(asked.mount_path()).append(asked.path());
  memory_charge charge(access::account_of(asked));
  std::vector<folder_entry> entries = read_entries(opened.handle().get(), relative, visit, charge);
  const bool is_cut = entries.size() > most_listed;
  if (is_cut) entries.pop_back();
  std::ranges::sort(entries, {}, [](const folder_entry& entry) { return std::tie(entry.is_file, entry.name); });

  std::string page = R"(<!doctype html>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<style>
:root { color-scheme: light dark; font-family: system-ui, sans-serif }
th, td { padding: .2em 2em .2em 0; text-align: left }
tr > :nth-child(2) { text-align: right }
</style>
)";
  page += "<title>" + as_html(title) + "</title>\n<h1>" + as_html(title) + "</h1>\n";
  page += "<table>\n<tr><th>Name<th>Bytes<th>Modified\n";
  if (!relative.empty()) page += "<tr><td><a href=\"../\">../</a><td><td>\n";
  std::vector<std::string> rows;
  std::size_t size = page.size() + longest_ending;
  for (const folder_entry& entry : entries) {
    size += rows.emplace_back(row_for(entry)).size();
    charge.require(charge.size() + (2 * sizeof(std::string)) + rows.back().capacity());
  }
  charge.require(charge.size() + size);
  page.reserve(size);
  for (const std::string& row : rows) page += row;
  page += "</table>\n";
  if (is_cut) page += "<p>The folder holds more than these " + std::to_string(most_listed) + ".\n";
  return html(std::move(page));
}

}  // namespace xf::http::detail
