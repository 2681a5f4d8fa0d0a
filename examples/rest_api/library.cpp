#include "library.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include <xfuture/api/json.hpp>
#include <xfuture/core.hpp>
#include <xfuture/core/reflect.hpp>
#include <xfuture/http/error.hpp>

namespace notes {
namespace {

constexpr std::size_t most_notes = 1000;

}  // namespace

library::library(const xf::metric_registry& metrics)
    : changed_(metrics.counter("notes_changes_total", "Changes to notes", {"kind"})),
      folder_(std::filesystem::temp_directory_path() / "notes-XXXXXX") {
  if (::mkdtemp(folder_.data()) == nullptr) xf::error::from_errno("make " + folder_, errno).raise();
}

library::~library() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::vector<note> library::list(const std::string& owner, int min_stars) {
  const std::lock_guard guard(mutex_);
  std::vector<note> found;
  for (const auto& [id, each] : notebooks_[owner].notes) {
    if (each.content.stars >= min_stars) found.push_back(each);
  }
  return found;
}

note library::find(const std::string& owner, std::int64_t id) {
  const std::lock_guard guard(mutex_);
  return at(owner, id);
}

note library::add(const std::string& owner, draft content) {
  const std::lock_guard guard(mutex_);
  notebook& book = notebooks_[owner];
  if (book.notes.size() == most_notes) throw xf::http::error(409, "the notebook is full");
  const std::int64_t id = ++book.last_id;
  book.notes[id] = {id, std::move(content)};
  announce(owner, {change::action::created, id});
  return book.notes[id];
}

note library::replace(const std::string& owner, std::int64_t id, draft content) {
  const std::lock_guard guard(mutex_);
  note& changed = at(owner, id);
  changed.content = std::move(content);
  announce(owner, {change::action::updated, id});
  return changed;
}

note library::attach(const std::string& owner, std::int64_t id, const std::vector<attachment>& files) {
  const std::lock_guard guard(mutex_);
  note& changed = at(owner, id);
  if (changed.attachments.size() + files.size() > most_attachments) {
    throw xf::http::error(409, "the note has too many attachments");
  }
  changed.attachments.insert(changed.attachments.end(), files.begin(), files.end());
  announce(owner, {change::action::updated, id});
  return changed;
}

xf::xfuture<void> library::remove(const std::string& owner, std::int64_t id) {
  const std::lock_guard guard(mutex_);
  const std::vector<attachment> files = std::move(at(owner, id).attachments);
  notebooks_[owner].notes.erase(id);
  announce(owner, {change::action::deleted, id});
  return erase_files(files);
}

xf::xfuture<void> library::remove_expired() {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  const std::lock_guard guard(mutex_);
  std::vector<attachment> files;
  for (auto& [owner, book] : notebooks_) {
    for (auto each = book.notes.begin(); each != book.notes.end();) {
      const note& checked = (each++)->second;
      if (!checked.content.expires || *checked.content.expires > now) continue;
      const std::int64_t id = checked.id;
      files.insert(files.end(), checked.attachments.begin(), checked.attachments.end());
      book.notes.erase(id);
      announce(owner, {change::action::deleted, id});
    }
  }
  return erase_files(files);
}

// No note names them any more, so a cancellation must not leave them behind.
xf::xfuture<void> library::erase_files(const std::vector<attachment>& files) const {
  if (files.empty()) return xf::resolved();
  std::vector<std::string> paths;
  paths.reserve(files.size());
  for (const attachment& file : files) paths.push_back(path_of(file));
  return xf::shield(xf::blocking([gone = std::move(paths)] {
    for (const std::string& path : gone) std::remove(path.c_str());
  }));
}

note& library::at(const std::string& owner, std::int64_t id) {
  std::map<std::int64_t, note>& notes = notebooks_[owner].notes;
  if (!notes.contains(id)) throw xf::http::error(404, "there is no note " + std::to_string(id));
  return notes.at(id);
}

void library::announce(const std::string& owner, const change& news) const {
  changed_.with(xf::reflect::name_of(news.kind)).add();
  changes_.publish(owner, xf::websocket::message::text(xf::api::to_json(news)));
}

}  // namespace notes
