#include "http/src/exchange/body_sender.hpp"

#include <string>
#include <utility>

#include "core/internal/ending.hpp"
#include "http/internal/access.hpp"

namespace xf::http::detail {
namespace {

// Then the other connections get their turn, even if this body is always ready and its pieces are tiny.
constexpr int most_pieces_in_a_turn = 256;
// A relay reads on when no more than this is left of what it has sent, so that a stalled peer holds little.
// A larger piece must have gone altogether, since its last byte keeps all of its memory.
constexpr std::uint64_t relay_low_water = std::uint64_t{16} * 1024;

}  // namespace

void body_sender::begin(body& content, std::optional<std::uint64_t> announced) noexcept {
  content_ = &content;
  announced_ = announced;
  relays_ = !content.in_memory() && access::source_of(content)->home().has_value();
  if (relays_) access::source_of(content)->note_use(body_use::relayed);
}

bool body_sender::sends_file() const noexcept {
  return access::source_of(*content_)->is_file() && carrier_.io().carries_files();
}

bool body_sender::is_ahead() const noexcept {
  const message_stream& stream = carrier_.stream();
  if (!stream.takes_data()) return true;
  if (relays_) return carrier_.unsent() > (took_large_piece_ ? 0 : relay_low_water);
  return stream.queued() != 0 && stream.room() == 0 && access::source_of(*content_)->is_file() && content_->size() != 0;
}

void body_sender::start_read() {
  access::source_of(*content_)->expect_room(carrier_.stream().room());
  reading_ = content_->read();
}

std::optional<xf::error> body_sender::read_ahead() {
  if (content_->in_memory() || sends_file()) return std::nullopt;
  has_read_ = true;
  start_read();
  if (!reading_.done() || xf::detail::has_value(reading_)) return std::nullopt;
  return xf::detail::error_of(std::exchange(reading_, {}));
}

bool body_sender::pump() {
  if (content_->in_memory()) {
    held_back_ = access::bytes_of(*content_);
    return true;
  }
  for (int pieces = 0; pieces < most_pieces_in_a_turn; ++pieces) {
    if (!reading_.valid()) {
      if (is_ahead()) {
        // A stream that has a queue tells when that moves, so the connection's other sending need not wake it.
        if (carrier_.stream().queued() == 0) carrier_.wake_when_sent();
        return false;
      }
      has_read_ = true;
      if (sends_file() && pass_file_on()) continue;
      start_read();
    }
    if (watch_.wait_for(reading_, carrier_.loop())) return false;
    if (!xf::detail::has_value(reading_)) xf::detail::error_of(reading_).raise();
    piece next = std::exchange(reading_, {}).get();
    if (!next && announced_ && sent_ + held_back_.size() != *announced_) refuse_length();
    if (!next) return true;
    if (!next->empty()) take(std::move(*next));
  }
  carrier_.wake_next_turn();
  return false;
}

// Its last bytes need not be held back, since a file that has them all cannot end badly.
bool body_sender::pass_file_on() {
  if (!carrier_.stream().takes_files()) return false;
  const std::optional<net::detail::file_range> range = access::source_of(*content_)->take_cached_range();
  if (!range) return false;
  carrier_.stream().send_file(*range);
  sent_ += range->size;
  return true;
}

void body_sender::take(bytes data) {
  took_large_piece_ = data.size() > relay_low_water;
  const std::uint64_t total = sent_ + held_back_.size() + data.size();
  if (total > announced_.value_or(total)) refuse_length();
  if (total == announced_) {
    held_back_ = std::move(data);
    return;
  }
  carrier_.stream().send_data(std::move(data));
  sent_ = total;
}

void body_sender::refuse_length() const {
  throw exception(error_kind::state, "send a body",
                  "it is not the " + std::to_string(announced_.value_or(0)) + " bytes that were announced");
}

void body_sender::finish() {
  const std::size_t size = held_back_.size();
  carrier_.stream().send_end(std::move(held_back_), content_->trailers());
  sent_ += size;
}

void body_sender::stop() noexcept {
  held_back_ = {};
  reading_.cancel();
  body* const content = std::exchange(content_, nullptr);
  if (content != nullptr && !content->in_memory()) producer_ = access::source_of(*content)->stop();
}

bool body_sender::joined() noexcept {
  if (watch_.wait_for(producer_, carrier_.loop()) || watch_.wait_for(reading_, carrier_.loop())) return false;
  // Whatever it has failed with, that is of no concern to anyone now.
  if (reading_.state() == future_state::failed) static_cast<void>(xf::detail::error_of(reading_));
  reading_ = {};
  producer_ = {};
  return true;
}

}  // namespace xf::http::detail
