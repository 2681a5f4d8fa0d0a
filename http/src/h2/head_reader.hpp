#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/internal/scratch.hpp"
#include "http/src/h2/hpack_table.hpp"
#include "http/src/h2/scheduler.hpp"
#include "http/src/machine/events.hpp"
#include "http/src/machine/request_rules.hpp"

namespace xf::http::h2 {

/// Where the pseudo-fields of a request stay while its head is reported.
struct pseudo_field_room {
  void release() noexcept {
    method.release();
    path.release();
    protocol.release();
  }

  detail::scratch<16> method;
  detail::scratch<128> path;
  detail::scratch<16> protocol;
};

/// Judges the fields of one block as they are decoded, and makes a head or trailers of them (RFC 9113, section 8).
class head_reader {
 public:
  enum class kind : std::uint8_t { request, response, trailers };

  /// The views in the head will point into `room`.
  head_reader(kind expected, const detail::request_limits& limits, pseudo_field_room& room) noexcept
      : limits_(limits), room_(room), kind_(expected) {}

  /// Throws a `connection_error` once the block is so far past the limit that even skipping the rest is too much work.
  void add(field entry, field_note& note);
  /// Fills `head`, whose `length` is what the fields announce. A refusal leaves the stream fit for an answer.
  detail::verdict finish(detail::incoming_head& head);

  /// After `finish`: the rule that the message breaks, for which its stream is reset. Null if there is none.
  const char* violation() const noexcept { return violation_; }
  h2::priority priority() const noexcept { return priority_; }

 private:
  void add_regular(field entry, field_note& note);
  void add_pseudo(field entry, field_note& note);
  void count(std::size_t size);
  bool takes_pseudo_field(field entry, field_note& note);
  bool keeps(field entry, detail::known_set bit);
  void add_line(field entry, detail::known_set bit);
  detail::verdict finish_request(detail::incoming_head& head);
  void finish_response(detail::incoming_head& head) noexcept;
  bool insist(bool holds, const char* violation) noexcept;
  /// It is the value of the first line.
  std::string_view authority_in(std::string_view lines) const noexcept;

  const detail::request_limits& limits_;
  pseudo_field_room& room_;
  xf::detail::byte_buffer lines_;
  xf::detail::byte_buffer cookies_;
  // No pseudo-field may be empty, so an empty one has not come.
  std::string_view method_, path_, protocol_;
  std::size_t authority_size_ = 0;  // once it has its line
  int status_ = 0;
  std::optional<std::uint64_t> length_;
  std::size_t size_ = 0;  // as HTTP/1.1 would write it
  const char* violation_ = nullptr;
  detail::verdict verdict_ = detail::well_formed;
  detail::known_set known_ = detail::known::none;
  h2::priority priority_;
  const kind kind_;
  bool has_scheme_ = false;
  bool scheme_is_http_ = false;
  bool past_pseudo_fields_ = false;
  bool expects_continue_ = false;
};

}  // namespace xf::http::h2
