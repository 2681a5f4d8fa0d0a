#include <new>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/internal/access.hpp"
#include "http/src/coding/encoder.hpp"
#include "http/src/content/encoded_body.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/handlers/files/compressed_copies.hpp"
#include "http/src/message/field_lines.hpp"
#include "http/src/message/negotiation.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

std::string_view preferred_coding(const detail::accepted_codings& accepted) {
  std::string_view chosen;
  int best = 0;
  for (const std::string_view name : coding::encodable()) {
    const int weight = accepted.weight_of(name);
    if (weight > best) chosen = name;
    best = std::max(best, weight);
  }
  return best >= accepted.weight_of("identity") ? chosen : "";
}

bool is_compressible_type(std::string_view content_type, const std::vector<std::string>& more) {
  const std::string_view type = detail::trim(detail::take_until(content_type, ';'));
  const auto is = [type](std::string_view other) { return detail::equals_ignoring_case(type, other); };
  if (std::ranges::any_of(more, is)) return true;
  // Events come for hours, and a compressor takes hundreds of kilobytes for as long as it lives.
  if (detail::equals_ignoring_case(type.substr(0, 5), "text/")) return !is("text/event-stream");
  const std::string_view suffix = type.substr(std::min(type.rfind('+'), type.size()));
  return detail::equals_ignoring_case(suffix, "+json") || detail::equals_ignoring_case(suffix, "+xml") ||
         detail::list_contains(
             "application/json,application/x-ndjson,application/xml,application/javascript,"
             "application/wasm",
             type);
}

// An answer to a HEAD may have only the length of its body.
std::optional<std::uint64_t> announced_size(const response& answer, bool is_head) {
  const std::optional<std::uint64_t> size = answer.body().size();
  if (size && (*size != 0 || !is_head)) return size;
  const auto declared = detail::parse_decimal(answer.header("content-length").value_or(""));
  return declared ? declared : size;
}

bool may_compress(const response& answer, bool is_head, const compression_options& options) {
  if (announced_size(answer, is_head).value_or(UINT64_MAX) < std::max<std::size_t>(options.min_size, 1)) return false;
  const int status = answer.status();
  const headers& fields = answer.headers();
  return status >= 200 && status != 204 && status != 206 && status != 304 && !fields.contains("content-encoding") &&
         !fields.contains("content-range") && !detail::lists_token(fields, "cache-control", "no-transform") &&
         is_compressible_type(fields.get("content-type").value_or(""), options.types);
}

// A cache takes a 304 only if it has the validator and the `Vary` of the response that the cache holds.
void confirm_as_encoded(headers& fields, std::string_view asked) {
  std::string_view known_tags;
  while (!asked.empty()) detail::note_first(detail::take_line(asked), "if-none-match", known_tags);
  detail::vary_by(fields, "Accept-Encoding");
  const std::string_view tag = fields.get("etag").value_or("");
  for (std::size_t at = 0; !tag.empty() && (at = known_tags.find("W/", at)) != std::string_view::npos; at += 2) {
    if (known_tags.substr(at + 2).starts_with(tag)) return fields.set("ETag", known_tags.substr(at, tag.size() + 2));
  }
}

// What described the bytes as they were no longer holds.
void describe_as_encoded(headers& fields, std::string_view name) {
  for (const std::string_view stale : {"content-length", "accept-ranges", "content-digest", "repr-digest"}) {
    fields.erase(stale);
  }
  if (const auto tag = fields.get("etag"); tag && !tag->starts_with("W/")) fields.set("ETag", "W/" + std::string(*tag));
  fields.add("Content-Encoding", name);
}

void compress_at_once(response& answer, std::string_view name) {
  detail::count_work(answer.text().size() + coding::cost_of_an_encoder);
  body encoded;
  try {
    encoded = coding::encode_whole(name, answer.text());
  } catch (const std::bad_alloc&) {
    return;
  }
  encoded.set_trailers(answer.body().trailers());
  answer.body() = std::move(encoded);
  describe_as_encoded(answer.headers(), name);
}

// Where memory is short, it leaves the answer as it is.
xfuture<void> compress(response& answer, std::string_view name, bool is_head, detail::account_handle account) {
  using level = detail::memory_account::level;
  if (account && account->kind() != level::request) account = detail::memory_account::make(level::request, account);
  if (account && account->is_under_pressure()) co_return;
  if (!is_head && detail::is_static_file(answer)) {
    std::optional<bytes> copy = co_await detail::compressed_copy(answer, name, account);
    if (!copy) co_return;
    answer.body() = std::move(*copy);
    co_return describe_as_encoded(answer.headers(), name);
  }
  detail::memory_charge room(account);
  const bool is_small = !is_head && answer.body().in_memory() && answer.text().size() <= detail::work_in_a_turn;
  if (is_small && detail::is_turn_over()) {
    room.set(answer.text().size());
    co_await detail::wait_for_turn(account);
  }
  // Nobody reads the body of an answer to a HEAD, so its encoder is never made.
  if (!is_head && room.try_set(coding::memory_of_encoder(name))) co_return;
  if (is_small) co_return compress_at_once(answer, name);
  answer.body() = detail::encoded(std::move(answer.body()), name, std::move(room));
  describe_as_encoded(answer.headers(), name);
}

}  // namespace

middleware compression(compression_options options) {
  return [settings = std::move(options)](request incoming, next rest) -> xfuture<response> {
    // Most answers are left alone, so the request's fields are read only later. The view lasts until then.
    const std::string_view asked = detail::headers_access::wire(std::as_const(incoming).headers());
    const bool is_head = incoming.method() == "HEAD";
    // Not `account_of`, which would make one for every request.
    detail::account_handle account = detail::access::data_of(incoming).account;
    response answer = co_await rest(std::move(incoming));
    if (answer.status() == 304) confirm_as_encoded(answer.headers(), asked);
    if (!may_compress(answer, is_head, settings)) co_return answer;
    detail::vary_by(answer.headers(), "Accept-Encoding");
    const std::string_view name = preferred_coding(detail::accepted_codings(asked));
    if (!name.empty()) co_await compress(answer, name, is_head, std::move(account));
    co_return answer;
  };
}

}  // namespace xf::http
