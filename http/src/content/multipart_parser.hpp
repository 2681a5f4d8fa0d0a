#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include <xfuture/http/headers.hpp>

namespace xf::http::detail {

enum class multipart_event : std::uint8_t {
  need_more,  ///< all of the input has been consumed
  head,       ///< a part begins: call `take_head`
  data,
  part_end,
  refused,  ///< and so is every later step
};

struct multipart_step {
  multipart_event event = multipart_event::need_more;
  std::size_t consumed = 0;
  std::string_view data = {};  ///< a view of the input or of the parser, until the next step; or why it was refused
  int status = 0;              ///< of a refusal
};

/// Splits a multipart body into its parts. It does no I/O, and keeps only one part's head and the text around them.
class multipart_parser {
 public:
  static constexpr std::size_t longest_boundary = 200;
  /// Of a part's head, and of the text before the first part and after the last.
  static constexpr std::size_t longest_head = std::size_t{16} * 1024;

  static bool is_boundary(std::string_view text) noexcept;
  multipart_parser(std::string_view boundary, std::size_t max_parts);

  /// Call it with what is not yet consumed, until it needs more.
  multipart_step step(std::string_view input);
  headers take_head() noexcept { return std::move(fields_); }
  /// What its buffers take.
  std::size_t memory() const noexcept {
    return candidate_.capacity() + released_.capacity() + head_.capacity() + ignored_.capacity();
  }
  /// Whether the body is whole if the input ends here.
  bool finished() const noexcept { return place_ >= place::last_line && place_ != place::refused; }

 private:
  enum class place : std::uint8_t { preamble, head, content, last_line, last_line_feed, epilogue, refused };
  enum class match : std::uint8_t { partial, failed, next_part, last_part };

  multipart_step scan(std::string_view input);
  multipart_step follow_candidate(std::string_view input);
  match extend_candidate(char next);
  multipart_step pass(std::string_view data, std::size_t consumed);
  multipart_step end_last_line(char next);
  multipart_step read_head(std::string_view input);
  bool parse_head();
  void start_line();
  multipart_step refuse(int status, std::string_view reason);

  std::string delimiter_;    // CRLF, two hyphens and the boundary
  std::string candidate_;    // what has come of a possible delimiter's line
  std::size_t implied_ = 0;  // how much of its start was never in the content
  std::string released_;
  std::string head_;
  headers fields_;
  std::size_t parts_left_;
  std::string ignored_;  // the text outside the parts, in lower case
  multipart_step refusal_;
  place place_ = place::preamble;
};

}  // namespace xf::http::detail
