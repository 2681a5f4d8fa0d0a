#include "http/src/content/encoded_body.hpp"

#include <algorithm>
#include <memory>

#include <xfuture/core/coroutine.hpp>

#include "http/src/coding/encoder.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/content/read_lock.hpp"

namespace xf::http::detail {
namespace {

class encoded_source final : public counted_source {
 public:
  encoded_source(body plain, std::string_view name, memory_charge room)
      : input_(std::move(plain)), lock_(input_), name_(name), state_(std::move(room)), unread_(state_.account()) {}

 private:
  xfuture<piece> read() override {
    return lock_.run([this, self = counted<body_source>(this)](permit held) { return pull(self, std::move(held)); });
  }

  xfuture<piece> pull(counted<body_source> /*self*/, permit /*held*/) {
    if (failure_) failure_->raise();
    if (has_ended_) co_return std::nullopt;
    while (plain_.empty() && !input_has_ended_) {
      piece next = co_await input_.read();
      input_has_ended_ = !next;
      if (next) plain_ = std::move(*next);
      unread_.set(plain_.size());
    }
    if (is_turn_over()) co_await wait_for_turn(account());
    try {
      co_return encode_some();
    } catch (...) {
      failure_ = xf::detail::current_error();
      drop_encoder();
      throw;
    }
  }

  bytes encode_some() {
    if (encoder_ == nullptr) {
      encoder_ = coding::make_encoder(name_);
      count_work(coding::cost_of_an_encoder);
    }
    const std::string_view slice = plain_.view().substr(0, work_in_a_turn);
    count_work(slice.size());
    bytes made = encoder_->encode(slice, input_has_ended_);
    plain_.remove_prefix(slice.size());
    if (plain_.empty()) unread_.set(0);
    state_.set(std::max(state_.size(), encoder_->memory()));
    has_ended_ = input_has_ended_;
    if (has_ended_) drop_encoder();
    return made;
  }

  void drop_encoder() noexcept {
    encoder_.reset();
    state_.set(0);
  }

  std::optional<std::uint64_t> size() const noexcept override { return std::nullopt; }
  headers trailers() const override { return input_.trailers(); }
  std::optional<loop_handle> home() const noexcept override { return lock_.home(); }
  account_handle account() const noexcept override { return state_.account(); }
  any_future stop() noexcept override {
    body_source* const source = access::source_of(input_);
    return source != nullptr ? source->stop() : any_future();
  }
  void note_use(body_use use) noexcept override {
    if (body_source* source = access::source_of(input_)) source->note_use(use);
  }
  void note_draining(const token& notice) override {
    if (body_source* source = access::source_of(input_)) source->note_draining(notice);
  }

  body input_;
  read_lock lock_;
  const std::string_view name_;
  memory_charge state_;
  memory_charge unread_;
  std::unique_ptr<coding::encoder> encoder_;
  bytes plain_;
  std::optional<xf::error> failure_;
  bool input_has_ended_ = false;
  bool has_ended_ = false;
};

}  // namespace

body encoded(body plain, std::string_view name, memory_charge room) {
  return access::adopt(new encoded_source(std::move(plain), name, std::move(room)));
}

}  // namespace xf::http::detail
