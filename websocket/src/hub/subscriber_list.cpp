#include "websocket/src/hub/subscriber_list.hpp"

namespace xf::websocket::detail {
namespace {

// A loop that falls this far behind the publishers on other threads has its subscribers closed, like any slow one.
constexpr std::size_t least_undelivered_limit = std::size_t{64} * 1024 * 1024;
constexpr std::size_t delivery_overhead = sizeof(publication) + 128;

}  // namespace

/// One publication on its way to one loop's subscribers. Without a publication, it stands for those that had no room.
class subscriber_list::delivery final : public xf::detail::work, public xf::detail::pooled {
 public:
  delivery(std::shared_ptr<subscriber_list> to, std::shared_ptr<publication> published) noexcept
      : work(deliver), to_(std::move(to)), published_(std::move(published)), subscribers_(to_->size_) {
    to_->home_->undelivered.fetch_add(cost(), std::memory_order_relaxed);
  }
  ~delivery() { to_->home_->undelivered.fetch_sub(cost(), std::memory_order_relaxed); }

 private:
  std::size_t cost() const noexcept {
    return published_ != nullptr ? published_->content().data().size() + delivery_overhead : 0;
  }

  static void deliver(work& self) noexcept {
    const std::unique_ptr<delivery> due(static_cast<delivery*>(&self));
    if (due->published_ == nullptr) due->to_->overrun_ = false;
    for (const subscriber& member : due->to_->members_) due->hand_over(*xf::detail::access::core_of(member.peer));
  }

  void hand_over(socket_core& peer) const noexcept {
    if (!peer.accepts_messages()) return;
    if (published_ == nullptr || peer.is_too_far_behind(to_->home_->max_backlog)) {
      return peer.close(close_code::policy, "the subscriber fell too far behind");
    }
    peer.publish(published_, subscribers_);
  }

  const std::shared_ptr<subscriber_list> to_;
  const std::shared_ptr<publication> published_;
  const std::size_t subscribers_;
};

subscriber::subscriber() noexcept
    : joining(
          [](xf::detail::work& self) noexcept {
            subscriber& member = static_cast<change&>(self).member;
            member.place->members_.push_back(member);
          },
          *this),
      leaving(
          [](xf::detail::work& self) noexcept {
            const std::unique_ptr<subscriber> member(&static_cast<change&>(self).member);
            member->unlink();
          },
          *this) {}

void subscriber_list::add(subscriber& member) noexcept {
  ++size_;
  overrun_ = false;  // the closing that is on its way comes too early to reach this one
  loop().operations().push(member.joining);
}

bool subscriber_list::remove(subscriber& member) noexcept {
  --size_;
  if (loop().operations().push(member.leaving)) return true;
  member.unlink();
  return false;
}

void subscriber_list::publish(const std::shared_ptr<publication>& published) {
  const std::size_t limit = std::max(least_undelivered_limit, home_->max_backlog);
  const bool has_room = home_->undelivered.load(std::memory_order_relaxed) <= limit;
  if (overrun_) return;
  auto* const posted = new delivery(shared_from_this(), has_room ? published : nullptr);
  if (!has_room) overrun_ = true;
  if (!loop().operations().push(*posted)) delete posted;
}

}  // namespace xf::websocket::detail
