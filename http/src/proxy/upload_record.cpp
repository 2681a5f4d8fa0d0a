#include "http/src/proxy/upload_record.hpp"

#include <mutex>
#include <utility>

#include <xfuture/core/continuation.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {

struct upload_record::tape {
  tape(body streamed, std::size_t most) : source(std::move(streamed)), limit(most) {}

  void keep(const bytes& data) {
    const std::lock_guard guard(mutex);
    // Not whole if there is no memory for the piece.
    if (!std::exchange(whole, false) || !recording || kept.size() + data.size() > limit) return kept.clear();
    kept.append(data.view());
    whole = true;
  }

  body source;
  const std::size_t limit;
  std::mutex mutex;  // a read may end on the thread of the body's producer
  xf::detail::byte_buffer kept;
  bool whole = true;
  bool recording = true;
};

class upload_record::playback final : public counted_source {
 public:
  explicit playback(std::shared_ptr<tape> played) : tape_(std::move(played)) {
    const std::lock_guard guard(tape_->mutex);
    start_ = tape_->kept.view();
  }

 private:
  xfuture<piece> read() override {
    if (!start_.empty()) return resolved(piece(std::exchange(start_, {})));
    return tape_->source.read().then([played = tape_](piece next) {
      if (next && !next->empty()) played->keep(*next);
      return next;
    });
  }
  std::optional<std::uint64_t> size() const noexcept override {
    const std::optional<std::uint64_t> rest = tape_->source.size();
    return rest ? std::optional(start_.size() + *rest) : std::nullopt;
  }
  headers trailers() const override { return tape_->source.trailers(); }

  std::shared_ptr<tape> tape_;
  bytes start_;
};

upload_record::upload_record(body content, std::size_t limit) {
  if (access::source_of(content) == nullptr) {
    in_memory_ = std::move(access::bytes_of(content));
  } else {
    tape_ = std::make_shared<tape>(std::move(content), limit);
  }
}

upload_record::~upload_record() {
  if (tape_ == nullptr) return;
  const std::lock_guard guard(tape_->mutex);
  tape_->recording = false;
  tape_->kept.clear();
}

bool upload_record::is_whole() const noexcept {
  if (tape_ == nullptr) return true;
  const std::lock_guard guard(tape_->mutex);
  return tape_->whole;
}

body upload_record::copy() const { return tape_ == nullptr ? body(in_memory_) : access::adopt(new playback(tape_)); }

}  // namespace xf::http::detail
