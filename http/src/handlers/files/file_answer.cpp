#include "http/src/handlers/files/file_answer.hpp"

#include <algorithm>
#include <vector>

#include <xfuture/http/detail/headers_access.hpp>

#include "http/internal/random.hpp"
#include "http/internal/status_error.hpp"
#include "http/src/handlers/files/conditions.hpp"
#include "http/src/handlers/files/ranges.hpp"
#include "http/src/message/date.hpp"
#include "http/src/message/joined_bodies.hpp"
#include "http/src/message/negotiation.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t usual_size_of_fields = 480;  // with those that middleware adds

// Puts the sibling that the client likes best in the file's place, and returns its coding.
std::string_view choose_sibling(const headers& asked, found_file& found, folder_visit& visit) {
  struct sibling {
    std::string_view coding;
    const char* suffix;
  };
  const accepted_codings accepted(headers_access::wire(asked));
  const timespec original = found.opened->modified();
  std::string_view chosen;
  int best = 0;
  for (const sibling each : {sibling{"br", ".br"}, {"zstd", ".zst"}, {"gzip", ".gz"}}) {
    const int weight = accepted.weight_of(each.coding);
    if (weight <= best) continue;
    shared_file opened = visit.open(found.relative + each.suffix);
    // By whole seconds, since some compressors copy no more of the time than that.
    if (opened == nullptr || !opened->is_regular() || opened->modified().tv_sec < original.tv_sec) continue;
    found.opened = std::move(opened);
    chosen = each.coding;
    best = weight;
  }
  return chosen;
}

std::string content_range(byte_range range, std::uint64_t size) {
  return "bytes " + std::to_string(range.offset) + '-' + std::to_string(range.offset + range.size - 1) + '/' +
         std::to_string(size);
}

// The parts are read only as they go out, so that many ranges hold no more memory than one.
body join_ranges(const found_file& found, const std::vector<byte_range>& ranges, const std::string& boundary) {
  std::vector<body> parts;
  for (const byte_range range : ranges) {
    parts.emplace_back((parts.empty() ? "--" : "\r\n--") + boundary +
                       "\r\nContent-Type: " + std::string(found.content_type) +
                       "\r\nContent-Range: " + content_range(range, found.opened->size()) + "\r\n\r\n");
    parts.push_back(unread_body_of(found.opened, range.offset, range.size));
  }
  parts.emplace_back("\r\n--" + boundary + "--\r\n");
  return joined_bodies(std::move(parts));
}

response answer_with_ranges(const found_file& found, const std::vector<byte_range>& ranges, headers fields,
                            disk_wait wait) {
  const std::uint64_t size = found.opened->size();
  if (ranges.empty()) return plain_answer(416).with_header("Content-Range", "bytes */" + std::to_string(size));
  if (ranges.size() == 1) {
    fields.add("Content-Range", content_range(ranges[0], size));
    return {206, std::move(fields), body_of(found.opened, ranges[0].offset, ranges[0].size, wait)};
  }
  const std::string boundary = random_name();
  fields.set("Content-Type", "multipart/byteranges; boundary=" + boundary);
  return {206, std::move(fields), join_ranges(found, ranges, boundary)};
}

}  // namespace

response answer_with_file(const file_question& asked, found_file found, folder_visit& visit) {
  const std::string_view coding =
      found.may_have_compressed_siblings ? choose_sibling(asked.fields, found, visit) : std::string_view();
  const std::optional<validators> known = validators_of(*found.opened, found.relative, coding, visit);
  if (!known) return response(503);  // never sent: the visit is made again where it may wait
  const validators& current = *known;
  const bool only_reads = asked.method == "GET" || asked.method == "HEAD";
  const condition_outcome outcome = only_reads ? judge_conditions(asked.fields, current) : condition_outcome();
  if (outcome.status == 412) return plain_answer(412);

  headers fields;
  headers_access::reserve(fields, usual_size_of_fields);
  fields.add("ETag", current.tag.view());
  if (!found.cache_control.empty()) fields.add("Cache-Control", found.cache_control);
  if (found.may_have_compressed_siblings) fields.add("Vary", "Accept-Encoding");
  if (outcome.status == 304) return {304, std::move(fields), {}};

  const date_text modified = format_date(std::min(current.modified, current.now));
  fields.add("Last-Modified", modified.view());
  fields.add("Content-Type", found.content_type);
  if (!coding.empty()) fields.add("Content-Encoding", coding);
  fields.add("Accept-Ranges", "bytes");
  fields.add("X-Content-Type-Options", "nosniff");

  const std::uint64_t size = found.opened->size();
  if (asked.method == "GET" && !outcome.range.empty()) {
    // A coding would seem to apply to the envelope of several ranges.
    if (const auto ranges = parse_ranges(outcome.range, size); ranges && (ranges->size() < 2 || coding.empty())) {
      return answer_with_ranges(found, *ranges, std::move(fields), visit.wait());
    }
  }
  return {200, std::move(fields), body_of(std::move(found.opened), 0, size, visit.wait())};
}

response answer_without_file(const folder_visit& visit) { return plain_answer(visit.was_denied() ? 403 : 404); }

}  // namespace xf::http::detail
