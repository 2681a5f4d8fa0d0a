#pragma once

#include <cstdint>
#include <limits>
#include <string>

#include <xfuture/http/body.hpp>
#include <xfuture/http/progress.hpp>

namespace xf::http {

struct save_options {
  std::uint64_t max_size = std::numeric_limits<std::uint64_t>::max();  ///< past it, a 413 if the body is a request's
  bool replace = true;          ///< if false, a file that is already there fails it with `std::errc::file_exists`
  bool sync = false;            ///< whether to wait until the file and its name have reached the storage
  unsigned permissions = 0666;  ///< less the umask
  progress_callback on_progress = {};  ///< sees how much of the body has been read, on the loop that saves it
};

/// Writes a body to a new file in the folder of `path`, and gives it that name once it is whole. Resolves with its
/// size. If it fails or is cancelled, no file is left and an earlier one is untouched. It needs a loop, which it never
/// blocks, so a thread that has none calls it inside `xf::run`. A server does not cancel a handler for a half-close
/// while that awaits a save which waits for the disk.
///
/// A process that is killed leaves nothing either, except on a file system without `O_TMPFILE`, such as NFS. There the
/// draft is a hidden, locked `.xfuture-*.part` file. A later save in that folder removes those that were left: each
/// process looks on its first save there, and then once a minute.
xfuture<std::uint64_t> save(body content, std::string path, save_options options = {});

}  // namespace xf::http
