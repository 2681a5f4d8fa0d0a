#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <xfuture/net/resolver.hpp>

#include "core/internal/loop_core.hpp"

namespace xf::http::detail {

/// Looks a name up again and again while requests go to it, since a connection that is never idle would otherwise stay
/// with an address that the name has left. The resolver's cache answers for as long as the records live. For one loop.
class name_watch final : private watch, private xf::detail::work, private xf::detail::coarse_timer {
 public:
  /// The loop makes the call, which may destroy the watch.
  class observer {
   public:
    /// Any hold has ended. `addresses` is empty if the lookup has failed or is slow, which changes nothing.
    virtual void on_addresses(const std::vector<net::address>& addresses) noexcept = 0;

   protected:
    observer() = default;
    ~observer() = default;
  };

  name_watch(xf::detail::loop_core& loop, const net::resolver& names, std::string_view name, std::uint16_t port,
             observer& told);
  ~name_watch();

  /// Before each request that could take an open connection. Starts a lookup if one is due.
  void refresh(clock::time_point now) noexcept {
    if (now - checked_at_ >= time_between_lookups && !lookup_.valid()) look_up(now);
  }
  /// Says that a dial has just looked the name up.
  void note_dial() noexcept { checked_at_ = loop_.now(); }
  /// Whether what is known is so old that requests should wait for the lookup.
  bool holds_requests() const noexcept { return armed(); }

 private:
  static constexpr clock::duration time_between_lookups = std::chrono::seconds(1);

  void look_up(clock::time_point now) noexcept;
  void take_answer() noexcept;

  xf::detail::loop_core& loop_;
  const net::resolver names_;
  const std::string name_;
  const std::uint16_t port_;
  observer& observer_;
  xfuture<std::vector<net::address>> lookup_;
  clock::time_point checked_at_;
};

}  // namespace xf::http::detail
