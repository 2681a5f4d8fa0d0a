#pragma once

#include <memory>

#include "http/src/client/request_wire.hpp"
#include "http/src/coding/decoder.hpp"

namespace xf::http::detail {

/// Takes the body of a response from a wire, and undoes its content codings.
class download {
 public:
  /// If `head` names codings that are all known, it loses the fields that describe the encoded body.
  void decode(incoming_head& head);
  bool decodes() const noexcept { return decoder_ != nullptr; }
  /// Throws a `range` error if a body of that size is past `limit`.
  void check_size(std::uint64_t size) const;

  /// Nothing if it has to wait for the wire. A piece may be empty. Throws if the body is broken or too large.
  std::optional<incoming_piece> next(request_wire& wire);

  std::uint64_t limit = 0;

 private:
  incoming_piece decode_some();

  std::unique_ptr<coding::decoder> decoder_;
  bytes encoded_;
  std::uint64_t arrived_ = 0;
  std::uint64_t decoded_ = 0;
  bool wire_ended_ = false;
  bool decoder_has_more_ = false;
};

}  // namespace xf::http::detail
