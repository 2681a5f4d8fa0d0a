#include "http/src/client/upload.hpp"

#include "http/internal/access.hpp"

namespace xf::http::detail {
namespace {

// The system takes this much at once, so there is no need to be told when it has.
constexpr std::uint64_t largest_short_upload = std::uint64_t{16} * 1024;

}  // namespace

void upload::begin(h1::framing announced) noexcept {
  left_ = announced.kind == h1::framing_kind::chunked ? std::nullopt : std::optional(announced.length);
  all_written_ = !announced.has_body();
  is_long_ = !left_ || *left_ > largest_short_upload;
}

upload::progress upload::step(outgoing& message, request_wire& wire) {
  if (all_written_) return !is_long_ || wire.flushed() ? progress::ended : progress::stuck;
  if (access::source_of(message.content) == nullptr) {
    take(access::bytes_of(message.content), message, wire);
    take(std::nullopt, message, wire);
    return progress::moved;
  }
  if (!reading_.valid()) {
    if (!wire.has_room()) return progress::stuck;
    message.content_is_spent = true;
    reading_ = message.content.read();
  }
  if (!reading_.done()) return progress::stuck;
  take(std::exchange(reading_, {}).get(), message, wire);
  return progress::moved;
}

// With its last bytes the request looks whole, so a streamed body gets them out only by ending well.
void upload::take(piece next, outgoing& message, request_wire& wire) {
  if (left_ && (next ? next->size() > *left_ : *left_ != 0)) {
    throw exception(error_kind::state, "", "the request's body is not of the size that was announced");
  }
  if (!next) {
    if (!held_back_.empty()) wire.write_data(std::move(held_back_));
    wire.write_end(message.content.trailers());
    all_written_ = true;
    return;
  }
  if (next->empty()) return;
  if (left_) *left_ -= next->size();
  if (left_ == 0) {
    held_back_ = std::move(*next);
  } else {
    wire.write_data(std::move(*next));
  }
}

void upload::stop(outgoing& message) noexcept {
  held_back_ = {};
  if (!message.content_is_spent) return;
  reading_.cancel();
  if (!producer_.valid()) producer_ = access::source_of(message.content)->stop();
  if (!reading_.done()) return;
  if (reading_.state() == future_state::failed) static_cast<void>(std::move(reading_).result());
  reading_ = {};
}

const any_future* upload::awaited() noexcept {
  if (!reading_.done()) return &reading_;
  return producer_.done() ? nullptr : &producer_;
}

}  // namespace xf::http::detail
