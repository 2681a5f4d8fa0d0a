#include "http/src/process/pid_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>

#include <xfuture/core/error.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::http::detail {

pid_file::pid_file(const std::string& path)
    : path_(std::filesystem::absolute(path).string()), content_(std::to_string(::getpid()) + '\n') {
  write();
}

pid_file::~pid_file() {
  const xf::detail::descriptor file(::open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  std::array<char, 32> found{};
  if (file && ::read(file.get(), found.data(), found.size() - 1) > 0 && found.data() == content_) {
    ::unlink(path_.c_str());
  }
}

void pid_file::write() const {
  const std::string operation = "write the pid_file " + path_;
  if (struct stat status{}; ::stat(path_.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) {
    throw exception(error_kind::argument, operation, "it is not a regular file");
  }
  const std::string draft = path_ + '.' + std::to_string(::getpid());
  ::unlink(draft.c_str());
  const xf::detail::descriptor file(::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644));
  if (!file || ::write(file.get(), content_.data(), content_.size()) < 0 ||
      std::rename(draft.c_str(), path_.c_str()) != 0) {
    const int fault = errno;
    ::unlink(draft.c_str());
    xf::error::from_errno(operation, fault).raise();
  }
}

bool pid_file::is_at(const std::string& path) const {
  return std::filesystem::absolute(path).lexically_normal() == std::filesystem::path(path_).lexically_normal();
}

}  // namespace xf::http::detail
