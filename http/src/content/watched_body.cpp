#include "http/src/content/watched_body.hpp"

#include <xfuture/core/detail/follower.hpp>

#include "core/internal/ending.hpp"
#include "http/internal/access.hpp"
#include "http/src/content/wrapping_source.hpp"

namespace xf::http::detail {
namespace {

class watched_source final : public wrapping_source {
 public:
  watched_source(body content, progress_callback watcher)
      : wrapping_source(std::move(content)), watcher_(std::move(watcher)), seen_{0, size()} {}

 private:
  class watched_read final : public xf::detail::follower<piece> {
   public:
    explicit watched_read(watched_source& owner) : owner_(&owner) {}

    xfuture<piece> source;

   private:
    void source_ended() noexcept override {
      auto& owner = static_cast<watched_source&>(*owner_);
      if (xf::detail::has_value(source)) owner.note(source.get());
      owner.refusal_ ? static_cast<void>(out_.fail(*owner.refusal_)) : xf::detail::forward_ending(source, out_);
    }

    counted<body_source> owner_;
  };

  xfuture<piece> read() override {
    if (refusal_) return failed<piece>(*refusal_);
    auto reading = std::make_unique<watched_read>(*this);
    reading->source = wrapping_source::read();
    watched_read* const started = reading.release();
    return started->follow(started->source, xf::detail::cancellation::forward);
  }

  void note(const piece& given) noexcept {
    if (!given || given->empty()) return;
    seen_.done += given->size();
    try {
      watcher_(seen_);
    } catch (...) {
      refusal_ = xf::detail::current_error();
    }
  }

  progress_callback watcher_;
  transfer_progress seen_;
  std::optional<xf::error> refusal_;  // a piece is lost with it, so it fails every later read too
};

}  // namespace

body watched(body content, const progress_callback& watcher) {
  const std::optional<std::uint64_t> total = content.size();
  watcher({0, total});
  if (content.in_memory()) {
    if (total != 0) watcher({*total, total});
    return content;
  }
  const std::size_t limit = access::buffer_limit_of(content);
  body made = access::adopt(new watched_source(std::move(content), watcher));
  access::set_buffer_limit(made, limit);
  return made;
}

}  // namespace xf::http::detail
