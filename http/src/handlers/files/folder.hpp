#pragma once

#include <string>
#include <string_view>

#include "http/src/handlers/files/file_body.hpp"

namespace xf::http::detail {

/// Where the symbolic links in a folder may lead.
enum class link_reach : bool { beneath, anywhere };

/// A folder that is found by its path for each request, so that a deployment may replace it.
struct folder {
  /// Blocks, and throws an error that names the path if it is no folder.
  static folder checked(std::string_view path, link_reach links);

  std::string path;
  link_reach links = link_reach::beneath;
  storage kept_on = storage::distant;
  bool is_reached_directly = false;  // at first, its path passed no link and no mount point
};

/// Whether a file or a folder of that name is kept from clients.
inline bool is_hidden(std::string_view name) noexcept { return name.starts_with('.') && name != ".well-known"; }

/// One request's look into a folder.
class folder_visit {
 public:
  folder_visit(const folder& root, disk_wait wait, token stop = {}) noexcept
      : root_(root),
        stop_(std::move(stop)),
        wait_(wait),
        needs_wait_(wait == disk_wait::refused && root.kept_on == storage::distant) {}

  /// A regular file or a folder, or null. `relative` has no "..", no NUL and no slash at its start.
  /// Throws if the system fails, as when it has no descriptor left.
  shared_file open(const std::string& relative);

  const folder& root() const noexcept { return root_; }
  disk_wait wait() const noexcept { return wait_; }
  /// Requested once nobody waits for the answer.
  const token& stop() const noexcept { return stop_; }
  /// For a step that cannot go without waiting. Returns whether it may.
  bool ask_to_wait() noexcept {
    if (wait_ == disk_wait::refused) needs_wait_ = true;
    return !needs_wait_;
  }
  /// Whether it was refused a wait. What it found then counts for nothing, and it must be made again.
  bool needs_wait() const noexcept { return needs_wait_; }
  /// A listing is heavy work, so only a visit that has stood in its peer's line may make one.
  void allow_listing() noexcept { may_list_ = true; }
  /// Returns whether it may make a listing.
  bool ask_to_list() noexcept {
    needs_listing_ = !may_list_;
    return may_list_;
  }
  /// Whether it was refused a listing. It must then be made again too.
  bool needs_listing() const noexcept { return needs_listing_; }
  /// Whether the system has refused access to anything.
  bool was_denied() const noexcept { return was_denied_; }

 private:
  descriptor open_cached(const std::string& relative);
  descriptor open_waiting(const std::string& relative);
  descriptor missing(int cause);

  const folder& root_;
  token stop_;
  descriptor opened_root_;
  disk_wait wait_;
  bool needs_wait_;
  bool may_list_ = false;
  bool needs_listing_ = false;
  bool was_denied_ = false;
};

}  // namespace xf::http::detail
