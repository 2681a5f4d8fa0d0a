#include "input.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <map>
#include <memory>

#include <xfuture/core.hpp>
#include <xfuture/core/readiness.hpp>

#include "exit_code.hpp"
#include "text.hpp"

namespace xfetch {
namespace {

constexpr std::size_t largest_held_input = std::size_t{1} << 30;
constexpr std::size_t size_of_a_read = 65536;

[[noreturn]] void refuse_input(const std::string& name) {
  const int number = errno;
  throw failure(exit_code::cannot_read, std::string(xf::error::from_errno("read " + name, number).message()));
}

std::string read_to_end(std::FILE* source, const std::string& name) {
  std::string all;
  std::array<char, size_of_a_read> piece{};
  while (const std::size_t count = std::fread(piece.data(), 1, piece.size(), source)) {
    all.append(piece.data(), count);
    if (all.size() > largest_held_input)
      throw failure(exit_code::cannot_read, "read " + name + ": it is larger than 1 GiB");
  }
  if (std::ferror(source) != 0) refuse_input(name);
  return all;
}

std::shared_ptr<std::FILE> open_input(const std::string& path) {
  if (path == "-") return {stdin, [](std::FILE* /*borrowed*/) {}};
  std::FILE* const opened = std::fopen(path.c_str(), "rbe");
  if (opened == nullptr) refuse_input(path);
  return {opened, [](std::FILE* owned) { static_cast<void>(std::fclose(owned)); }};
}

// It never waits in `read`, where neither a deadline nor an early answer could end the wait.
xf::xfuture<std::optional<xf::bytes>> next_input(std::shared_ptr<std::FILE> source) {
  pollfd wanted{::fileno(source.get()), POLLIN, 0};
  while (::poll(&wanted, 1, 0) <= 0) co_await xf::wait_for_descriptor(wanted.fd, xf::io_events::readable);
  std::string piece(size_of_a_read, '\0');
  const ssize_t count = ::read(wanted.fd, piece.data(), piece.size());
  if (const int number = errno; count < 0) xf::error::from_errno("read the upload", number).raise();
  if (count == 0) co_return std::nullopt;
  piece.resize(static_cast<std::size_t>(count));
  co_return xf::bytes(std::move(piece));
}

}  // namespace

std::string contents_of(const std::string& path) {
  static std::map<std::string, std::string> remembered;
  std::error_code shows_on_opening;
  if (path != "-" && std::filesystem::is_regular_file(path, shows_on_opening))
    return read_to_end(open_input(path).get(), path);
  if (!remembered.contains(path)) {
    remembered.emplace(path, read_to_end(open_input(path).get(), path == "-" ? "standard input" : path));
  }
  return remembered.at(path);
}

xf::http::body stream_of(const std::string& path) {
  return xf::http::body::from_reader([source = open_input(path)] { return next_input(source); });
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

std::string one_line_of(const std::string& path) {
  std::string text = text_of(path);
  std::erase_if(text, [](char c) { return c == '\r' || c == '\n'; });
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
