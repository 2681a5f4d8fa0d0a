#include "progress_bar.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <string>

namespace xfetch {
namespace {

template <class... Values>
std::string printed(const char* format, Values... values) {
  std::array<char, 64> text{};
  static_cast<void>(std::snprintf(text.data(), text.size(), format, values...));
  return text.data();
}

std::string amount(double count) {
  constexpr std::array units = {"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; count >= 1000 && unit + 1 < units.size(); ++unit) count /= 1024;
  return printed("%5.*f %-3s", unit == 0 ? 0 : 1, count, units[unit]);
}

std::string minutes_and_seconds(double seconds) {
  const auto whole = static_cast<long>(std::min(seconds, 359'999.0));
  return printed("%2ld:%02ld", whole / 60, whole % 60);
}

// The last column stays empty, since some terminals wrap as soon as it is written.
std::size_t usable_columns() {
  winsize size{};
  return (::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : 80) - 1U;
}

}  // namespace

progress_bar::progress_bar(std::optional<std::uint64_t> total) : total_(total) { draw(); }

progress_bar::~progress_bar() {
  draw();
  static_cast<void>(std::fputc('\n', stderr));
}

void progress_bar::add(std::uint64_t count) {
  done_ += count;
  if (xf::clock::now() - drawn_ >= time_between_frames) draw();
}

void progress_bar::draw() {
  drawn_ = xf::clock::now();
  const double elapsed = std::max(std::chrono::duration<double>(drawn_ - start_).count(), 0.001);
  const auto done = static_cast<double>(done_);
  const std::size_t columns = usable_columns();
  std::string line = amount(done) + "  " + amount(done / elapsed) + "/s  ";
  if (!total_ || done_ == total_) {
    line += minutes_and_seconds(elapsed) + "     ";
  } else {
    line +=
        (done_ == 0 ? "--:--" : minutes_and_seconds(elapsed * (static_cast<double>(*total_) - done) / done)) + " left";
  }
  if (total_) {
    const double share = *total_ == 0 ? 1 : done / static_cast<double>(*total_);
    line = printed("%3d%%  ", static_cast<int>(share * 100)) + line;
    if (columns >= line.size() + 13) {
      const std::size_t width = columns - line.size() - 3;
      const auto filled = static_cast<std::size_t>(share * static_cast<double>(width));
      line = '[' + std::string(filled, '#') + std::string(width - filled, ' ') + "] " + line;
    }
  }
  line.resize(columns, ' ');
  static_cast<void>(std::fprintf(stderr, "\r%s", line.c_str()));
}

}  // namespace xfetch
