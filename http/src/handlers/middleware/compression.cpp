#include <memory>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>
#include <xfuture/http/middleware.hpp>

#include "http/src/coding/encoder.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/negotiation.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

// About a millisecond of work, after which the loop's other connections get their turn.
constexpr std::size_t compressed_at_once = std::size_t{64} * 1024;

std::string_view preferred_coding(const headers& asked) {
  std::string_view chosen;
  int best = 0;
  for (const std::string_view name : coding::encodable()) {
    const int weight = detail::coding_weight(asked, name);
    if (weight > best) chosen = name;
    best = std::max(best, weight);
  }
  return best >= detail::coding_weight(asked, "identity") ? chosen : "";
}

bool is_compressible_type(std::string_view content_type, const std::vector<std::string>& more) {
  std::string type(detail::trim(detail::take_until(content_type, ';')));
  std::ranges::transform(type, type.begin(), detail::to_lower);
  if (std::ranges::any_of(more, [&](std::string_view each) { return detail::equals_ignoring_case(each, type); })) {
    return true;
  }
  // Events come for hours, and a compressor takes hundreds of kilobytes for as long as it lives.
  if (type.starts_with("text/")) return type != "text/event-stream";
  return type.ends_with("+json") || type.ends_with("+xml") ||
         detail::list_contains(
             "application/json,application/x-ndjson,application/xml,application/javascript,"
             "application/wasm",
             type);
}

std::optional<std::uint64_t> announced_size(const response& answer) {
  const auto declared = detail::parse_decimal(answer.header("content-length").value_or(""));
  return answer.body().size() ? answer.body().size() : declared;
}

bool may_compress(const response& answer, const compression_options& options) {
  const int status = answer.status();
  const headers& fields = answer.headers();
  return status >= 200 && status != 204 && status != 206 && status != 304 && !fields.contains("content-encoding") &&
         !fields.contains("content-range") && !detail::lists_token(fields, "cache-control", "no-transform") &&
         announced_size(answer).value_or(UINT64_MAX) >= std::max<std::size_t>(options.min_size, 1) &&
         is_compressible_type(fields.get("content-type").value_or(""), options.types);
}

// A cache takes a 304 only if it has the validator and the `Vary` of the response that the cache holds.
void confirm_as_encoded(headers& fields, std::string_view known_tags) {
  detail::vary_by(fields, "Accept-Encoding");
  const std::string weak = "W/" + std::string(fields.get("etag").value_or("-"));
  if (known_tags.find(weak) != std::string_view::npos) fields.set("ETag", weak);
}

// What described the bytes as they were no longer holds.
void describe_as_encoded(headers& fields, std::string_view name) {
  for (const std::string_view stale : {"content-length", "accept-ranges", "content-digest", "repr-digest"}) {
    fields.erase(stale);
  }
  if (const auto tag = fields.get("etag"); tag && !tag->starts_with("W/")) fields.set("ETag", "W/" + std::string(*tag));
  fields.add("Content-Encoding", name);
}

body compressed_stream(body plain, std::string_view name) {
  return body::from_writer([source = std::move(plain), name](body_writer out) mutable -> xfuture<void> {
    const std::unique_ptr<coding::encoder> encoder = coding::make_encoder(name);
    while (std::optional<bytes> piece = co_await source.read()) {
      for (; !piece->empty(); piece->remove_prefix(compressed_at_once)) {
        co_await out.write(encoder->encode(piece->view().substr(0, compressed_at_once), false));
        if (piece->size() >= compressed_at_once) co_await yield();
      }
    }
    co_await out.write(encoder->encode({}, true));
    out.set_trailers(source.trailers());
  });
}

}  // namespace

middleware compression(compression_options options) {
  return [settings = std::move(options)](request incoming, next rest) -> xfuture<response> {
    const std::string_view name = preferred_coding(incoming.headers());
    const std::string known_tags(incoming.header("if-none-match").value_or(""));
    response answer = co_await rest(std::move(incoming));
    if (answer.status() == 304) confirm_as_encoded(answer.headers(), known_tags);
    if (!may_compress(answer, settings)) co_return answer;
    detail::vary_by(answer.headers(), "Accept-Encoding");
    if (name.empty()) co_return answer;

    describe_as_encoded(answer.headers(), name);
    if (answer.body().in_memory() && answer.text().size() <= compressed_at_once) {
      body encoded = coding::make_encoder(name)->encode(answer.text(), true);
      encoded.set_trailers(answer.body().trailers());
      answer.body() = std::move(encoded);
    } else {
      answer.body() = compressed_stream(std::move(answer.body()), name);
    }
    co_return answer;
  };
}

}  // namespace xf::http
