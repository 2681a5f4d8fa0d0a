#pragma once

#include "http/src/client/call_state.hpp"

namespace xf::http::detail {

/// One wrapper around "send one request". A request goes inwards through the steps of its call, and what becomes of it
/// comes back outwards. By default a step passes everything on. All of it runs on the call's loop.
///
/// Passing anything on may end the call, and so delete every step: it must be a method's last act. Whatever a method
/// throws fails the call.
class step {
 public:
  explicit step(step* outer) noexcept : call_(outer->call_), outermost_(outer->outermost_), outer_(outer) {
    outer->inner_ = this;
  }
  step(const step&) = delete;
  step& operator=(const step&) = delete;

  virtual void send() { inner_->send(); }
  /// At the head of the final answer, whose body may be streamed.
  virtual void on_answer(response&& answer) { outer_->on_answer(std::move(answer)); }
  /// The exchange of a streamed answer is over.
  virtual void on_released() { outer_->on_released(); }
  virtual void on_failure(const early_ending& ending) { outer_->on_failure(ending); }
  /// The call is ending. Cancels what is under way, and returns whether nothing is left. If something is, the step
  /// calls `resume` when that has ended, and is asked again.
  virtual bool let_go() noexcept { return inner_->let_go(); }

 protected:
  /// For the call itself.
  explicit step(call_state& shared) noexcept : call_(shared), outermost_(*this), outer_(nullptr) {}
  ~step() = default;

  /// The way in for the loop's callbacks: runs `work`, unless the call is ending.
  template <class Work>
  void resume(Work work) noexcept {
    if (is_ending()) return continue_ending();
    try {
      work();
    } catch (...) {
      outermost_.on_failure(call_.ending_for(future_state::failed, xf::detail::current_error()));
    }
  }

  /// A cancel counts while it is still on its way to the loop, so that it lets no other attempt begin.
  virtual bool is_ending() const noexcept { return outermost_.is_ending(); }
  /// Only then. Asks the steps to let go, and ends the call if they have.
  virtual void continue_ending() noexcept { outermost_.continue_ending(); }

  call_state& call_;

 private:
  step& outermost_;
  step* const outer_;
  step* inner_ = nullptr;
};

}  // namespace xf::http::detail
