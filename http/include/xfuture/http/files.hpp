#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <xfuture/http/handler.hpp>

// These answer conditional and range requests, and never make a loop wait for a disk. Cancelling a reply does not stop
// it, so a client that has finished sending still gets its file.
namespace xf::http {

struct files_options {
  std::vector<std::string> index = {"index.html"};  ///< the first of these that a folder has is its page
  bool listing = false;                             ///< whether a folder with no such page is listed
  bool precompressed = false;                       ///< whether NAME.br, NAME.zst or NAME.gz may stand in for NAME
  std::string fallback = {};  ///< a page under the root, for missing paths that have no known extension
  std::string cache_control = {};
  std::vector<std::pair<std::string, std::string>> media_types = {};  ///< more of them, such as {".gpx", "text/xml"}
};

/// Answers GET and HEAD with the file at the request's `path()` under `root`, on any number of threads. It serves
/// nothing outside the root, and no name that starts with a dot but `.well-known`. This call blocks while it checks the
/// root, and throws an error that names a missing folder or a bad option.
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

/// The media type for a file name's extension, in any letter case, or "application/octet-stream". The text is static.
std::string_view media_type_of(std::string_view name) noexcept;

}  // namespace xf::http
