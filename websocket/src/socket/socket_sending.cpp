// A socket's output: its messages, and the publications of its hubs.
#include <new>

#include "websocket/src/frame/publication.hpp"
#include "websocket/src/socket/refusal_reason.hpp"
#include "websocket/src/socket/socket_core.hpp"
#include "websocket/src/socket/zlib_allowance.hpp"

namespace xf::websocket::detail {
namespace {

using net::detail::send_queue;

}  // namespace

// `append` returns whether it has written the message.
template <class Append>
write_outcome socket_core::queue(std::size_t size, Append append) noexcept {
  send_queue& out = io().output();
  const bool is_small = holds_little_with(size);
  const std::uint32_t largest_before = out.empty() ? 0 : largest_unsent_;
  try {
    if (!append(out)) {
      advance_soon();
      return write_outcome::later;
    }
  } catch (...) {
    io().fail(xf::detail::current_error());
    return write_outcome::out_of_memory;
  }
  largest_unsent_ = std::max(largest_before, static_cast<std::uint32_t>(size));
  io().flush_soon();
  // A waiter still counts its own message, and the charge follows when it has left.
  if (!is_small && !has_waiting_sends()) update_charge();
  return write_outcome::written;
}

bool socket_core::takes_steps(std::size_t size) const noexcept {
  return writer_.compresses(size) && size > zlib_allowance::of_this_loop().step();
}

bool socket_core::spares_compression() const noexcept {
  return loop().is_stopping() || (account_ && account_->is_under_pressure());
}

bool socket_core::write_compressed(send_queue& out, message& outgoing) {
  if (spares_compression()) {
    writer_.discard();
    writer_.write_plain(out, std::move(outgoing));
    return true;
  }
  zlib_allowance& allowance = zlib_allowance::of_this_loop();
  const std::size_t step = std::min(allowance.step(), outgoing.data().size());
  allowance.spend(step);
  if (step == outgoing.data().size() && (backlog_ == nullptr || backlog_->compression == nullptr)) {
    writer_.write(out, std::move(outgoing));
    return true;
  }
  std::unique_ptr<partial_compression>& progress = waiting().compression;
  if (progress == nullptr) progress = std::make_unique<partial_compression>();
  return writer_.write_in_steps(out, outgoing, *progress, step);
}

write_outcome socket_core::write(message& outgoing) noexcept {
  return queue(outgoing.data().size(), [&](send_queue& out) {
    if (writer_.compresses(outgoing.data().size())) return write_compressed(out, outgoing);
    writer_.write_plain(out, std::move(outgoing));
    return true;
  });
}

write_outcome socket_core::write(publication& published) noexcept {
  const std::size_t size = published.content().data().size();
  if (!writer_.shared_form()) {
    message own = published.content();
    return write(own);
  }
  return queue(size, [&](send_queue& out) {
    const bool compresses = writer_.compresses(size) && !loop().is_stopping();
    const int form = compresses ? *writer_.shared_form() : 0;
    const bytes* frame = published.frame(form);
    if (frame == nullptr) {
      zlib_allowance& allowance = zlib_allowance::of_this_loop();
      frame = published.make_frame(form, allowance.step());
      if (compresses) allowance.spend(size);
      if (frame == nullptr) return false;
    }
    out.push(*frame);
    return true;
  });
}

class socket_core::waiting_publication final : public socket_waiter, public xf::detail::pooled {
 public:
  waiting_publication(socket_core& owner, std::shared_ptr<publication> published) noexcept
      : owner_(owner), published_(std::move(published)) {}

  std::size_t size() const noexcept { return published_->content().data().size() + queued_overhead; }

 private:
  bool advance() noexcept override {
    if (owner_.writes_messages()) {
      if (owner_.io().room() == 0 && !owner_.loop().is_stopping()) return false;
      if (owner_.write(*published_) == write_outcome::later) return false;
    }
    const std::unique_ptr<waiting_publication> done(this);
    unlink();
    backlog& all = *owner_.backlog_;
    all.compression.reset();
    all.publication_share -= sizeof(*this);
    all.waiting_publication_size -= size();
    if (all.waiting_publication_size == 0) all.largest_waiting_publication = 0;
    return true;
  }

  socket_core& owner_;
  const std::shared_ptr<publication> published_;
};

// Without room it waits, so that the subscribers share it for longer, unless a copy costs less than waiting does.
void socket_core::publish(const std::shared_ptr<publication>& published, std::size_t subscribers) noexcept {
  const std::size_t size = published->content().data().size();
  if (holds_little_with(size)) return static_cast<void>(write(*published));

  const std::optional<int> form = writer_.shared_form();
  const bool is_ready = !takes_steps(size) || (form && published->frame(*form) != nullptr);
  const bool waits = has_waiting_sends() || !is_ready || (io().room() == 0 && size > queued_overhead);
  if (!waits) {
    const bool is_shared = form && size > largest_copied_payload;
    if (admits(is_shared ? size / subscribers : size)) static_cast<void>(write(*published));
    return;
  }
  // Any one subscriber keeps all of it alive, so it carries its own charge, and the socket pays for its place in line.
  if (!admits(sizeof(waiting_publication))) return;
  if (!published->try_charge(account_, backlog_ != nullptr ? backlog_->waiting_publication_size : 0)) {
    return close(close_code::try_again_later, reason_for(http::detail::refusal_cause::memory));
  }
  try {
    backlog& all = waiting();
    if (all.sends.empty()) advance_soon();
    auto* const waiter = new waiting_publication(*this, published);
    all.sends.push_back(*waiter);
    all.publication_share += sizeof(waiting_publication);
    all.waiting_publication_size += waiter->size();
    all.largest_waiting_publication = std::max(all.largest_waiting_publication, waiter->size());
  } catch (...) {
    io().fail(xf::detail::current_error());
  }
}

std::size_t socket_core::lag() const noexcept {
  std::size_t unsent = io().output().size();
  std::size_t largest = largest_unsent_;
  if (backlog_ != nullptr) {
    unsent += backlog_->waiting_publication_size;
    largest = std::max(largest, backlog_->largest_waiting_publication);
  }
  return std::max(unsent, largest) - largest;
}

bool socket_core::is_too_far_behind(std::size_t max_backlog) noexcept {
  const std::size_t behind = lag();
  if (behind <= max_backlog && backlog_ == nullptr) return false;
  try {
    return lags_too_much(behind, max_backlog, waiting().lagging, loop().now());
  } catch (const std::bad_alloc&) {
    return true;
  }
}

void socket_core::serve_sends() noexcept {
  backlog& all = *backlog_;
  if (all.owed_pong) {
    try {
      answer_ping(*std::exchange(all.owed_pong, std::nullopt));
    } catch (...) {
      io().fail(xf::detail::current_error());
    }
  }
  all.sends.serve([](socket_waiter& first) { return first.advance(); });
  if (phase_ == phase::answering || phase_ == phase::flushing) steer_closing();
  if (!all.sends.empty() || all.owed_pong) io().notify_when_sent();
}

}  // namespace xf::websocket::detail
