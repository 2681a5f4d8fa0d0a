#include "http/src/coding/encoder.hpp"

#define ZLIB_CONST
#include <zlib.h>
#ifdef XFUTURE_HAS_BROTLI
#include <brotli/encode.h>
#endif
#ifdef XFUTURE_HAS_ZSTD
#include <zstd.h>
#endif

#include <array>
#include <csetjmp>
#include <new>

#include "http/src/coding/metered_heap.hpp"

namespace xf::http::coding {
namespace {

// With the settings here, running out of memory is the only way for an encoder to fail.
void require_memory(bool succeeded) {
  if (!succeeded) throw std::bad_alloc();
}

using output_block = std::array<char, std::size_t{16} * 1024>;

class gzip_encoder final : public encoder {
 public:
  gzip_encoder() {
    state_.zalloc = metered_heap::allocate_array;
    state_.zfree = metered_heap::deallocate;
    state_.opaque = &heap_;
    require_memory(deflateInit2(&state_, 4, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY) == Z_OK);
  }

  std::string encode(std::string_view input, bool is_last) override {
    std::string encoded;
    state_.next_in = reinterpret_cast<const Bytef*>(input.data());
    state_.avail_in = static_cast<uInt>(input.size());
    do {
      output_block block;
      state_.next_out = reinterpret_cast<Bytef*>(block.data());
      state_.avail_out = block.size();
      deflate(&state_, is_last ? Z_FINISH : Z_SYNC_FLUSH);
      encoded.append(block.data(), block.size() - state_.avail_out);
    } while (state_.avail_out == 0);
    return encoded;
  }

  std::size_t memory() const noexcept override { return heap_.size(); }

 private:
  metered_heap heap_;
  z_stream state_{};
};

#ifdef XFUTURE_HAS_BROTLI
// The library calls `exit` when its allocator gives null. So the allocator jumps out of the library instead, and the
// heap frees the state that was left half-made.
class brotli_encoder final : public encoder {
 public:
  brotli_encoder() {
    require_memory(guarded([this] {
      state_ = BrotliEncoderCreateInstance(allocate, deallocate, this);
      return state_ != nullptr;
    }));
    BrotliEncoderSetParameter(state_, BROTLI_PARAM_QUALITY, 4);
    BrotliEncoderSetParameter(state_, BROTLI_PARAM_LGWIN, 18);
  }

  std::string encode(std::string_view input, bool is_last) override {
    std::string encoded;
    const auto* next = reinterpret_cast<const std::uint8_t*>(input.data());
    std::size_t left = input.size();
    const BrotliEncoderOperation operation = is_last ? BROTLI_OPERATION_FINISH : BROTLI_OPERATION_FLUSH;
    do {
      output_block block;
      auto* into = reinterpret_cast<std::uint8_t*>(block.data());
      std::size_t room = block.size();
      require_memory(guarded(
          [&] { return BrotliEncoderCompressStream(state_, operation, &left, &next, &room, &into, nullptr) != 0; }));
      encoded.append(block.data(), block.size() - room);
    } while (left != 0 || BrotliEncoderHasMoreOutput(state_) != 0 || (is_last && BrotliEncoderIsFinished(state_) == 0));
    return encoded;
  }

  std::size_t memory() const noexcept override { return heap_.size(); }

 private:
  // No frame that the jump leaves has anything to destroy.
  template <class Call>
  bool guarded(const Call& call) noexcept {
    if (setjmp(way_out_) != 0) return false;  // NOLINT(cert-err52-cpp)
    return call();
  }

  static void* allocate(void* encoder, std::size_t size) noexcept {
    auto& self = *static_cast<brotli_encoder*>(encoder);
    void* const memory = metered_heap::allocate(&self.heap_, size);
    if (memory == nullptr) std::longjmp(self.way_out_, 1);  // NOLINT(cert-err52-cpp)
    return memory;
  }
  static void deallocate(void* encoder, void* memory) noexcept {
    metered_heap::deallocate(&static_cast<brotli_encoder*>(encoder)->heap_, memory);
  }

  metered_heap heap_;
  std::jmp_buf way_out_{};
  BrotliEncoderState* state_ = nullptr;
};
#endif

#ifdef XFUTURE_HAS_ZSTD
class zstd_encoder final : public encoder {
 public:
  zstd_encoder() {
    require_memory(state_ != nullptr);
    ZSTD_CCtx_setParameter(state_, ZSTD_c_windowLog, 18);
  }
  ~zstd_encoder() override { ZSTD_freeCCtx(state_); }

  std::string encode(std::string_view input, bool is_last) override {
    std::string encoded;
    ZSTD_inBuffer from{input.data(), input.size(), 0};
    for (std::size_t unflushed = 1; unflushed != 0;) {
      output_block block;
      ZSTD_outBuffer into{block.data(), block.size(), 0};
      unflushed = ZSTD_compressStream2(state_, &into, &from, is_last ? ZSTD_e_end : ZSTD_e_flush);
      require_memory(ZSTD_isError(unflushed) == 0);
      encoded.append(block.data(), into.pos);
    }
    return encoded;
  }

  std::size_t memory() const noexcept override { return ZSTD_sizeof_CCtx(state_); }

 private:
  ZSTD_CCtx* state_ = ZSTD_createCCtx();
};
#endif

}  // namespace

std::span<const std::string_view> encodable() noexcept {
  static constexpr auto names = std::to_array<std::string_view>({
#ifdef XFUTURE_HAS_ZSTD
      "zstd",
#endif
#ifdef XFUTURE_HAS_BROTLI
      "br",
#endif
      "gzip"});
  return names;
}

std::unique_ptr<encoder> make_encoder([[maybe_unused]] std::string_view name) {
#ifdef XFUTURE_HAS_ZSTD
  if (name == "zstd") return std::make_unique<zstd_encoder>();
#endif
#ifdef XFUTURE_HAS_BROTLI
  if (name == "br") return std::make_unique<brotli_encoder>();
#endif
  return std::make_unique<gzip_encoder>();
}

std::size_t memory_of_encoder(std::string_view name) noexcept {
  const std::size_t kibibytes = name == "gzip" ? 280 : name == "zstd" ? 1800 : 2048;
  return kibibytes * 1024;
}

std::string encode_whole(std::string_view name, std::string_view input) {
  constexpr std::size_t most_at_once = std::size_t{1} << 30;  // zlib counts in 32 bits
  const std::unique_ptr<encoder> made = make_encoder(name);
  std::string start;
  for (; input.size() > most_at_once; input.remove_prefix(most_at_once)) {
    start += made->encode(input.substr(0, most_at_once), false);
  }
  return std::move(start) + made->encode(input, true);
}

}  // namespace xf::http::coding
