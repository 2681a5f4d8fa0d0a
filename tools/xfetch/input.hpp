#pragma once

#include <functional>
#include <string>
#include <string_view>

#include <xfuture/http/body.hpp>

namespace xfetch {

/// All of a file, a pipe, or with "-" standard input. The last two are read only once, and then remembered.
std::string contents_of(const std::string& path);
/// The same without a byte-order mark. It refuses what is not text.
std::string text_of(const std::string& path);
/// The same without its line breaks.
std::string one_line_of(const std::string& path);
/// A pipe or standard input as it comes, for this thread's loop.
xf::http::body stream_of(const std::string& path);
/// Gives each line that is not blank, without the space around it. What `take` throws gets the file's name and the
/// line.
void for_each_line(const std::string& path, const std::function<void(std::string_view)>& take);

}  // namespace xfetch
