#include "http/src/h2/scheduler.hpp"

#include <bit>
#include <utility>

#include "http/src/message/ascii.hpp"

namespace xf::http::h2 {

priority priority::parse(std::string_view text) noexcept {
  priority stated{.incremental = false};
  while (!text.empty()) {
    std::string_view member = detail::take_until(text, ',');
    member = detail::trim(detail::take_until(member, ';'));
    if (member == "i" || member == "i=?1" || member == "i=?0") stated.incremental = member != "i=?0";
    const std::uint64_t urgency = detail::parse_decimal(member.substr(member.starts_with("u=") ? 2 : member.size()))
                                      .value_or(priority::urgencies);
    if (urgency < priority::urgencies) stated.urgency = static_cast<std::uint8_t>(urgency);
  }
  return stated;
}

void scheduler::add(entry& ready) noexcept {
  level& peers = levels_[ready.priority.urgency];
  used_levels_ |= static_cast<std::uint8_t>(1U << ready.priority.urgency);
  if (ready.priority.incremental) return peers.in_turns.push_back(ready);

  // It is nearly always the one that has just had a turn, or the newest.
  const entry* const first = peers.in_order.front();
  if (first == nullptr) return peers.in_order.push_back(ready);
  xf::detail::list_node<entry>* const ends = first->previous;
  xf::detail::list_node<entry>* before = ready.id < first->id ? ends : ends->previous;
  while (before != ends && ready.id < static_cast<entry*>(before)->id) before = before->previous;
  ready.previous = before;
  ready.next = std::exchange(before->next, &ready);
  ready.next->previous = &ready;
}

scheduler::level* scheduler::most_urgent() noexcept {
  for (; used_levels_ != 0; used_levels_ &= static_cast<std::uint8_t>(used_levels_ - 1)) {
    level& peers = levels_[static_cast<std::size_t>(std::countr_zero(used_levels_))];
    if (!peers.in_order.empty() || !peers.in_turns.empty()) return &peers;
  }
  return nullptr;
}

scheduler::entry* scheduler::take_next() noexcept {
  level* const peers = most_urgent();
  if (peers == nullptr) return nullptr;
  in_order_is_next_ = !in_order_is_next_;
  const bool in_order = peers->in_turns.empty() || (in_order_is_next_ && !peers->in_order.empty());
  return (in_order ? peers->in_order : peers->in_turns).pop_front();
}

}  // namespace xf::http::h2
