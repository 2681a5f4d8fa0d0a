#include "output.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <utility>

#include "exit_code.hpp"

namespace xfetch {

output::output(std::string path) : path_(std::move(path)), descriptor_(path_ == "-" ? STDOUT_FILENO : -1) {}

output::~output() {
  if (path_ != "-" && descriptor_ >= 0) ::close(descriptor_);
}

void output::write(std::string_view data) {
  if (descriptor_ < 0) descriptor_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
  if (descriptor_ < 0) refuse();
  while (!data.empty()) {
    const ssize_t count = ::write(descriptor_, data.data(), data.size());
    if (count < 0 && errno != EINTR) refuse();
    if (count > 0) data.remove_prefix(static_cast<std::size_t>(count));
  }
}

void output::finish() {
  write({});
  if (path_ != "-" && ::close(std::exchange(descriptor_, -1)) != 0) refuse();
}

bool output::is_file() const {
  struct stat facts{};
  return path_ != "-" || (::fstat(descriptor_, &facts) == 0 && S_ISREG(facts.st_mode));
}

void output::refuse() const {
  const int number = errno;
  const xf::error cause = xf::error::from_errno("write to " + (path_ == "-" ? "standard output" : path_), number);
  throw failure(exit_code::cannot_write, std::string(cause.message()));
}

}  // namespace xfetch
