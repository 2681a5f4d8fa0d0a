#include "input.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>

#include "exit_code.hpp"

namespace xfetch {
namespace {

constexpr std::size_t largest_held_input = std::size_t{1} << 30;

std::string read_to_end(std::FILE* source, const std::string& name) {
  std::string all;
  std::array<char, 65536> piece{};
  while (const std::size_t count = source != nullptr ? std::fread(piece.data(), 1, piece.size(), source) : 0) {
    all.append(piece.data(), count);
    if (all.size() > largest_held_input)
      throw failure(exit_code::cannot_read, "read " + name + ": it is larger than 1 GiB");
  }
  if (source != nullptr && std::ferror(source) == 0) return all;
  const int number = errno;
  throw failure(exit_code::cannot_read, std::string(xf::error::from_errno("read " + name, number).message()));
}

std::string_view trimmed(std::string_view line) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  return line.substr(0, line.find_last_not_of(" \t") + 1);
}

}  // namespace

std::string contents_of(const std::string& path) {
  if (path == "-") {
    static const std::string input = read_to_end(stdin, "standard input");
    return input;
  }
  const auto close = [](std::FILE* opened) { static_cast<void>(std::fclose(opened)); };
  const std::unique_ptr<std::FILE, decltype(close)> source(std::fopen(path.c_str(), "rbe"), close);
  return read_to_end(source.get(), path);
}

std::string text_of(const std::string& path) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  std::string text = contents_of(path);
  if (text.find('\0') != std::string::npos) {
    throw failure(exit_code::cannot_read, "read " + path + ": it holds a NUL; if it is UTF-16, save it as UTF-8");
  }
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

void for_each_line(const std::string& path, const std::function<void(std::string_view)>& take) {
  const std::string text = text_of(path);
  std::string_view rest = text;
  for (std::size_t number = 1; !rest.empty(); ++number) {
    const std::string_view line = rest.substr(0, rest.find_first_of("\r\n"));
    rest.remove_prefix(line.size());
    rest.remove_prefix(std::min<std::size_t>(rest.starts_with("\r\n") ? 2 : 1, rest.size()));
    try {
      if (!trimmed(line).empty()) take(trimmed(line));
    } catch (const std::exception& refusal) {
      throw failure(exit_code::usage, path + ", line " + std::to_string(number) + ": " + refusal.what());
    }
  }
}

}  // namespace xfetch
