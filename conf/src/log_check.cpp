#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include <xfuture/core/error.hpp>

#include "conf/src/file.hpp"

namespace xf::conf::detail {
namespace {

namespace fs = std::filesystem;

int denial_of(const fs::path& path, int rights) {
  return ::faccessat(AT_FDCWD, path.c_str(), rights, AT_EACCESS) == 0 ? 0 : errno;
}

// Zero, or the error that opening it would give.
int fault_of_log(const fs::path& path) {
  std::error_code ignored;
  // To open and close a FIFO would show its reader an end.
  if (fs::is_fifo(path, ignored)) return denial_of(path, W_OK);
  const int file = ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
  if (file >= 0) return ::close(file) == 0 ? 0 : errno;
  if (errno != ENOENT) return errno;
  // A link that leads nowhere has its target created. A ring of links was refused above.
  const fs::path target = fs::read_symlink(path, ignored);
  if (!target.empty()) return fault_of_log(path.parent_path() / target);
  return denial_of(path.parent_path() / ".", W_OK | X_OK);
}

}  // namespace

void check_appendable(const std::string& path) {
  if (const int fault = fault_of_log(path); fault != 0) error::from_errno("open " + path, fault).raise();
}

}  // namespace xf::conf::detail
