#include <algorithm>

#include "http/src/h1/field_facts.hpp"
#include "http/src/h1/field_scanner.hpp"
#include "http/src/h1/head_parser.hpp"
#include "http/src/message/reason.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http::h1 {
namespace {

constexpr std::uint16_t bad_gateway = 502;
constexpr verdict malformed_status = refusal(bad_gateway, "the status is not a number from 100 to 999");

verdict read_status(cursor& in, response_head& head) noexcept {
  if (const verdict version = expect_version(in.rest(), head.minor_version); !version.complete()) return version;
  in.at += version_size;
  if (in.at == in.end) return unfinished;
  if (*in.at++ != ' ') return refusal(bad_gateway, "a malformed HTTP version");
  head.status = 0;
  for (int digits = 0; digits < 3; ++digits, ++in.at) {
    if (in.at == in.end) return unfinished;
    if (!detail::is_digit(*in.at)) return malformed_status;
    head.status = (head.status * 10) + (*in.at - '0');
  }
  return head.status < 100 ? malformed_status : well_formed;
}

// Many servers leave out the space along with an empty reason. A long reason resumes from `checked`.
verdict read_reason(cursor& in, const char* checked, response_head& head) noexcept {
  head.reason = {};
  const char* fault = malformed_status.reason;
  if (in.rest().starts_with(' ')) {
    const char* const first = in.at + 1;
    in.at = detail::skip<detail::char_class::text>(std::max(first, checked), in.end);
    head.reason = {first, in.at};
    fault = "a control character in the reason";
  }
  const verdict line_end = expect_line_end(in.rest(), fault);
  if (line_end.complete()) in.at += 2;
  return line_end;
}

verdict read_fields(cursor& in, std::string_view method, response_head& head) noexcept {
  const char* const first = in.at;
  in.where = place::line_start;
  field_facts facts;
  verdict step = scan_fields(in, [&](std::string_view name, std::string_view value) { facts.note(name, value); });
  if (!step.complete()) return step;

  head.starts_tunnel = head.status == 101 || (method == "CONNECT" && head.status / 100 == 2);
  if (head.starts_tunnel || method == "HEAD" || detail::forbids_body(head.status)) {
    head.body = framing::none();
  } else {
    head.body = framing::until_close();
    step = facts.decide_framing(head.minor_version, head.body);
  }
  head.fields = {{first, in.at - 2}, facts.seen};
  head.size = in.offset();
  head.keep_alive = facts.keeps_alive(head.minor_version) && !head.starts_tunnel && head.body != framing::until_close();
  return step;
}

}  // namespace

verdict head_parser::parse(std::string_view input, std::string_view method, std::size_t size_limit,
                           response_head& head) noexcept {
  const std::size_t checked = mark_.where() == place::start_line ? mark_.offset() : 0;
  const verdict result = parse_head(input, size_limit, mark_, [&](cursor& in) {
    verdict step = read_status(in, head);
    if (step.complete()) step = read_reason(in, in.begin + checked, head);
    if (step.complete()) step = read_fields(in, method, head);
    return step;
  });
  return result.refused() ? refusal(bad_gateway, result.reason) : result;
}

}  // namespace xf::http::h1
