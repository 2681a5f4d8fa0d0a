#pragma once

#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

namespace xf::http::detail {

/// Lines on their way to a file, which the blocking pool writes, so that a slow reader or disk holds up no loop.
/// For any thread.
class log_output : public std::enable_shared_from_this<log_output> {
 public:
  /// Appends to `path`, or with none to standard output. Throws an error that names a file it cannot open.
  explicit log_output(const std::string& path);
  ~log_output();

  log_output(const log_output&) = delete;
  log_output& operator=(const log_output&) = delete;

  void add(std::string_view line);

 private:
  void write_all() noexcept;

  std::FILE* file_;
  bool is_failing_ = false;  // only for whoever writes
  std::mutex mutex_;
  std::string waiting_;
  bool has_dropped_ = false;
  bool has_writer_ = false;
};

}  // namespace xf::http::detail
