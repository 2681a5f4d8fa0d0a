#include <xfuture/http/parsing.hpp>

#include <algorithm>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>

#include "http/internal/access.hpp"
#include "http/src/content/heavy_work.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"

namespace xf::http {
namespace detail {
namespace {

// Parsing a byte takes up to so many times as long as compressing it.
constexpr std::size_t cost_of_parsing = 4;

bool is_json_type(std::string_view value) noexcept {
  std::string_view type = trim(take_until(value, ';'));
  if (!equals_ignoring_case(take_until(type, '/'), "application")) return false;
  return is_token(type) && equals_ignoring_case(type.substr(type.rfind('+') + 1), "json");
}

// A page of any site can have a browser post text, or a body with no type, with the user's cookies. Only JSON's own
// type makes the browser ask this server first.
void require_json_media_type(const request& incoming) {
  const std::vector<std::string_view> types = incoming.headers().get_all("content-type");
  if (types.empty() ? incoming.header("origin").has_value() : !std::ranges::all_of(types, is_json_type)) {
    throw error(415, "the body's Content-Type is not application/json");
  }
}

// The request keeps its body, for the trailers.
body rest_of(body& content) {
  body_source* const source = access::source_of(content);
  if (source != nullptr) source->add_reference();
  body rest = source != nullptr ? access::adopt(source) : body(std::move(access::bytes_of(content)));
  access::set_client_limit(rest, access::buffer_limit_of(content));
  return rest;
}

xfuture<void> read_and_parse(body content, json_text input, account_handle account,
                             unique_function<void(const json_text&)> parse) {
  const bytes text = co_await content.read_all();
  input.text = text.view();
  co_await run_heavy(account, text.size() * cost_of_parsing, [&](const token& stop) {
    input.stop = stop;
    parse(input);
  });
}

}  // namespace
}  // namespace detail

memory_claim::memory_claim(const request& incoming)
    : charge_(std::make_unique<detail::memory_charge>(detail::access::account_of(incoming))) {}

memory_claim::~memory_claim() = default;

void memory_claim::resize(std::size_t bytes) { charge_->require(bytes); }

void memory_claim::leave_with_request() noexcept { charge_->leave_with_request(); }

lasting_claim::lasting_claim(const request& incoming) : charge_(std::make_unique<detail::memory_charge>()) {
  if (const auto account = detail::access::account_of(incoming)) *charge_ = detail::memory_charge(account->root());
}

lasting_claim::~lasting_claim() = default;

bool lasting_claim::try_resize(std::size_t bytes) noexcept { return charge_->try_set_lasting(bytes); }

xfuture<void> parse_json(request& incoming, unique_function<void(const json_text&)> parse) {
  using detail::access;
  if (!parse) return failed<void>(xf::error(error_kind::argument, "parse_json", "the callable is empty"));
  try {
    detail::require_json_media_type(incoming);
    decode_body(incoming);
  } catch (const exception& refusal) {
    return failed<void>(refusal.error());
  }
  const detail::request_data& data = access::data_of(incoming);
  return detail::start_near(
      access::source_of(incoming.body()),
      [content = detail::rest_of(incoming.body()), input = json_text{{}, data.max_json_depth, data.max_parsed_json, {}},
       account = access::account_of(incoming), owned = std::move(parse)]() mutable {
        return detail::read_and_parse(std::move(content), input, account, std::move(owned));
      });
}

}  // namespace xf::http
