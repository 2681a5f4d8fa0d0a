#include <algorithm>
#include <utility>

#include "http/src/h1/field_facts.hpp"
#include "http/src/h1/field_scanner.hpp"
#include "http/src/h1/head_parser.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/target.hpp"

namespace xf::http::h1 {
namespace {

using detail::char_class;
namespace known = detail::known;

verdict skip_empty_lines(cursor& in) noexcept {
  for (std::size_t count = 0; in.at == in.end || !detail::is_in(char_class::token, *in.at); ++count) {
    const verdict line_end = expect_line_end(in.rest(), "this is not an HTTP request");
    if (!line_end.complete()) return line_end;
    if (count == most_leading_empty_lines) return refusal(400, "too many empty lines before the request");
    in.at += 2;
  }
  return well_formed;
}

verdict read_method(cursor& in, request_head& head) noexcept {
  if (in.rest().starts_with("GET ")) {
    head.method = {std::exchange(in.at, in.at + 4), 3};
    return well_formed;
  }
  if (const verdict before = skip_empty_lines(in); !before.complete()) return before;
  const char* const first = in.at;
  in.at = detail::skip<char_class::token>(first, in.end);
  head.method = {first, in.at};
  if (head.method.size() > detail::longest_method) return detail::method_too_long;
  if (in.at == in.end) return unfinished;
  if (*in.at != ' ') return refusal(400, "a malformed request line");
  ++in.at;
  return well_formed;
}

// The target is the only part of the line that can be long, so it alone resumes, from `checked`.
verdict read_target(cursor& in, const char* checked, std::size_t size_limit, request_head& head) noexcept {
  const char* const first = in.at;
  in.at = detail::skip<char_class::target>(std::max(first, checked), in.end);
  head.target = {first, in.at};
  if (head.target.size() > size_limit) return detail::target_too_long;
  if (in.at == in.end) return unfinished;
  if (*in.at == '\r' || *in.at == '\n') return refusal(400, "the request line has no HTTP version");
  if (*in.at != ' ') return detail::malformed_target;
  return head.target.empty() ? refusal(400, "the target is empty") : well_formed;
}

// Leaves the cursor at the end of the target until the whole line is there.
verdict read_version(cursor& in, request_head& head) noexcept {
  std::string_view rest = in.rest();
  rest.remove_prefix(1);
  if (const verdict version = expect_version(rest, head.minor_version); !version.complete()) return version;
  rest.remove_prefix(version_size);
  const verdict line_end = expect_line_end(rest, "a malformed HTTP version");
  if (line_end.complete()) in.at = rest.data() + 2;
  return line_end;
}

verdict check_host(const field_facts& facts, request_head& head) noexcept {
  if (facts.host_repeated) return detail::repeated_host;
  if (!facts.has(known::host) && head.minor_version != 0) return detail::missing_host;
  if (!facts.host.empty() && !detail::is_authority(facts.host)) return detail::invalid_host;
  if (head.host.empty()) head.host = facts.host;
  return well_formed;
}

verdict read_fields(cursor& in, request_head& head) noexcept {
  const char* const first = in.at;
  in.where = place::line_start;
  field_facts facts;
  verdict step = scan_fields(in, [&](std::string_view name, std::string_view value) { facts.note(name, value); });
  if (step.complete()) step = check_host(facts, head);
  if (!step.complete()) return step;

  head.body = framing::none();
  if (facts.has(known::content_length | known::transfer_encoding)) {
    if (step = facts.decide_framing(head.minor_version, head.body); !step.complete()) return step;
  }
  if (facts.expects_other) return detail::unknown_expectation;
  head.fields = {{first, in.at - 2}, facts.seen};
  head.size = in.offset();
  head.keep_alive = facts.keeps_alive(head.minor_version);
  head.expects_continue = head.minor_version != 0 && facts.expects_continue;
  head.wants_upgrade = head.minor_version != 0 && facts.upgrade && facts.has(known::upgrade);
  return well_formed;
}

}  // namespace

verdict head_parser::parse(std::string_view input, const request_limits& limits, request_head& head) noexcept {
  const std::size_t checked = mark_.where() == place::start_line ? mark_.offset() : 0;
  return parse_head(input, limits.head_size, mark_, [&](cursor& in) {
    verdict step = read_method(in, head);
    if (step.complete()) step = read_target(in, in.begin + checked, limits.target_size, head);
    if (step.complete()) step = read_version(in, head);
    if (step.complete()) step = detail::check_target_form(head.method, head.target, head.host);
    if (step.complete()) step = read_fields(in, head);
    return step;
  });
}

}  // namespace xf::http::h1
