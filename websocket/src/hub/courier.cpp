#include "websocket/src/hub/courier.hpp"

namespace xf::websocket::detail {
namespace {

// A loop that falls this far behind the publishers on other threads has its subscribers closed, like any slow one.
constexpr std::size_t least_mail_limit = std::size_t{64} * 1024 * 1024;
constexpr std::size_t letter_overhead = sizeof(publication) + 64;

}  // namespace

courier::courier(xf::detail::loop_core& loop, std::size_t max_backlog) noexcept
    : work([](work& item) noexcept {
        std::shared_ptr<courier> self;
        {
          const std::lock_guard guard(static_cast<courier&>(item).mail_mutex_);
          self = std::move(static_cast<courier&>(item).posted_);
        }
        self->deliver();
      }),
      loop_(&loop),
      max_backlog_(max_backlog) {}

void courier::add(subscriber& member) noexcept {
  const std::lock_guard guard(rounds_mutex_);
  member.place->members.push_back(member);
}

void courier::remove(subscriber& member) noexcept {
  const std::lock_guard guard(rounds_mutex_);
  member.unlink();
}

void courier::post(const std::shared_ptr<audience>& to, const std::shared_ptr<publication>& news) {
  const std::lock_guard guard(mail_mutex_);
  if (to->overrun) return;
  const bool has_room = mail_size_ <= std::max(least_mail_limit, max_backlog_);
  mail_.push_back({to, has_room ? news : nullptr});
  to->overrun = !has_room;
  if (has_room) mail_size_ += news->news().data().size() + letter_overhead;
  if (posted_ != nullptr || loop_->is_current()) return;
  if (loop_->post(*this)) {
    posted_ = shared_from_this();
  } else {
    mail_.clear();
    mail_size_ = 0;
  }
}

void courier::deliver() noexcept {
  std::vector<letter> due;
  {
    const std::lock_guard guard(mail_mutex_);
    due.swap(mail_);
    mail_size_ = 0;
    for (const letter& each : due) each.to->overrun = false;
  }
  const std::lock_guard guard(rounds_mutex_);
  for (const letter& each : due) {
    for (const subscriber& member : each.to->members) {
      if (each.news != nullptr && each.news->number <= member.since) continue;
      hand_over(each.news.get(), *xf::detail::access::core_of(member.peer));
    }
  }
}

void courier::hand_over(publication* news, socket_core& peer) const noexcept {
  if (!peer.accepts_messages()) return;
  if (news == nullptr || peer.lag() > max_backlog_) {
    return peer.close(close_code::policy, "the subscriber fell too far behind");
  }
  peer.write(*news);
}

}  // namespace xf::websocket::detail
