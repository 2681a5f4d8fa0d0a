#include "http/src/content/draft_file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <memory>

#include "http/internal/random.hpp"

namespace xf::http::detail {
namespace {

// Some file systems know neither way to refuse an existing name, and then it fails.
bool rename_if_free(const char* from, const char* to) noexcept {
  if (::renameat2(AT_FDCWD, from, AT_FDCWD, to, RENAME_NOREPLACE) == 0) return true;
  if (errno == EEXIST || ::link(from, to) != 0) return false;
  ::unlink(from);
  return true;
}

bool is_name_of_a_draft(std::string_view name) noexcept {
  constexpr std::string_view start = ".xfuture-";
  constexpr std::size_t end_of_digits = start.size() + 32;
  return name.starts_with(start) && name.find_first_not_of("0123456789abcdef", start.size()) == end_of_digits &&
         name.substr(end_of_digits) == ".part";
}

// Reading a large folder takes long, so each is read about once a minute at most.
bool is_due_for_sweep(const std::string& folder) noexcept {
  static std::array<std::atomic<std::size_t>, 1024> last_sweeps{};
  const auto minute = std::chrono::steady_clock::now().time_since_epoch() / std::chrono::minutes(1);
  const std::size_t hash = std::hash<std::string>()(folder);
  const std::size_t stamp = hash + static_cast<std::size_t>(minute);
  return last_sweeps[hash % last_sweeps.size()].exchange(stamp, std::memory_order_relaxed) != stamp;
}

// A lock ends with its process, however that ends.
void remove_unlocked_drafts(const std::string& folder) noexcept {
  const auto close = [](DIR* opened) { ::closedir(opened); };
  const std::unique_ptr<DIR, decltype(close)> reader(::opendir(folder.c_str()), close);
  if (reader == nullptr) return;
  const int parent = ::dirfd(reader.get());
  while (const dirent* const entry = ::readdir(reader.get())) {
    if (!is_name_of_a_draft(entry->d_name)) continue;
    const xf::detail::descriptor draft(::openat(parent, entry->d_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
    if (draft && ::flock(draft.get(), LOCK_SH | LOCK_NB) == 0) ::unlinkat(parent, entry->d_name, 0);
  }
}

// Where locks do not work, no sweep gets one either.
void lock_draft(const xf::detail::descriptor& draft) noexcept {
  while (::flock(draft.get(), LOCK_EX) != 0 && errno == EINTR) {
  }
}

}  // namespace

draft_file::draft_file(std::string path, const save_options& options)
    : path_(std::move(path)),
      folder_(path_.substr(0, path_.rfind('/') + 1) + '.'),
      hidden_path_(folder_ + random_name() + ".part"),
      options_(options) {}

void draft_file::require(bool succeeded) const {
  if (const int cause = errno; !succeeded) xf::error::from_errno("save " + path_, cause).raise();
}

// Without privilege, this is the only way to link a file that has no name.
std::string draft_file::link_in_proc() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

void draft_file::open() {
  if (is_due_for_sweep(folder_)) remove_unlocked_drafts(folder_);
  file_ = xf::detail::descriptor(::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, options_.permissions));
  if (file_ && ::access(link_in_proc().c_str(), F_OK) == 0) return lock_draft(file_);
  // Another's sweep may remove the file before it is locked.
  do {
    file_ = {};
    const int opened = ::open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, options_.permissions);
    require(opened >= 0);
    file_ = xf::detail::descriptor(opened);
    has_hidden_name_ = true;
    lock_draft(file_);
  } while (::access(hidden_path_.c_str(), F_OK) != 0 && errno == ENOENT);
}

void draft_file::append(std::string_view data) const {
  while (!data.empty()) {
    const ssize_t count = ::write(file_.get(), data.data(), data.size());
    require(count >= 0 || errno == EINTR);
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

// A link cannot replace a file, so the hidden name comes in between.
void draft_file::publish() {
  if (options_.sync) require(::fsync(file_.get()) == 0);
  if (!has_hidden_name_) {
    const std::string unnamed = link_in_proc();
    require(::linkat(AT_FDCWD, unnamed.c_str(), AT_FDCWD, hidden_path_.c_str(), AT_SYMLINK_FOLLOW) == 0);
    has_hidden_name_ = true;
  }
  // Closing reports a write that has failed late, and the copy keeps the lock.
  const xf::detail::descriptor locked(::fcntl(file_.get(), F_DUPFD_CLOEXEC, 0));
  require(static_cast<bool>(locked));
  require(::close(file_.release()) == 0 || errno == EINTR);
  require(options_.replace ? std::rename(hidden_path_.c_str(), path_.c_str()) == 0
                           : rename_if_free(hidden_path_.c_str(), path_.c_str()));
  has_hidden_name_ = false;
  if (!options_.sync) return;
  // The file is whole and in place, so a folder that cannot be synced is no reason to fail.
  const xf::detail::descriptor folder(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (folder) ::fsync(folder.get());
}

void draft_file::discard() noexcept {
  file_ = {};
  if (has_hidden_name_) ::unlink(hidden_path_.c_str());
}

}  // namespace xf::http::detail
