#pragma once

#include <string>
#include <string_view>

#include <xfuture/http/save.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::http::detail {

/// A file that gets its name only when it is whole. Until then it has none, so that even a process that is killed
/// leaves nothing behind, or a hidden one where the system cannot do that. A draft is locked while it is open, so a
/// later one can tell those that were left, and removes them. Its methods block, and their errors name `path`.
class draft_file {
 public:
  draft_file(std::string path, const save_options& options);

  void open();
  void append(std::string_view data) const;
  void publish();
  /// Leaves nothing, after any failure.
  void discard() noexcept;

 private:
  std::string link_in_proc() const;
  void require(bool succeeded) const;

  const std::string path_;
  const std::string folder_;
  const std::string hidden_path_;
  const save_options options_;
  xf::detail::descriptor file_;
  bool has_hidden_name_ = false;
};

}  // namespace xf::http::detail
