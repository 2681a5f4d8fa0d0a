// The parsers that take one whole value.
#include <xfuture/http/request.hpp>

#include "http/src/content/field_parameters.hpp"
#include "http/src/content/stored_cookie.hpp"
#include "http/src/handlers/files/ranges.hpp"
#include "http/src/message/percent.hpp"
#include "http/src/server/proxy_header.hpp"
#include "tests/fuzz/fuzz.hpp"

namespace xf::fuzz {
namespace {

// Nothing if `make` refuses its input, which it must do with an error of that kind.
template <class Make>
auto unless_refused(error_kind kind, Make make) -> std::optional<decltype(make())> {
  try {
    return make();
  } catch (const exception& refusal) {
    expect(refusal.error().is(kind));
    return std::nullopt;
  }
}

bool is_one_line(std::string_view text) { return text.find_first_of({"\r\n\0", 3}) == std::string_view::npos; }

}  // namespace

void target(std::string_view input) {
  expect(http::detail::query_decodes_to(input, http::detail::decode_query(input)));
  const auto made = unless_refused(error_kind::argument, [&] { return http::request("GET", input); });
  if (!made) return;
  expect(is_one_line(made->target()) && is_one_line(made->host()) && made->target().find(' ') == std::string::npos);
  expect(made->path().find('\0') == std::string::npos && made->path().size() <= input.size());
  for (const auto& [name, value] : made->queries()) expect(made->query(name).has_value());
}

void cookies(std::string_view input) {
  http::detail::field_parameters::parse(input);
  const auto fields = unless_refused(error_kind::argument, [&] { return http::headers{{"Cookie", input}}; });
  if (!fields) return;
  const http::request sent("GET", "/", *fields);
  for (const auto [name, value] : sent.cookies()) {
    expect(sent.cookie(name).has_value() && value.find(';') == std::string_view::npos);
  }

  static const auto source = http::detail::url::parse("https://www.shop.test/a/b");
  static const auto stranger = http::detail::url::parse("https://www.other.test/a/b");
  if (const auto stored = http::detail::stored_cookie::parse(input, source)) {
    expect(!stored->belongs_to(stranger) && (stored->name + stored->value).find(';') == std::string::npos);
  }
}

void ranges(std::string_view input) {
  for (const std::uint64_t size : {0ULL, 1ULL, 1000ULL, (1ULL << 63) - 1}) {
    const auto parts = http::detail::parse_ranges(input, size);
    if (!parts) continue;
    expect(parts->size() <= http::detail::most_ranges);
    std::uint64_t left = size;
    for (const http::detail::byte_range part : *parts) {
      expect(part.size != 0 && part.offset < size && part.size <= size - part.offset && part.size <= left);
      left -= part.size;
    }
  }
}

void proxy_header(std::string_view input) {
  const auto parse = [](std::string_view text) {
    const exact_copy arrived(text);
    return unless_refused(error_kind::protocol, [&] { return http::detail::parse_proxy_header(arrived.view()); });
  };
  const auto outcome = parse(input);
  if (!outcome || !*outcome) return;
  const http::detail::proxy_header& header = **outcome;
  expect(header.size <= input.size());
  const auto alone = parse(input.substr(0, header.size));
  expect(alone && *alone && (*alone)->client == header.client);
  const auto begun = parse(input.substr(0, std::hash<std::string_view>()(input) % header.size));
  expect(begun && !*begun);
}

}  // namespace xf::fuzz
