#pragma once

#include <string_view>

#include <xfuture/http/middleware.hpp>

#include "parts.hpp"

namespace xf::http::detail {

/// One request's line of an access log. What comes from the request is formatted at once, and the rest at the end.
class access_line {
 public:
  access_line(const request& incoming, log_format format);

  /// Without this, the status is 499 and the id is the request's own.
  void note_response(const response& answer);
  /// Takes the id from among the wire lines of some fields, if they have one.
  void note_id(std::string_view lines);
  /// Once.
  void note_user(std::string_view name);
  /// The whole line, with its line feed.
  xf::detail::byte_buffer finish(std::uint64_t body_bytes, bool is_complete) const;

 private:
  // The parts before and after the status and the size, and then the id.
  xf::detail::byte_buffer parts_;
  std::size_t front_end_ = 0;
  std::size_t back_end_ = 0;
  clock::time_point began_ = turn_began();
  int status_ = 499;
  log_format format_;
};

}  // namespace xf::http::detail
