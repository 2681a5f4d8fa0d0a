#include "http/src/client/download.hpp"

#include <string>

#include <xfuture/core/error.hpp>

namespace xf::http::detail {
namespace {

// With a block's own header, this is a size that the pool has.
constexpr std::size_t decoded_piece_size = (std::size_t{64} * 1024) - 64;

}  // namespace

void download::decode(incoming_head& head) {
  if (head.size == 0 || head.status == 206 || !head.fields.contains("content-encoding")) return;
  std::string codings;
  for (const std::string_view each : head.fields.get_all("content-encoding")) codings.append(each).append(",");
  decoder_ = coding::make_decoder(codings);
  if (decoder_ == nullptr) return;
  head.fields.erase("content-encoding");
  head.fields.erase("content-length");
  head.size.reset();
}

void download::check_size(std::uint64_t size) const {
  if (size <= limit) return;
  throw exception(
      error_kind::range, "",
      (decodes() ? "the decoded body is larger than " : "the body is larger than ") + std::to_string(limit) + " bytes");
}

std::optional<incoming_piece> download::next(request_wire& wire) {
  if (!decoder_has_more_ && !wire_ended_) {
    incoming_piece came = wire.read_body();
    if (came.data.empty() && !came.last) return std::nullopt;
    arrived_ += came.data.size();
    if (!decodes()) {
      check_size(arrived_);
      return came;
    }
    // Compression adds little at worst, so this stops only input that decodes to nothing for ever.
    if (arrived_ / 2 > decoded_piece_size) check_size(arrived_ / 2);
    encoded_ = std::move(came.data);
    wire_ended_ = came.last;
  }
  return decode_some();
}

incoming_piece download::decode_some() {
  xf::detail::byte_buffer out;
  const coding::step done = decoder_->decode(encoded_.view(), {out.prepare(decoded_piece_size), decoded_piece_size});
  encoded_.remove_prefix(done.consumed);
  decoder_has_more_ = done.consumed + done.produced != 0 || !encoded_.empty();
  check_size(decoded_ += done.produced);
  out.commit(done.produced);
  const bool last = wire_ended_ && !decoder_has_more_;
  if (last && arrived_ != 0 && !decoder_->finished()) {
    throw exception(error_kind::protocol, "", "the compressed body was cut short");
  }
  // A small piece does not keep the whole block alive.
  return {done.produced < decoded_piece_size / 4 ? bytes(out.view()) : out.take(), last};
}

}  // namespace xf::http::detail
