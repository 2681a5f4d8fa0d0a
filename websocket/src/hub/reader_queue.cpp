#include "websocket/src/hub/reader_queue.hpp"

#include <algorithm>

namespace xf::websocket::detail {

struct reader_queue::entry : xf::detail::list_node<entry>, xf::detail::pooled {
  explicit entry(std::shared_ptr<publication> shared) noexcept : published(std::move(shared)) {}

  std::size_t cost() const noexcept { return published->content().data().size() + queued_overhead; }

  std::shared_ptr<publication> published;
};

class reader_queue::receiver final : public xf::detail::bridged_waiter<message> {
 public:
  void report(future_state ending) noexcept override {
    if (value) {
      out_.resolve(std::move(*value));
    } else if (failure) {
      out_.fail(*failure);
    } else {
      bridged_waiter::report(ending);
    }
  }

  std::optional<message> value;
  std::optional<xf::error> failure;
};

void reader_queue::push(const std::shared_ptr<publication>& published) noexcept {
  const guard locked(*this);
  if (cut_off_) return;
  if (receiver* const first = entries_.empty() ? receivers_.next() : nullptr) {
    first->value = published->content();
    complete(*first, future_state::resolved);
    return;
  }
  cut_off_ = store(published);
  if (cut_off_) clear();
}

// Any one reader keeps all of a message alive, so that carries its own charge, and the reader pays for its entry.
std::optional<xf::error> reader_queue::store(const std::shared_ptr<publication>& published) noexcept {
  if (lags_too_much(size_ - std::min(size_, largest_), max_backlog_, lagging_, clock::now()))
    return xf::error(error_kind::range, "receive from a topic", "the subscriber fell too far behind");
  if (!published->try_charge(charge_.account(), size_)) {
    return charge_.account()->refusal(http::detail::refusal_cause::memory);
  }
  if (const auto cause = charge_.try_set(charge_.size() + sizeof(entry))) return charge_.account()->refusal(*cause);
  try {
    auto* const added = new entry(published);
    entries_.push_back(*added);
    size_ += added->cost();
    largest_ = std::max(largest_, added->cost());
    return std::nullopt;
  } catch (const std::bad_alloc&) {
    return xf::error::out_of_memory();
  }
}

message reader_queue::pop() noexcept {
  const std::unique_ptr<entry> first(entries_.pop_front());
  size_ -= first->cost();
  charge_.set(charge_.size() - sizeof(entry));
  if (entries_.empty()) largest_ = 0;
  return first->published->content();
}

void reader_queue::clear() noexcept {
  while (!entries_.empty()) pop();
  charge_.set(0);
}

xfuture<message> reader_queue::receive() { return wait_in(receivers_, "a message of a topic"); }

void reader_queue::serve() noexcept {
  receivers_.serve([this](receiver& first) {
    if (!entries_.empty()) {
      first.value = pop();
      return complete(first, future_state::resolved);
    }
    first.failure = cut_off_;
    return cut_off_ && complete(first, future_state::failed);
  });
}

void reader_queue::on_last_handle() noexcept { complete_all(receivers_, future_state::closed); }

}  // namespace xf::websocket::detail
