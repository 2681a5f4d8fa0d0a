#include "http/src/content/decoded_body.hpp"

#include <algorithm>
#include <memory>
#include <string>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/content/read_lock.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http {
namespace detail {
namespace {

constexpr std::size_t decoded_piece = std::size_t{60} * 1024;
// Decoding is about so many times as fast as compressing.
constexpr std::size_t decoding_speed = 4;

class decoded_source final : public counted_source {
 public:
  decoded_source(body encoded, std::unique_ptr<coding::decoder> decoder, std::uint64_t limit,
                 unique_function<xf::error(const xf::error&)> explain)
      : input_(std::move(encoded)),
        lock_(input_),
        decoder_(std::move(decoder)),
        unread_(decoder_->account()),
        limit_(limit),
        explain_(std::move(explain)) {}

 private:
  xfuture<piece> read() override {
    return lock_.run([this, self = counted<body_source>(this)](permit held) { return pull(self, std::move(held)); });
  }

  xfuture<piece> pull(counted<body_source> /*self*/, permit /*held*/) {
    for (;;) {
      if (fault_) refuse(fault_->is(error_kind::protocol) ? explain_(*fault_) : *fault_);
      if (!refusal_ && is_too_large()) {
        refuse(
            explain_({error_kind::range, "", "the decoded body is larger than " + std::to_string(limit_) + " bytes"}));
      }
      if (refusal_) refusal_->raise();
      if (!ready_.empty()) co_return std::exchange(ready_, {});
      if (decoder_ == nullptr) co_return std::nullopt;
      if (has_more_) {
        if (decoder_->may_take_long(encoded_.view())) {
          co_await run_off_loop(account(), [this](const token& /*stop*/) { decode_some(); });
        } else {
          if (is_turn_over()) co_await wait_for_turn(account());
          count_work(decode_some() / decoding_speed);
        }
      } else if (piece next = co_await input_.read()) {
        arrived_ += next->size();
        encoded_ = std::move(*next);
        unread_.set(encoded_.size());
        has_more_ = true;
      } else if (arrived_ == 0 || decoder_->finished()) {
        decoder_.reset();
      } else {
        refuse(explain_({error_kind::protocol, "", "the compressed body was cut short"}));
      }
    }
  }

  // Returns how many bytes went in and came out. It may run off the loop.
  std::size_t decode_some() {
    xf::detail::byte_buffer out;
    const std::span<char> room(out.prepare(decoded_piece), decoded_piece);
    coding::step done;
    try {
      done = decoder_->decode(encoded_.view().substr(0, decoded_piece), room);
    } catch (...) {
      fault_ = xf::detail::current_error();
    }
    encoded_.remove_prefix(done.consumed);
    if (encoded_.empty()) unread_.set(0);
    has_more_ = done.consumed + done.produced != 0 || !encoded_.empty();
    decoded_ += done.produced;
    out.commit(done.produced);
    // A small piece does not keep the whole block alive.
    ready_ = done.produced < decoded_piece / 4 ? bytes(out.view()) : out.take();
    return done.consumed + done.produced;
  }

  // Compression adds little at worst, so the second test stops only input that decodes to nothing for ever.
  bool is_too_large() const noexcept {
    return decoded_ > limit_ || arrived_ / 2 > std::max<std::uint64_t>(limit_, decoded_piece);
  }

  void refuse(const xf::error& why) noexcept {
    refusal_ = why;
    fault_.reset();
    decoder_.reset();
    encoded_ = ready_ = {};
    unread_.set(0);
  }

  account_handle account() const noexcept override { return unread_.account(); }
  std::optional<std::uint64_t> size() const noexcept override { return std::nullopt; }
  headers trailers() const override { return input_.trailers(); }
  std::optional<loop_handle> home() const noexcept override { return lock_.home(); }
  void note_use(body_use use) noexcept override {
    if (body_source* source = access::source_of(input_)) source->note_use(use);
  }
  void set_limits(std::optional<std::uint64_t> size, std::optional<clock::duration> stall) noexcept override {
    if (body_source* source = access::source_of(input_)) source->set_limits(size, stall);
  }

  body input_;
  read_lock lock_;
  std::unique_ptr<coding::decoder> decoder_;  // until the end
  memory_charge unread_;
  const std::uint64_t limit_;
  unique_function<xf::error(const xf::error&)> explain_;
  bytes encoded_;
  bytes ready_;
  std::uint64_t arrived_ = 0;
  std::uint64_t decoded_ = 0;
  std::optional<xf::error> fault_;  // the decoder's, until it is explained
  std::optional<xf::error> refusal_;
  bool has_more_ = false;
};

std::unique_ptr<coding::decoder> decoder_for(const std::string& codings, const account_handle& account) {
  try {
    if (std::unique_ptr<coding::decoder> made = coding::make_decoder(codings, account)) return made;
  } catch (const exception& fault) {
    if (fault.error().is(error_kind::protocol)) throw error(415, fault.what());
    throw;
  }
  throw error(415, "the body's Content-Encoding is not among " + std::string(coding::decodable()));
}

}  // namespace

body decoded(body encoded, std::unique_ptr<coding::decoder> decoder, std::uint64_t limit,
             unique_function<xf::error(const xf::error&)> explain) {
  const std::size_t buffer_limit = access::buffer_limit_of(encoded);
  body made = access::adopt(new decoded_source(std::move(encoded), std::move(decoder), limit, std::move(explain)));
  access::set_buffer_limit(made, buffer_limit);
  return made;
}

}  // namespace detail

void decode_body(request& incoming) {
  std::string codings;
  for (std::string_view list : incoming.headers().get_all("content-encoding")) {
    while (!list.empty()) {
      const std::string_view name = detail::trim(detail::take_until(list, ','));
      if (!name.empty() && !detail::equals_ignoring_case(name, "identity")) codings.append(name).append(",");
    }
  }
  if (codings.empty()) return;
  std::unique_ptr<coding::decoder> decoder = detail::decoder_for(codings, detail::access::account_of(incoming));
  body& content = incoming.body();
  const std::uint64_t limit = detail::access::data_of(incoming).max_decoded_body;
  content = detail::decoded(std::move(content), std::move(decoder), limit, [](const xf::error& fault) {
    return detail::status_error(fault.is(error_kind::range) ? 413 : 400, fault.kind(), fault.message());
  });
  detail::access::set_client_limit(content, detail::access::buffer_limit_of(content));
  incoming.headers().erase("content-encoding");
  incoming.headers().erase("content-length");
}

}  // namespace xf::http
