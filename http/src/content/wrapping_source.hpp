#pragma once

#include "http/internal/access.hpp"

namespace xf::http::detail {

/// A source that gives the bytes of a streamed body, and passes every call on to it. An heir overrides what it changes.
class wrapping_source : public counted_source {
 public:
  explicit wrapping_source(body streamed) noexcept : wrapped_(std::move(streamed)) {}

  xfuture<piece> read() override { return wrapped_.read(); }
  std::optional<std::uint64_t> size() const noexcept override { return wrapped_.size(); }
  headers trailers() const override { return wrapped_.trailers(); }
  std::optional<loop_handle> home() const noexcept override { return inner().home(); }
  account_handle account() const noexcept override { return inner().account(); }
  bytes give_gathered(bytes whole, memory_charge charge) override {
    return inner().give_gathered(std::move(whole), std::move(charge));
  }
  void note_use(body_use use) noexcept override { inner().note_use(use); }
  any_future stop() noexcept override { return inner().stop(); }
  void set_limits(std::optional<std::uint64_t> most, std::optional<clock::duration> stall) noexcept override {
    inner().set_limits(most, stall);
  }
  void note_draining(const token& notice) override { inner().note_draining(notice); }
  void expect_room(std::size_t room) noexcept override { inner().expect_room(room); }

 private:
  body_source& inner() const noexcept { return *access::source_of(wrapped_); }

  body wrapped_;
};

}  // namespace xf::http::detail
