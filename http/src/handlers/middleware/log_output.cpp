#include "log_output.hpp"

#include <fcntl.h>

#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>

#include <xfuture/core/log.hpp>
#include <xfuture/http/middleware.hpp>

namespace xf::http {
namespace detail {
namespace {

using xf::detail::descriptor;
using xf::detail::log_kind;
using xf::detail::log_writer;

/// By absolute path, and standard output under none.
struct open_outputs {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<log_output>> by_path;
};

open_outputs& log_outputs() {
  static open_outputs all;
  return all;
}

descriptor open_log_file(const std::string& path) {
  constexpr int flags = O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
  descriptor file(::open(path.c_str(), flags | O_WRONLY | O_CREAT, 0666));
  // A FIFO that has no reader yet can only be opened, without waiting for one, by being one.
  if (!file && errno == ENXIO) file = descriptor(::open(path.c_str(), flags | O_RDWR));
  if (!file) xf::error::from_errno("open " + path, errno).raise();
  return file;
}

// The lines from before a rotation belong in the old file.
void reopen_log_file(log_writer& writer, const std::string& path) {
  writer.flush_briefly();
  writer.redirect(open_log_file(path));
}

std::shared_ptr<log_writer> make_access_writer(const std::string& path) {
  if (path.empty()) return std::make_shared<log_writer>("the access log", log_kind::access, STDOUT_FILENO);
  return std::make_shared<log_writer>("the access log " + path, log_kind::access, open_log_file(path));
}

}  // namespace

std::shared_ptr<log_output> log_output::open(const std::string& path) {
  const std::string key = path.empty() ? path : std::filesystem::absolute(path).string();
  open_outputs& all = log_outputs();
  const std::lock_guard guard(all.mutex);
  std::erase_if(all.by_path, [](const auto& each) { return each.second.expired(); });
  std::shared_ptr<log_output> output = all.by_path[key].lock();
  if (output == nullptr) {
    all.by_path[key] = output = std::make_shared<log_output>(make_access_writer(path));
  } else if (!path.empty()) {
    reopen_log_file(output->writer(), path);
  }
  return output;
}

}  // namespace detail

void reopen_access_logs() {
  detail::open_outputs& all = detail::log_outputs();
  const std::lock_guard guard(all.mutex);
  for (const auto& [path, each] : all.by_path) {
    const std::shared_ptr<detail::log_output> output = each.lock();
    if (output == nullptr || path.empty()) continue;
    try {
      detail::reopen_log_file(output->writer(), path);
    } catch (const exception& failure) {
      log(log_level::error, "an access log goes on in its old file", failure.what());
    }
  }
}

}  // namespace xf::http
