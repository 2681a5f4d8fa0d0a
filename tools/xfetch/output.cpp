#include "output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <utility>

#include "exit_code.hpp"
#include "printable.hpp"

namespace xfetch {
namespace {

bool is_regular(int descriptor) {
  struct stat facts{};
  return ::fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
}

}  // namespace

output::output(std::string path, opening how, bool makes_folders)
    : path_(std::move(path)),
      descriptor_(path_ == "-" ? STDOUT_FILENO : -1),
      is_standard_(path_ == "-"),
      how_(how),
      makes_folders_(makes_folders) {}

output::output(int descriptor) : descriptor_(descriptor), is_standard_(true) {}

output::~output() {
  if (!is_standard_ && descriptor_ >= 0) ::close(descriptor_);
}

void output::open() {
  if (descriptor_ >= 0) return;
  std::error_code shows_on_opening;
  if (makes_folders_) std::filesystem::create_directories(std::filesystem::path(path_).parent_path(), shows_on_opening);
  const int mode = how_ == opening::replace ? O_TRUNC : how_ == opening::append ? O_APPEND : O_EXCL;
  descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | mode, 0666);
  if (descriptor_ < 0) refuse();
  can_start_again_ = is_regular(descriptor_) || path_ == "/dev/null";
}

void output::write(std::string_view data) {
  open();
  while (!data.empty()) {
    const ssize_t count = ::write(descriptor_, data.data(), data.size());
    if (count < 0 && errno != EINTR) refuse();
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

void output::write_text(std::string_view text) {
  open();
  ::isatty(descriptor_) != 0 ? write(printable(text)) : write(text);
}

void output::finish() {
  open();
  if (!is_standard_ && ::close(std::exchange(descriptor_, -1)) != 0) refuse();
}

bool output::is_file() const { return !is_standard_ || is_regular(descriptor_); }

void output::refuse() const {
  const int number = errno;
  const std::string name = !is_standard_ ? path_ : descriptor_ == STDOUT_FILENO ? "standard output" : "standard error";
  throw failure(exit_code::cannot_write, std::string(xf::error::from_errno("write to " + name, number).message()));
}

}  // namespace xfetch
