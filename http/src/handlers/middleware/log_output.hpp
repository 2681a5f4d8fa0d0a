#pragma once

#include <memory>
#include <string>

#include "core/internal/log_writer.hpp"

namespace xf::http::detail {

/// Where an access log goes. All logs of one path share it, so however often a server is reloaded, that path has one
/// queue and one thread. For any thread.
class log_output {
 public:
  /// Opens `path` anew, to append to, or with none takes standard output. Throws an error that names a file it cannot
  /// open.
  static std::shared_ptr<log_output> open(const std::string& path);

  explicit log_output(std::shared_ptr<xf::detail::log_writer> writer) noexcept : writer_(std::move(writer)) {}
  log_output(const log_output&) = delete;
  log_output& operator=(const log_output&) = delete;
  ~log_output() { writer_->close(); }

  xf::detail::log_writer& writer() const noexcept { return *writer_; }

 private:
  std::shared_ptr<xf::detail::log_writer> writer_;
};

}  // namespace xf::http::detail
