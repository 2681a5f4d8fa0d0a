#include "websocket/src/frame/deflate.hpp"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <new>

namespace xf::websocket::detail {
namespace {

using xf::detail::byte_buffer;

// It runs on a loop, and the default of 6 takes twice as long for a few percent.
constexpr int compression_level = 3;
constexpr int memory_level = 8;
constexpr std::size_t least_step = 256;
constexpr std::size_t largest_step = std::size_t{32} * 1024;
// Every message ends in these bytes, which are left out on the wire.
constexpr std::string_view flush_marker("\0\0\xFF\xFF", 4);
// Set in `data_type` between two blocks.
constexpr int between_blocks = 128;

// So that zlib's memory comes from where the program's other memory does.
z_stream unused_stream() noexcept {
  return {
      .zalloc = [](void*, uInt count, uInt size) { return ::operator new(std::size_t{count} * size, std::nothrow); },
      .zfree = [](void*, void* block) { ::operator delete(block); }};
}

void point_at(z_stream& stream, std::string_view input) noexcept {
  stream.next_in = reinterpret_cast<Bytef*>(const_cast<char*>(input.data()));
  stream.avail_in = static_cast<uInt>(input.size());
}

// Calls `inflate` or `deflate` once, with room for that many more bytes in `out`.
int run_into(int (*step)(z_streamp, int), int flush, z_stream& stream, byte_buffer& out, std::size_t room) {
  stream.next_out = reinterpret_cast<Bytef*>(out.prepare(room));
  stream.avail_out = static_cast<uInt>(room);
  const int status = step(&stream, flush);
  out.commit(room - stream.avail_out);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  return status;
}

}  // namespace

void deflater::deleter::operator()(z_stream* stream) const noexcept {
  ::deflateEnd(stream);
  delete stream;
}

void deflater::feed(std::string_view piece, bool is_last, int window_bits, byte_buffer& out) {
  if (stream_ == nullptr) {
    auto made = std::make_unique<z_stream>(unused_stream());
    if (deflateInit2(made.get(), compression_level, Z_DEFLATED, -window_bits, memory_level, Z_DEFAULT_STRATEGY) !=
        Z_OK) {
      throw std::bad_alloc();
    }
    stream_.reset(made.release());
  }
  point_at(*stream_, piece);
  const std::size_t room = std::clamp(piece.size() / 2, least_step, largest_step);
  do {
    run_into(::deflate, is_last ? Z_SYNC_FLUSH : Z_NO_FLUSH, *stream_, out, room);
  } while (stream_->avail_out == 0);
  if (is_last) out.truncate(out.size() - flush_marker.size());
}

bytes deflater::compress(std::string_view data, int window_bits) {
  byte_buffer out;
  feed(data, true, window_bits, out);
  return out.take();
}

bytes deflater::compress_alone(std::string_view data, int window_bits) {
  static thread_local std::array<deflater, most_window_bits - least_window_bits + 1> by_window;
  deflater& shared = by_window[static_cast<std::size_t>(window_bits - least_window_bits)];
  if (shared.stream_ != nullptr) ::deflateReset(shared.stream_.get());
  return shared.compress(data, window_bits);
}

struct inflater::state {
  z_stream stream = unused_stream();
  bool needs_marker = false;
  bool at_boundary = true;
};

void inflater::deleter::operator()(state* ended) const noexcept {
  ::inflateEnd(&ended->stream);
  delete ended;
}

std::unique_ptr<inflater::state, inflater::deleter>& inflater::spare() noexcept {
  static thread_local std::unique_ptr<state, deleter> kept;
  return kept;
}

inflater::outcome inflater::feed(std::string_view& piece, byte_buffer& out, std::size_t limit, std::size_t pause_at) {
  if (piece.empty()) return outcome::fine;
  if (state_ == nullptr) state_ = std::move(spare());
  if (state_ == nullptr) {
    auto made = std::make_unique<state>();
    if (inflateInit2(&made->stream, -most_window_bits) != Z_OK) throw std::bad_alloc();
    state_.reset(made.release());
  }
  z_stream& stream = state_->stream;
  point_at(stream, piece);
  do {
    const std::size_t likely = std::clamp(std::max(piece.size() * 4, out.size()), least_step, largest_step);
    const std::size_t until_pause = std::max(pause_at - std::min(pause_at, out.size()), least_step);
    const int status =
        run_into(::inflate, Z_SYNC_FLUSH, stream, out, std::min({likely, until_pause, limit + 1 - out.size()}));
    if (out.size() > limit) return outcome::too_large;
    if (status == Z_BUF_ERROR) break;
    if (status != Z_OK && status != Z_STREAM_END) return outcome::corrupt;
    state_->at_boundary = status == Z_STREAM_END || (stream.data_type & between_blocks) != 0;
    state_->needs_marker = status == Z_OK;
    // A peer may flush with a final block, and still go on with the same window.
    if (status == Z_STREAM_END) ::inflateResetKeep(&stream);
  } while (stream.avail_in != 0 ? out.size() < pause_at : stream.avail_out == 0);
  piece.remove_prefix(piece.size() - stream.avail_in);
  return outcome::fine;
}

inflater::outcome inflater::finish(byte_buffer& out, std::size_t limit) {
  if (state_ == nullptr || !state_->needs_marker) return outcome::fine;
  std::string_view marker = flush_marker;
  const outcome fed = feed(marker, out, limit, SIZE_MAX);
  state_->needs_marker = false;
  return fed == outcome::fine && !state_->at_boundary ? outcome::corrupt : fed;
}

void inflater::forget() noexcept {
  if (state_ == nullptr) return;
  ::inflateReset(&state_->stream);
  state_->needs_marker = false;
  spare() = std::move(state_);
}

}  // namespace xf::websocket::detail
