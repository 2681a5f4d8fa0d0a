#pragma once

#include <xfuture/http/server.hpp>

#include "http/internal/body_inlet.hpp"
#include "http/src/h1/request_parser.hpp"
#include "http/src/h2/stream.hpp"

namespace xf::http::detail {

/// Makes a request's body of what comes on its stream, and opens the stream's window as that is read.
class h2_intake final : private body_feed, private xf::detail::coarse_timer {
 public:
  h2_intake(h2::stream& source, const server_options& options) noexcept;

  /// A body that has all come, and is within the limit, is given as bytes in memory.
  body open(const h1::request_head& head);
  /// Passes on what has come since. This runs a reader's listeners.
  void feed() noexcept;
  /// The response's head is about to go out.
  void before_head();

  /// Whether a body has yet to hear of its end.
  bool is_open() const noexcept { return static_cast<bool>(body_); }
  std::optional<xf::error> excess() const noexcept { return body_.excess(); }

 private:
  void on_body_wanted() noexcept override;
  void on_body_taken(std::size_t size) noexcept override { source_.open_window(size); }
  void on_body_dropped() noexcept override;

  void take_in();
  void send_continue();
  void give_up(const xf::error& why) noexcept;
  bool is_awaited() const noexcept;
  void on_time() noexcept;

  h2::stream& source_;
  const server_options& options_;
  body_inlet body_;
  std::uint64_t announced_ = 0;
  bool owes_continue_ = false;
};

}  // namespace xf::http::detail
