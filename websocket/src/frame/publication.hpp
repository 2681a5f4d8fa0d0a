#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <mutex>

#include "http/internal/memory_account.hpp"
#include "websocket/src/frame/writer.hpp"

namespace xf::websocket::detail {

/// One published message, and its frames, each made once for all who need it. Any thread.
class publication {
 public:
  explicit publication(message published) noexcept : published_(std::move(published)) {}

  const message& content() const noexcept { return published_; }

  /// `form` is a writer's `shared_form()`. Null until it has been made.
  const bytes* frame(int form) const noexcept {
    return made_[index_of(form)].load(std::memory_order_acquire) ? &frames_[index_of(form)] : nullptr;
  }

  /// Makes that frame, as far as it can by compressing `step` bytes, and returns the same.
  const bytes* make_frame(int form, std::size_t step) {
    const std::size_t index = index_of(form);
    const std::lock_guard guard(mutex_);
    if (const bytes* made = frame(form)) return made;
    if (form == 0 || published_.data().size() <= step) {
      frames_[index] = frame_writer::shared_frame(published_, form);
    } else {
      if (unfinished_ == nullptr) unfinished_ = std::make_unique<decltype(unfinished_)::element_type>();
      // Taken out, so that after a throw the next subscriber starts afresh.
      partial_compression progress = std::exchange((*unfinished_)[index], {});
      if (!progress.advance(published_.view(), step, form)) {
        (*unfinished_)[index] = std::move(progress);
        return nullptr;
      }
      frames_[index] = frame_writer::shared_frame(published_, progress.output.take());
    }
    if (charge_.account()) charge_.set(held());
    made_[index].store(true, std::memory_order_release);
    return &frames_[index];
  }

  /// Charges it to the budget above `account` for the rest of its life, unless it is charged already. Returns false if
  /// there is no room. `kept_already` is what the asking socket keeps waiting, which must fit too, so that small
  /// publications cannot use up the part of a budget that is for peers who hold little.
  bool try_charge(const http::detail::account_handle& account, std::size_t kept_already) noexcept {
    if (!account || is_charged_.load(std::memory_order_relaxed)) return true;
    const std::lock_guard guard(mutex_);
    if (charge_.account()) return true;
    http::detail::account_handle shared = http::detail::memory_account::shared_of(account);
    if (!shared->budget_has_room(held() + kept_already)) {
      shared->budget().count(http::detail::refusal_cause::memory);
      return false;
    }
    charge_ = http::detail::memory_charge(std::move(shared));
    charge_.set(held());
    is_charged_.store(true, std::memory_order_relaxed);
    return true;
  }

 private:
  static constexpr std::size_t form_count = most_window_bits - least_window_bits + 2;

  static std::size_t index_of(int form) noexcept {
    return static_cast<std::size_t>(form == 0 ? 0 : form - least_window_bits + 1);
  }

  std::size_t held() const noexcept {
    std::size_t total = sizeof(*this) + published_.data().size();
    for (const bytes& each : frames_) total += each.size();
    return total;
  }

  const message published_;
  std::mutex mutex_;
  http::detail::memory_charge charge_;
  std::atomic<bool> is_charged_{false};  // spares the other subscribers the lock
  std::array<std::atomic<bool>, form_count> made_{};
  std::array<bytes, form_count> frames_;
  std::unique_ptr<std::array<partial_compression, form_count>> unfinished_;
};

}  // namespace xf::websocket::detail
