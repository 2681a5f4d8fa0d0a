#include "websocket/src/handshake/negotiation.hpp"

#include <algorithm>

#include "http/internal/base64.hpp"
#include "http/internal/syntax.hpp"

namespace xf::websocket::detail {
namespace {

using http::detail::equals_ignoring_case;
using http::detail::take_until;
using http::detail::trim;

constexpr std::string_view deflate_name = "permessage-deflate";
constexpr std::string_view server_forgets = "; server_no_context_takeover";
constexpr std::string_view client_forgets = "; client_no_context_takeover";

// One offer, or one answer.
struct deflate_parameters {
  bool server_forgets = false;
  bool client_forgets = false;
  std::optional<std::uint8_t> server_bits;
  std::optional<std::uint8_t> client_bits;  // zero if it has no value

  // Returns false for one that is unknown, repeated or malformed.
  bool note(std::string_view parameter) {
    const bool has_value = parameter.find('=') != std::string_view::npos;
    const std::string_view name = trim(take_until(parameter, '='));
    const std::optional<std::uint8_t> bits = has_value ? window_bits(trim(parameter)) : std::uint8_t{0};
    if (name == "server_no_context_takeover") return !has_value && !std::exchange(server_forgets, true);
    if (name == "client_no_context_takeover") return !has_value && !std::exchange(client_forgets, true);
    if (name == "server_max_window_bits") return has_value && bits && !std::exchange(server_bits, bits);
    return name == "client_max_window_bits" && bits && !std::exchange(client_bits, bits);
  }

  static std::optional<std::uint8_t> window_bits(std::string_view value) {
    if (value.size() > 2 && value.front() == '"' && value.back() == '"') value = value.substr(1, value.size() - 2);
    const std::uint64_t bits = http::detail::parse_decimal(value).value_or(0);
    if (bits < 8 || bits > 15 || value.front() == '0') return std::nullopt;
    return static_cast<std::uint8_t>(bits);
  }

  static std::optional<deflate_parameters> parse(std::string_view extension) {
    if (!equals_ignoring_case(trim(take_until(extension, ';')), deflate_name)) return std::nullopt;
    deflate_parameters found;
    while (!extension.empty()) {
      if (!found.note(take_until(extension, ';'))) return std::nullopt;
    }
    return found;
  }
};

}  // namespace

bool is_key(std::string_view text) {
  return text.size() == 24 && http::detail::from_base64(text).value_or("").size() == 16;
}

std::vector<std::string_view> items_of(const http::headers& fields, std::string_view name) {
  std::vector<std::string_view> items;
  for (std::string_view list : fields.get_all(name)) {
    while (!list.empty()) {
      if (const std::string_view item = trim(take_until(list, ',')); !item.empty()) items.push_back(item);
    }
  }
  return items;
}

void check_subprotocols(const std::vector<std::string>& names) {
  for (const std::string& name : names) {
    if (!http::detail::is_token(name)) {
      throw exception(error_kind::argument, "WebSocket options", "the subprotocol \"" + name + "\" is not a token");
    }
  }
}

deflate_settings accept_deflate(const http::headers& request, compression wanted, http::headers& response) {
  if (wanted == compression::off) return {};
  for (const std::string_view extension : items_of(request, extensions_field)) {
    const std::optional<deflate_parameters> offer = deflate_parameters::parse(extension);
    if (!offer) continue;
    const deflate_settings settings{
        .agreed = true,
        .sender_keeps_context = wanted == compression::with_context && !offer->server_forgets,
        .receiver_keeps_context = wanted == compression::with_context && !offer->client_forgets,
        .sender_window_bits = offer->server_bits.value_or(15)};
    std::string answer(deflate_name);
    if (!settings.sender_keeps_context) answer += server_forgets;
    if (!settings.receiver_keeps_context) answer += client_forgets;
    if (offer->server_bits) answer += "; server_max_window_bits=" + std::to_string(*offer->server_bits);
    response.add(extensions_field, answer);
    return settings;
  }
  return {};
}

void offer_deflate(compression wanted, http::headers& request) {
  if (wanted == compression::off) return;
  std::string offer(deflate_name);
  if (wanted == compression::per_message) offer.append(server_forgets).append(client_forgets);
  request.add(extensions_field, offer + "; client_max_window_bits");
}

std::optional<deflate_settings> confirm_deflate(const http::headers& response, compression wanted) {
  const std::vector<std::string_view> extensions = items_of(response, extensions_field);
  if (extensions.empty()) return deflate_settings();
  if (wanted == compression::off || extensions.size() != 1) return std::nullopt;
  const std::optional<deflate_parameters> answer = deflate_parameters::parse(extensions.front());
  if (!answer || answer->client_bits == 0) return std::nullopt;
  return deflate_settings{.agreed = true,
                          .sender_keeps_context = wanted == compression::with_context && !answer->client_forgets,
                          .receiver_keeps_context = !answer->server_forgets,
                          .sender_window_bits = answer->client_bits.value_or(15)};
}

}  // namespace xf::websocket::detail
