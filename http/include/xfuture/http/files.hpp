#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/http/handler.hpp>

// These answer conditional and range requests, and never make a loop wait for a disk. Cancelling a reply does not stop
// it, so a client that has finished sending still gets its file. A file that shrinks while it is sent breaks the
// response off, and one that the process may not read is a 403.
//
// The strong `ETag` of a file of up to 64 MiB is from its SHA-256, which the blocking pool computes at the first
// request, and once more if that was within 2 s of a change. The process keeps 65,536 of them. The tag of a larger file
// is from its inode, size and ctime, and so differs between machines.
//
// `Last-Modified` is the file's own time, or its ctime if that time is a build's placeholder before 3 January 1980. A
// new version whose time is no later than the last one's is dated from its first request. Only the `ETag` tells such
// versions apart across a restart, and it decides when a client sends both.
//
// Conditions give a 304 or a 412. Ranges give a 206, as `multipart/byteranges` for several, or a 416 if all start past
// the end. The whole file is sent if `If-Range` names another version, or if `Range` is malformed, has more than 64
// ranges or adds up to more than the file.
//
// A loop does only what the kernel can do from its caches, and leaves the rest to the blocking pool. The pool opens all
// files before Linux 5.12 and where `openat2` is forbidden, and reads them where `RWF_NOWAIT` is refused. It does both
// on any file system but ext4, XFS, Btrfs, F2FS, ZFS, SquashFS, overlayfs and tmpfs. Only `sendfile`, which plain
// HTTP/1 uses past 32 KiB, can still meet the disk: if a page is evicted just before, or if the kernel has no
// `cachestat` and a small gap in the cache goes unseen.
namespace xf::http {

struct files_options {
  std::vector<std::string> index = {"index.html"};  ///< the first of these that a folder has is its page
  /// Whether a folder with no such page is listed. Otherwise it is a 404.
  /// The page is made on the blocking pool, one at a time for each connection, and not for a HEAD.
  bool listing = false;
  /// Whether NAME.br, NAME.zst or NAME.gz may stand in for NAME, as `Accept-Encoding` prefers. NAME must exist, and a
  /// sibling that is older than it is ignored.
  bool precompressed = false;
  /// A single-page app's page, under the root. It is sent with `no-cache` for a missing path that has no known
  /// extension: for "/users/7", but not for "/app.js".
  std::string fallback = {};
  std::string cache_control = {};  ///< the `Cache-Control` of each file
  /// Types by extension, such as {".gpx", "text/xml"}, which win over the built-in ones.
  std::vector<std::pair<std::string, std::string>> media_types = {};
};

/// Answers GET and HEAD with the file at the request's `path()` under `root`, on any number of threads. It serves
/// nothing outside the root, and no name that starts with a dot but `.well-known`. This call blocks while it checks the
/// root, and throws an error that names a missing folder or a bad option.
///
/// The root is looked up for each request, so a deployment may replace it, or switch a link to it. A symbolic link is
/// followed if it ends inside the root. A pipe, a socket or a device is a 404. A folder's path without its last slash
/// gets a 301. Several slashes count as one, and an encoded slash never leads to a file. An ambiguous path is a 400, as
/// for `proxy`. Equal requests that come in one turn of a loop share one look at the file, which begins after them all.
handler files(std::string_view root, const files_options& options = {});

struct file_options {
  std::string content_type = {};   ///< by default, that of the extension
  std::string download_name = {};  ///< has a browser save the file under this name
  std::string cache_control = {};
  bool precompressed = false;  ///< as for `files`
};

/// Answers every request with one file, as it is then. This call blocks, and throws if there is no such file now.
handler file(std::string_view path, const file_options& options = {});
/// Answers one request, which it does not borrow, and with a 404 if there is no such file. It opens any `path` that it
/// is given, so do not make one of a client's text.
xfuture<response> file(const request& asked, std::string_view path, const file_options& options = {});

/// The media type for a file name's extension, in any letter case, or "application/octet-stream". Text is UTF-8.
/// The view is of static memory.
std::string_view media_type_of(std::string_view name) noexcept;

}  // namespace xf::http
