#include "conf/src/file.hpp"

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include <xfuture/http/files.hpp>

#include "conf/src/parse.hpp"
#include "conf/src/wording.hpp"

namespace xf::conf::detail {
namespace {

[[noreturn]] void refuse_unreadable(const std::string& path) {
  const error cause = error::from_errno("", errno);
  refuse(path, "", cause.message(), cause.kind());
}

}  // namespace

std::string read_file(const std::string& path, std::size_t most_mebibytes) {
  const auto close = [](std::FILE* opened) { std::fclose(opened); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rbe"), close);
  if (file == nullptr) refuse_unreadable(path);

  std::string content;
  std::array<char, 16384> piece;
  do {
    const std::size_t count = std::fread(piece.data(), 1, piece.size(), file.get());
    if (std::ferror(file.get()) != 0) refuse_unreadable(path);
    if (content.size() + count > most_mebibytes * 1024 * 1024) {
      refuse(path, "", "the file is larger than " + std::to_string(most_mebibytes) + " MiB", error_kind::range);
    }
    content.append(piece.data(), count);
  } while (std::feof(file.get()) == 0);
  return content;
}

std::string_view type_of_file(std::string_view path, std::string_view content) {
  const std::string_view type = http::media_type_of(path);
  const std::size_t charset = type.find(';');
  return charset == std::string_view::npos || is_utf8(content) ? type : type.substr(0, charset);
}

}  // namespace xf::conf::detail
