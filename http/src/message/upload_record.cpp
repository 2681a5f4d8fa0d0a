#include "http/src/message/upload_record.hpp"

#include <mutex>
#include <utility>

#include <xfuture/core/detail/follower.hpp>

#include "core/internal/ending.hpp"
#include "http/internal/access.hpp"

namespace xf::http::detail {

namespace {

constexpr std::size_t most_kept_in_a_stall = std::size_t{16} * 1024;

}  // namespace

struct upload_record::tape {
  tape(body streamed, std::size_t most, account_handle account)
      : source(std::move(streamed)), limit(most), charge(std::move(account)) {}
  tape(const tape&) = delete;
  tape& operator=(const tape&) = delete;
  ~tape() { reading.cancel(); }

  void keep(const bytes& data) {
    const std::lock_guard guard(mutex);
    const account_handle& account = charge.account();
    const bool is_short = account && (account->is_under_pressure() || account->objection(data.size()));
    // Not whole if there is no memory for the piece.
    if (!std::exchange(whole, false) || !recording || is_short || kept.size() + data.size() > limit) return forget();
    kept.append(data.view());
    charge.set(kept.size());
    whole = true;
  }

  // Under the lock.
  void forget() noexcept {
    whole = false;
    kept.clear();
    charge.set(0);
  }

  bool is_recording() {
    const std::lock_guard guard(mutex);
    return recording;
  }

  // One of the two is left at most: a producer's reader ends as soon as it is cancelled.
  any_future stop() noexcept {
    const any_future producer = access::source_of(source)->stop();
    std::unique_lock guard(mutex);
    const any_future read = reading;
    guard.unlock();
    read.cancel();
    return producer.done() ? read : producer;
  }

  body source;
  const std::size_t limit;
  std::mutex mutex;  // a read may end on the thread of the body's producer
  xfuture<piece> reading;
  xf::detail::byte_buffer kept;
  memory_charge charge;
  bool whole = true;
  bool recording = true;
};

// Cancelling a producer's read may end the producer, so a copy's read only waits for the tape's, which outlasts it.
class upload_record::playback final : public counted_source {
 public:
  playback(std::shared_ptr<tape> played, std::optional<std::uint64_t> size) : tape_(std::move(played)), size_(size) {
    const std::lock_guard guard(tape_->mutex);
    start_ = tape_->kept.view();
  }

  tape& played() const noexcept { return *tape_; }

 private:
  struct pending_read final : xf::detail::follower<piece> {
    void source_ended() noexcept override {
      std::unique_lock guard(played->mutex);
      played->reading = {};
      // A source need not fail twice, so the next copy could skip the gap.
      if (!xf::detail::has_value(source)) played->whole = false;
      guard.unlock();
      if (!xf::detail::has_value(source)) return xf::detail::forward_ending(source, out_);
      try {
        piece next = source.get();
        if (next && !next->empty()) played->keep(*next);
        out_.resolve(std::move(next));
      } catch (...) {
        out_.fail(xf::detail::current_error());
      }
    }

    std::shared_ptr<tape> played;
    xfuture<piece> source;
  };

  xfuture<piece> read() override {
    if (!start_.empty()) return resolved(piece(std::exchange(start_, {})));
    std::unique_lock guard(tape_->mutex);
    const bool is_under_way = tape_->reading.valid();
    const bool is_recording = tape_->recording;
    guard.unlock();
    if (!is_under_way && !is_recording) return tape_->source.read();

    auto waiting = std::make_unique<pending_read>();
    waiting->played = tape_;
    if (!is_under_way) waiting->source = tape_->source.read();
    guard.lock();
    is_under_way ? waiting->source = tape_->reading : tape_->reading = waiting->source;
    guard.unlock();
    pending_read* const started = waiting.release();
    return started->observe(started->source);
  }

  std::optional<std::uint64_t> size() const noexcept override { return size_; }  // of all of it
  headers trailers() const override { return tape_->source.trailers(); }
  std::optional<loop_handle> home() const noexcept override { return access::source_of(tape_->source)->home(); }
  void note_use(body_use use) noexcept override { access::source_of(tape_->source)->note_use(use); }
  any_future stop() noexcept override { return tape_->is_recording() ? any_future() : tape_->stop(); }

  std::shared_ptr<tape> tape_;
  bytes start_;
  std::optional<std::uint64_t> size_;
};

upload_record::upload_record(body content, std::size_t limit, account_handle account) {
  if (access::has_trailers(content)) trailers_ = content.trailers();
  if (content.in_memory()) {
    in_memory_ = std::move(access::bytes_of(content));
  } else {
    size_ = content.size();
    tape_ = std::make_shared<tape>(std::move(content), limit, std::move(account));
  }
}

upload_record::~upload_record() {
  if (tape_ == nullptr) return;
  const std::lock_guard guard(tape_->mutex);
  tape_->recording = false;
  tape_->forget();
}

bool upload_record::is_whole() const noexcept {
  if (tape_ == nullptr) return true;
  const std::lock_guard guard(tape_->mutex);
  return tape_->whole;
}

body upload_record::copy() const {
  body made = tape_ == nullptr ? body(in_memory_) : access::adopt(new playback(tape_, size_));
  made.set_trailers(trailers_);
  return made;
}

// The proxy's record lies under its client's.
void upload_record::note_stall(const body& copy) noexcept {
  const auto* const playing = dynamic_cast<const playback*>(access::source_of(copy));
  if (playing == nullptr) return;
  tape& played = playing->played();
  note_stall(played.source);
  const std::lock_guard guard(played.mutex);
  if (played.kept.size() > most_kept_in_a_stall) played.forget();
}

any_future upload_record::stop() noexcept { return tape_ != nullptr ? tape_->stop() : any_future(); }

}  // namespace xf::http::detail
