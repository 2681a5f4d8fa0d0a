#pragma once

#include <optional>
#include <utility>

#include "http/internal/access.hpp"
#include "http/internal/incoming_body.hpp"

namespace xf::http::detail {

/// Of a body that nobody wants, more than this is not worth receiving.
inline constexpr std::uint64_t most_discarded = std::uint64_t{64} * 1024;

/// A protocol's hold on an `incoming_body`, from its opening until it has ended or been dropped.
class body_inlet {
 public:
  body_inlet() noexcept = default;
  body_inlet(const body_inlet&) = delete;
  body_inlet& operator=(const body_inlet&) = delete;
  ~body_inlet() { fail(xf::error::closed()); }

  /// `take_in` feeds it what has already arrived.
  template <class Feeder>
  body open(xf::detail::loop_core& loop, body_feed& feed, std::optional<std::uint64_t> announced,
            incoming_body::limits limits, Feeder take_in) {
    incoming_body* const made = held_ = new incoming_body(loop, feed, announced, limits);
    body opened = access::adopt(made);
    take_in();
    if (held_ == nullptr && made->excess()) whole_but_too_large_ = counted<body_source>(made);
    return opened;
  }

  explicit operator bool() const noexcept { return held_ != nullptr; }
  incoming_body* operator->() const noexcept { return held_; }

  /// These two may run a reader's listeners.
  void finish(headers trailers) noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->finish(std::move(trailers));
  }
  void fail(const xf::error& why) noexcept {
    if (held_ != nullptr) std::exchange(held_, nullptr)->fail(why);
  }
  void note_dropped() noexcept { excess_when_dropped_ = std::exchange(held_, nullptr)->excess(); }

  /// The error to answer with if it is past its limit, whether or not anyone has read it.
  std::optional<xf::error> excess() const noexcept {
    if (whole_but_too_large_) return static_cast<const incoming_body&>(*whole_but_too_large_).excess();
    return held_ != nullptr ? held_->excess() : excess_when_dropped_;
  }

 private:
  incoming_body* held_ = nullptr;
  counted<body_source> whole_but_too_large_;  // kept, since its route may yet raise the limit
  std::optional<xf::error> excess_when_dropped_;
};

}  // namespace xf::http::detail
