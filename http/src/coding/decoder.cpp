#include "http/src/coding/decoder.hpp"

#define ZLIB_CONST
#include <zlib.h>
#ifdef XFUTURE_HAS_BROTLI
#include <brotli/decode.h>
#endif
#ifdef XFUTURE_HAS_ZSTD
#include <zstd.h>
#include <zstd_errors.h>
#endif

#include <algorithm>
#include <array>
#include <new>
#include <optional>
#include <string>

#include <xfuture/core/error.hpp>

#include "http/src/coding/metered_heap.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http::coding {
namespace {

constexpr std::size_t most_codings = 4;

[[noreturn]] void refuse_data(std::string_view coding, const char* fault) {
  throw exception(error_kind::protocol, "the " + std::string(coding) + " data is malformed",
                  fault != nullptr ? fault : "");
}

// Like browsers, it ignores what follows the end, unless that is another member of a gzip file. And like them
// it does without a gzip trailer, which some servers never write. A part of one shows that the data was cut.
class zlib_decoder final : public decoder {
 public:
  zlib_decoder(bool gzip, const detail::account_handle& account) : decoder(account), heap_(account), gzip_(gzip) {
    state_.zalloc = metered_heap::allocate_array;
    state_.zfree = metered_heap::deallocate;
    state_.opaque = &heap_;
    inflateInit2(&state_, gzip ? MAX_WBITS + 16 : MAX_WBITS);
    heap_.throw_if_refused();
  }

  step decode(std::string_view input, std::span<char> output) override {
    if (!input.empty()) choose_format(static_cast<unsigned char>(input.front()));
    if (place_ != place::inside) return {input.size(), 0};
    input = input.substr(0, std::size_t{1} << 30);
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = static_cast<uInt>(input.size());
    state_.next_out = reinterpret_cast<Bytef*>(output.data());
    state_.avail_out = static_cast<uInt>(output.size());
    const int outcome = inflate_blocks();
    heap_.throw_if_refused();
    if (outcome == Z_STREAM_END) {
      place_ = place::at_end;
    } else if (outcome != Z_OK && outcome != Z_BUF_ERROR) {
      refuse_data(gzip_ ? "gzip" : "deflate", state_.msg);
    }
    return {input.size() - state_.avail_in, output.size() - state_.avail_out};
  }

  bool finished() const noexcept override {
    return place_ >= place::at_end || (gzip_ && blocks_end_ == state_.total_in);
  }

 private:
  enum class place : std::uint8_t { at_start, inside, at_end, past_end };

  // The bits of zlib's `data_type`.
  static constexpr int in_last_block = 64;
  static constexpr int after_block = 128;

  // Only by stopping after each block does zlib tell where the last one ends.
  int inflate_blocks() noexcept {
    for (;;) {
      const int outcome = inflate(&state_, Z_BLOCK);
      if ((outcome != Z_OK && outcome != Z_BUF_ERROR) || (state_.data_type & after_block) == 0) return outcome;
      if ((state_.data_type & in_last_block) != 0) blocks_end_ = state_.total_in;
    }
  }

  void choose_format(unsigned first_byte) noexcept {
    if (place_ == place::at_start) {
      // Some servers send "deflate" without zlib's wrapper, whose first byte no compressor begins a bare stream with.
      const bool wrapped = (first_byte & 0x0fU) == Z_DEFLATED && first_byte < 0x80;
      if (!gzip_ && !wrapped) inflateReset2(&state_, -MAX_WBITS);
      place_ = place::inside;
    } else if (place_ == place::at_end) {
      place_ = gzip_ && first_byte == 0x1f && inflateReset(&state_) == Z_OK ? place::inside : place::past_end;
      blocks_end_.reset();
    }
  }

  metered_heap heap_;
  z_stream state_{};
  std::optional<uLong> blocks_end_;  // in the input of this member
  const bool gzip_;
  place place_ = place::at_start;
};

#ifdef XFUTURE_HAS_BROTLI
// It fills its whole window before it gives any output, and a few bytes can fill 16 MiB.
class brotli_decoder final : public decoder {
 public:
  explicit brotli_decoder(const detail::account_handle& account) : decoder(account), heap_(account) {
    heap_.throw_if_refused();
  }

  step decode(std::string_view input, std::span<char> output) override {
    if (finished()) return {input.size(), 0};
    if (BrotliDecoderHasMoreOutput(state_) != 0) {
      std::size_t size = output.size();
      const std::uint8_t* const decoded = BrotliDecoderTakeOutput(state_, &size);
      std::copy_n(reinterpret_cast<const char*>(decoded), size, output.data());
      if (size != 0) return {0, size};
    }
    if (!first_byte_ && !input.empty()) first_byte_ = input.front();
    std::size_t input_left = input.size();
    std::size_t output_left = output.size();
    const auto* next_in = reinterpret_cast<const std::uint8_t*>(input.data());
    auto* next_out = reinterpret_cast<std::uint8_t*>(output.data());
    outcome_ = BrotliDecoderDecompressStream(state_, &input_left, &next_in, &output_left, &next_out, nullptr);
    if (outcome_ == BROTLI_DECODER_RESULT_ERROR) {
      heap_.throw_if_refused();
      refuse_data("brotli", BrotliDecoderErrorString(BrotliDecoderGetErrorCode(state_)));
    }
    return {input.size() - input_left, output.size() - output_left};
  }

  bool finished() const noexcept override { return BrotliDecoderIsFinished(state_) != 0; }

  bool may_take_long(std::string_view input) const noexcept override {
    if (finished() || BrotliDecoderHasMoreOutput(state_) != 0) return false;
    if (input.empty() && outcome_ == BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT) return false;
    return can_pass_a_mebibyte(static_cast<unsigned char>(first_byte_ ? *first_byte_ : input.front()));
  }

 private:
  // The first byte tells the window's size, whether the first block is the last, and how many digits its length has.
  static bool can_pass_a_mebibyte(unsigned first_byte) noexcept {
    const bool has_large_window = (first_byte & 0x09U) == 0x09;
    const bool is_one_short_block = (first_byte & 0x90U) == 0x10;
    return has_large_window && !is_one_short_block;
  }

  std::optional<char> first_byte_;
  BrotliDecoderResult outcome_ = BROTLI_DECODER_RESULT_NEEDS_MORE_INPUT;
  metered_heap heap_;
  BrotliDecoderState* const state_ =
      BrotliDecoderCreateInstance(metered_heap::allocate, metered_heap::deallocate, &heap_);
};
#endif

#ifdef XFUTURE_HAS_ZSTD
// Its stable interface takes no allocator. So a window is charged just after it is made, while it is still untouched.
class zstd_decoder final : public decoder {
 public:
  explicit zstd_decoder(const detail::account_handle& account) : decoder(account), charge_(account) {
    if (state_ == nullptr) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(state_, ZSTD_d_windowLogMax, 23);  // 8 MiB, the most that HTTP allows
    charge_.set(ZSTD_sizeof_DCtx(state_));
  }
  ~zstd_decoder() override { ZSTD_freeDCtx(state_); }

  step decode(std::string_view input, std::span<char> output) override {
    if (input.empty() && !has_more_) return {};
    ZSTD_inBuffer in{input.data(), input.size(), 0};
    ZSTD_outBuffer out{output.data(), output.size(), 0};
    const std::size_t outcome = ZSTD_decompressStream(state_, &out, &in);
    if (ZSTD_getErrorCode(outcome) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(outcome) != 0) refuse_data("zstd", ZSTD_getErrorName(outcome));
    charge_.require(ZSTD_sizeof_DCtx(state_));
    between_frames_ = outcome == 0;
    has_more_ = !between_frames_ && out.pos == out.size;
    return {in.pos, out.pos};
  }

  bool finished() const noexcept override { return between_frames_; }

 private:
  detail::memory_charge charge_;
  ZSTD_DCtx* const state_ = ZSTD_createDCtx();
  bool between_frames_ = false;
  bool has_more_ = false;
};
#endif

class decoder_chain final : public decoder {
 public:
  decoder_chain(std::unique_ptr<decoder> outer, std::unique_ptr<decoder> inner) noexcept
      : decoder(outer->account()), outer_(std::move(outer)), inner_(std::move(inner)) {}

  step decode(std::string_view input, std::span<char> output) override {
    step total;
    while (total.produced == 0) {
      const step second = inner_->decode(between_, output);
      between_.remove_prefix(second.consumed);
      total.produced = second.produced;
      // The caller limits only what goes in and what comes out, so a middle layer must not grow for nothing.
      fruitless_ = second.produced != 0 ? fruitless_ - std::min(fruitless_, 2 * second.produced) : fruitless_;
      fruitless_ += second.consumed;
      if (fruitless_ > most_fruitless) refuse_data("layered", "it expands to data that decodes to nothing");
      if (!between_.empty() || total.produced != 0) continue;
      const step first = outer_->decode(input.substr(total.consumed), room_);
      if (first.consumed + first.produced == 0) break;
      total.consumed += first.consumed;
      between_ = {room_.data(), first.produced};
    }
    return total;
  }

  bool finished() const noexcept override { return outer_->finished() && inner_->finished(); }
  bool may_take_long(std::string_view /*input*/) const noexcept override { return true; }

 private:
  static constexpr std::size_t most_fruitless = std::size_t{32} * 1024 * 1024;

  std::unique_ptr<decoder> outer_;
  std::unique_ptr<decoder> inner_;
  std::array<char, std::size_t{16} * 1024> room_{};
  std::string_view between_;
  std::size_t fruitless_ = 0;
};

std::unique_ptr<decoder> decoder_named(std::string_view name, const detail::account_handle& account) {
  using detail::equals_ignoring_case;
  if (equals_ignoring_case(name, "gzip") || equals_ignoring_case(name, "x-gzip")) {
    return std::make_unique<zlib_decoder>(true, account);
  }
  if (equals_ignoring_case(name, "deflate")) return std::make_unique<zlib_decoder>(false, account);
#ifdef XFUTURE_HAS_BROTLI
  if (equals_ignoring_case(name, "br")) return std::make_unique<brotli_decoder>(account);
#endif
#ifdef XFUTURE_HAS_ZSTD
  if (equals_ignoring_case(name, "zstd")) return std::make_unique<zstd_decoder>(account);
#endif
  return nullptr;
}

}  // namespace

std::unique_ptr<decoder> make_decoder(std::string_view codings, const detail::account_handle& account) {
  std::unique_ptr<decoder> all;
  for (std::size_t count = 0; !codings.empty();) {
    const std::string_view name = detail::trim(detail::take_until(codings, ','));
    if (name.empty() || detail::equals_ignoring_case(name, "identity")) continue;
    if (++count > most_codings) throw exception(error_kind::protocol, "", "the body has more than four codings");
    std::unique_ptr<decoder> outer = decoder_named(name, account);
    if (outer == nullptr) return nullptr;
    all = all == nullptr ? std::move(outer) : std::make_unique<decoder_chain>(std::move(outer), std::move(all));
  }
  return all;
}

std::string_view decodable() noexcept {
  return "gzip, deflate"
#ifdef XFUTURE_HAS_BROTLI
         ", br"
#endif
#ifdef XFUTURE_HAS_ZSTD
         ", zstd"
#endif
      ;
}

}  // namespace xf::http::coding
