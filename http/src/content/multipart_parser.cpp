#include "http/src/content/multipart_parser.hpp"

#include <algorithm>
#include <iterator>

#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::detail {
namespace {

constexpr std::string_view line_end = "\r\n";
constexpr std::size_t longest_padding = 64;

// Where a delimiter starts, or may start once more has come. Only its first byte is a CR, so the search is linear.
std::size_t start_of_candidate(std::string_view input, std::string_view delimiter) noexcept {
  if (const std::size_t found = input.find(delimiter); found != std::string_view::npos) return found;
  const std::string_view tail = input.substr(input.size() - std::min(input.size(), delimiter.size()));
  const std::size_t last = tail.rfind('\r');
  const bool may_be = last != std::string_view::npos && delimiter.starts_with(tail.substr(last));
  return may_be ? input.size() - tail.size() + last : input.size();
}

}  // namespace

bool multipart_parser::is_boundary(std::string_view text) noexcept {
  return !text.empty() && text.size() <= longest_boundary && span_of<char_class::text>(text) == text.size();
}

multipart_parser::multipart_parser(std::string_view boundary, std::size_t max_parts)
    : delimiter_("\r\n--" + std::string(boundary)), parts_left_(max_parts) {
  start_line();
}

// A delimiter needs no CRLF of its own at the start of the body, nor after a head.
void multipart_parser::start_line() {
  candidate_ = line_end;
  implied_ = line_end.size();
}

multipart_step multipart_parser::step(std::string_view input) {
  multipart_step last;
  for (std::size_t consumed = 0;;) {
    if (place_ == place::refused) return refusal_;
    if (last.event != multipart_event::need_more || consumed == input.size()) {
      last.consumed = consumed;
      return last;
    }
    const std::string_view rest = input.substr(consumed);
    switch (place_) {
      case place::head: last = read_head(rest); break;
      case place::last_line:
      case place::last_line_feed: last = end_last_line(rest.front()); break;
      case place::epilogue: last = pass(rest, rest.size()); break;
      default: last = scan(rest);
    }
    consumed += last.consumed;
  }
}

multipart_step multipart_parser::scan(std::string_view input) {
  const std::size_t plain = candidate_.empty() ? start_of_candidate(input, delimiter_) : 0;
  return plain != 0 ? pass(input.substr(0, plain), plain) : follow_candidate(input);
}

multipart_step multipart_parser::follow_candidate(std::string_view input) {
  for (std::size_t at = 0; at < input.size(); ++at) {
    const match outcome = extend_candidate(input[at]);
    if (outcome == match::partial) continue;
    released_.assign(candidate_, std::exchange(implied_, 0));
    candidate_.clear();
    if (outcome == match::failed) return pass(released_, at);

    const bool ends_a_part = place_ == place::content;
    place_ = outcome == match::last_part ? place::last_line : place::head;
    head_ = line_end;
    return {ends_a_part ? multipart_event::part_end : multipart_event::need_more, at + 1};
  }
  return {.consumed = input.size()};
}

// A line that only starts like a delimiter is content.
multipart_parser::match multipart_parser::extend_candidate(char next) {
  bool fits = false;
  if (candidate_.size() < delimiter_.size()) {
    fits = next == delimiter_[candidate_.size()];
  } else if (const std::string_view after = std::string_view(candidate_).substr(delimiter_.size()); after == "-") {
    return next == '-' ? match::last_part : match::failed;
  } else if (after.ends_with('\r')) {
    return next == '\n' ? match::next_part : match::failed;
  } else {
    fits = next == '\r' || (next == '-' && after.empty()) || (is_blank(next) && after.size() < longest_padding);
  }
  if (fits) candidate_ += next;
  return fits ? match::partial : match::failed;
}

multipart_step multipart_parser::pass(std::string_view data, std::size_t consumed) {
  if (place_ == place::content)
    return {data.empty() ? multipart_event::need_more : multipart_event::data, consumed, data};
  if (ignored_.size() + data.size() > longest_head)
    return refuse(400, "the form has more than 16 KiB outside its parts: is its boundary right?");
  // The sender meant this for a part, and to skip it would lose a field in silence.
  constexpr std::string_view start_of_part = "content-disposition:";
  const std::size_t searched = ignored_.size() - std::min(ignored_.size(), start_of_part.size());
  std::ranges::transform(data, std::back_inserter(ignored_), to_lower);
  if (ignored_.find(start_of_part, searched) != std::string::npos)
    return refuse(400, "the form has a part outside its boundaries: is each on a line of its own, with CRLF?");
  return {.consumed = consumed};
}

// Other readers take a line that goes on after the last boundary for content, and so would see other parts.
multipart_step multipart_parser::end_last_line(char next) {
  if (next == '\n') {
    place_ = place::epilogue;
  } else if (place_ == place::last_line_feed || (next != '\r' && !is_blank(next))) {
    return refuse(400, "the form has text after its last boundary, on the same line");
  } else if (next == '\r') {
    place_ = place::last_line_feed;
  }
  return pass({&next, 1}, 1);
}

// `head_` starts with the CRLF of the delimiter's line, so an empty head ends like any other.
multipart_step multipart_parser::read_head(std::string_view input) {
  const std::size_t count = std::min(input.find('\n'), input.size() - 1) + 1;
  if (head_.size() - line_end.size() + count > longest_head)
    return refuse(413, "a part of the form has a head of more than 16 KiB");
  head_.append(input.substr(0, count));
  if (!head_.ends_with("\r\n\r\n")) return {.consumed = count};
  if (parts_left_-- == 0) return refuse(413, "the form has too many parts");
  if (!parse_head()) return refuse(400, "a part of the form has a malformed head");
  place_ = place::content;
  start_line();
  return {multipart_event::head, count};
}

bool multipart_parser::parse_head() {
  fields_ = {};
  std::string_view rest = std::string_view(head_).substr(line_end.size());
  while (rest != line_end) {
    std::string line;
    do {  // libraries that were made for mail fold long lines
      const std::size_t end = rest.find(line_end);
      line.append(rest.substr(0, end));
      rest.remove_prefix(end + line_end.size());
    } while (is_blank(rest.front()));
    const std::size_t colon = line.find(':');
    const std::string_view name = std::string_view(line).substr(0, colon);
    if (colon == std::string::npos || !is_token(name) || span_of<char_class::text>(line) != line.size()) return false;
    fields_.add(name, std::string_view(line).substr(colon + 1));
  }
  return true;
}

multipart_step multipart_parser::refuse(int status, std::string_view reason) {
  place_ = place::refused;
  return refusal_ = {multipart_event::refused, 0, reason, status};
}

}  // namespace xf::http::detail
