#include "http/src/content/draft_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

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
  file_ = xf::detail::descriptor(::open(folder_.c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, options_.permissions));
  if (file_ && ::access(link_in_proc().c_str(), F_OK) == 0) return;
  file_ = {};
  const int opened = ::open(hidden_path_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, options_.permissions);
  require(opened >= 0);
  file_ = xf::detail::descriptor(opened);
  has_hidden_name_ = true;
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
