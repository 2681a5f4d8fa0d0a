#include "core/src/log/log_destination.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>

namespace xf::detail {
namespace {

constexpr std::size_t largest_piece_of_file = std::size_t{64} * 1024;

// As many whole lines as fit, and at least one, so that another writer of the same destination cannot split a line.
std::string_view first_lines(std::string_view lines, std::size_t most) noexcept {
  const std::size_t last_end = lines.rfind('\n', most - 1);
  return lines.substr(0, (last_end != std::string_view::npos ? last_end : lines.find('\n')) + 1);
}

}  // namespace

bool log_destination::is_ready(std::chrono::milliseconds patience) const noexcept {
  pollfd asked{.fd = number_, .events = POLLOUT, .revents = 0};
  return ::poll(&asked, 1, static_cast<int>(patience.count())) > 0;
}

log_destination::outcome log_destination::write_some(std::string_view lines, bool starts_a_line,
                                                     std::chrono::milliseconds patience) noexcept {
  if (starts_a_line && is_within_line_) {
    if (const outcome ended = write_piece("\n", patience); ended.written == 0) return ended;
  }
  return write_piece(lines, patience);
}

log_destination::outcome log_destination::write_piece(std::string_view lines,
                                                      std::chrono::milliseconds patience) noexcept {
  struct stat status{};
  if (::fstat(number_, &status) != 0) return {.error_number = errno};
  const bool is_file = S_ISREG(status.st_mode);
  const bool is_socket = S_ISSOCK(status.st_mode);
  const std::string_view piece = first_lines(lines, is_file ? largest_piece_of_file : PIPE_BUF);

  // A socket says that it is ready only once it is mostly empty, which would make a slow reader look like none.
  if (!is_file && !is_ready(patience) && !is_socket) return {};
  const ssize_t count = is_socket ? ::send(number_, piece.data(), piece.size(), MSG_DONTWAIT | MSG_NOSIGNAL)
                                  : ::write(number_, piece.data(), piece.size());
  if (count < 0) return {.error_number = errno == EAGAIN || errno == EINTR ? 0 : errno};
  const auto written = static_cast<std::size_t>(count);
  if (written != 0) is_within_line_ = piece[written - 1] != '\n';
  return {.written = written};
}

}  // namespace xf::detail
