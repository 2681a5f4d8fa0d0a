#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "websocket/src/frame/writer.hpp"

namespace xf::websocket::detail {

/// One published message, and its frames, each made once for all who need it. Any thread.
class publication {
 public:
  explicit publication(message published) noexcept : published_(std::move(published)) {}

  const message& content() const noexcept { return published_; }

  /// `form` is a writer's `shared_form()`.
  const bytes& frame(int form) {
    const auto index = static_cast<std::size_t>(form == 0 ? 0 : form - least_window_bits + 1);
    if (!made_[index].load(std::memory_order_acquire)) {
      const std::lock_guard guard(mutex_);
      if (frames_[index].empty()) frames_[index] = frame_writer::shared_frame(published_, form);
      made_[index].store(true, std::memory_order_release);
    }
    return frames_[index];
  }

 private:
  static constexpr std::size_t form_count = most_window_bits - least_window_bits + 2;

  const message published_;
  std::mutex mutex_;
  std::array<std::atomic<bool>, form_count> made_{};
  std::array<bytes, form_count> frames_;
};

}  // namespace xf::websocket::detail
