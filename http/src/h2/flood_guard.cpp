#include "http/src/h2/flood_guard.hpp"

#include <nghttp2/nghttp2.h>

#include <algorithm>
#include <utility>

namespace xf::http::h2 {
namespace {

constexpr std::size_t least_burst = 2000;
constexpr std::size_t burst_for_each_stream = 4;
constexpr clock::duration time_for_a_credit = std::chrono::milliseconds(10);

constexpr int size_before_stream_id = 5;
constexpr std::size_t stream_id_size = 4;
constexpr int size_of_two_words = 8;
constexpr std::uint64_t stream_id_mask = INT32_MAX;
constexpr std::uint64_t largest_increment = INT32_MAX;
constexpr std::size_t priority_size = 5;
constexpr std::size_t window_update_size = 4;
constexpr std::size_t most_padding = 256;

}  // namespace

flood_guard::flood_guard(std::size_t preface, std::size_t most_streams, clock::time_point now) noexcept
    : burst_(static_cast<std::int64_t>(least_burst + (burst_for_each_stream * most_streams))),
      credit_(burst_),
      refilled_at_(now),
      to_skip_(preface) {}

void flood_guard::refill(clock::time_point now) noexcept {
  const std::int64_t earned = (now - refilled_at_) / time_for_a_credit;
  refilled_at_ += earned * time_for_a_credit;
  if (credit_ < burst_) credit_ = std::min(burst_, credit_ + earned);
}

void flood_guard::count(std::string_view input, clock::time_point now) noexcept {
  refill(now);
  while (to_skip_ < input.size()) {
    header_ = (header_ << 8) | static_cast<unsigned char>(input[to_skip_]);
    input.remove_prefix(to_skip_ + 1);
    to_skip_ = 0;
    if (++header_size_ != (reading_ == reading::header ? size_before_stream_id : size_of_two_words)) continue;
    switch (std::exchange(reading_, reading::header)) {
      case reading::header: begin_frame(); break;
      case reading::priority: check_priority(); break;
      case reading::window_update: count_window_update(); break;
    }
    header_ = 0;
    header_size_ = 0;
  }
  to_skip_ -= input.size();
}

void flood_guard::begin_frame() noexcept {
  const std::size_t length = header_ >> 16;
  const std::uint64_t type = (header_ >> 8) & 0xff;
  in_data_ = type == NGHTTP2_DATA;
  if (in_data_) ++data_frames_;
  const std::size_t padding = (header_ & NGHTTP2_FLAG_PADDED) != 0 ? most_padding : 0;
  if (type == NGHTTP2_PRIORITY && length == priority_size) reading_ = reading::priority;
  if (type == NGHTTP2_WINDOW_UPDATE && length == window_update_size) reading_ = reading::window_update;
  if (reading_ != reading::window_update && (!in_data_ || length <= padding)) --credit_;
  to_skip_ = reading_ == reading::header ? stream_id_size + length : 0;
}

void flood_guard::check_priority() noexcept {
  const std::uint64_t subject = (header_ >> 32) & stream_id_mask;
  if (subject == 0 || subject == (header_ & stream_id_mask)) saw_bad_priority_ = true;
  to_skip_ = priority_size - stream_id_size;
}

void flood_guard::count_window_update() noexcept {
  std::uint64_t& owed = ((header_ >> 32) & stream_id_mask) == 0 ? owed_to_connection_ : owed_to_streams_;
  const std::uint64_t increment = header_ & largest_increment;
  if (increment != 0 && increment <= owed) {
    owed -= increment;
  } else {
    --credit_;
  }
}

}  // namespace xf::http::h2
