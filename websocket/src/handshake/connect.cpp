#include <xfuture/websocket/connect.hpp>

#include <algorithm>

#include <xfuture/core/continuation.hpp>

#include "http/internal/access.hpp"
#include "http/internal/body_source.hpp"
#include "http/internal/syntax.hpp"
#include "websocket/src/handshake/negotiation.hpp"
#include "websocket/src/socket/socket_core.hpp"

namespace xf::websocket {
namespace {

// Not the category of `http::error`, or a handler that let a refusal out would answer its own client with it.
const std::error_category& refusal_category() noexcept {
  static const struct : std::error_category {
    const char* name() const noexcept override { return "WebSocket handshake"; }
    std::string message(int status) const override { return "refused with " + std::to_string(status); }
  } category;
  return category;
}

// The query and the credentials may be secrets. A password may hold any character, even one that ends the host.
std::string action_for(std::string_view url) {
  constexpr std::string_view separator = "://";
  const std::size_t at = url.rfind('@');
  std::string shown(url);
  if (at != std::string_view::npos && !url.starts_with('/')) {
    const std::size_t scheme_end = url.find(':');
    const bool has_scheme = scheme_end < at && url.substr(scheme_end).starts_with(separator);
    const std::size_t start = has_scheme ? scheme_end + separator.size() : 0;
    if (at < url.find_first_of("/?#", start)) {
      shown.erase(start, at + 1 - start);
    } else if (url.find(':', start) < at) {
      shown.replace(start, std::string::npos, "***");  // it is unclear where the secrets end
    }
  }
  return "open a WebSocket to " + shown.substr(0, shown.find_first_of("?#"));
}

// A path alone is for a client that has a base URL.
std::string http_url(std::string_view url) {
  if (url.starts_with('/')) return std::string(url);
  const std::string_view scheme = url.substr(0, url.find("://"));
  if (scheme.size() == url.size() ||
      (!http::detail::equals_ignoring_case(scheme, "ws") && !http::detail::equals_ignoring_case(scheme, "wss"))) {
    throw exception(error_kind::argument, action_for(url), "the URL does not start with ws:// or wss://");
  }
  return std::string("http").append(url.substr(2));
}

// What was asked of the server, and then what came of it.
class opening {
 public:
  opening(std::string_view url, const connect_options& options)
      : action_(action_for(url)),
        key_(http::detail::make_websocket_key()),
        subprotocols_(options.subprotocols),
        compression_(options.compression),
        settings_(detail::role::client, options) {
    detail::check_subprotocols(subprotocols_);
  }

  http::headers ask(http::headers fields) const {
    fields.set("Connection", "Upgrade");
    fields.set("Upgrade", "websocket");
    fields.set(detail::version_field, "13");
    fields.set(http::detail::websocket_key_field, key_);
    if (fields.contains(detail::protocol_field) || fields.contains(detail::extensions_field)) {
      throw exception(error_kind::argument, action_, "subprotocols and extensions are options, and not headers");
    }
    std::string offer;
    for (const std::string& each : subprotocols_) offer.append(offer.empty() ? "" : ", ").append(each);
    if (!offer.empty()) fields.add(detail::protocol_field, offer);
    detail::offer_deflate(compression_, fields);
    return fields;
  }

  xfuture<socket> operator()(http::response answer) {
    check_switch(answer);
    const std::vector<std::string_view> chosen = detail::items_of(answer.headers(), detail::protocol_field);
    if (!chosen.empty()) {
      require(chosen.size() == 1 && std::ranges::count(subprotocols_, chosen.front()) != 0,
              "the server chose a subprotocol that was not offered");
      settings_.subprotocol = std::make_unique<const std::string>(chosen.front());
    }
    const std::optional<detail::deflate_settings> deflate = detail::confirm_deflate(answer.headers(), compression_);
    require(deflate.has_value(), "the server chose an extension, or a parameter of one, that was not offered");
    settings_.deflate = *deflate;
    if (const auto* source = http::detail::access::source_of(answer.body())) settings_.account = source->account();

    const net::stream connection = http::take_connection(answer);
    auto open = [this, connection] { return resolved(detail::socket_core::open(connection, std::move(settings_))); };
    return net::detail::core_of(connection).loop().is_current() ? open() : connection.loop().spawn(open);
  }

 private:
  void require(bool condition, std::string_view fault) const {
    if (!condition) throw exception(error_kind::protocol, action_, fault);
  }

  void check_switch(const http::response& answer) const {
    const int status = answer.status();
    if (status != 101) {
      const error_kind kind = status == 401 || status == 403 ? error_kind::permission
                              : status == 404                ? error_kind::not_found
                                                             : error_kind::protocol;
      error(kind, action_, "the server answered " + std::to_string(status), {status, refusal_category()}).raise();
    }
    require(http::detail::equals_ignoring_case(answer.header("Upgrade").value_or(""), "websocket") &&
                http::detail::lists_token(answer.headers(), "Connection", "upgrade"),
            "the server switched to another protocol");
    require(answer.header(http::detail::websocket_accept_field) == http::detail::websocket_proof(key_),
            "Sec-WebSocket-Accept is missing or wrong");
  }

  std::string action_;
  std::string key_;
  std::vector<std::string> subprotocols_;
  compression compression_;
  detail::socket_settings settings_;
};

}  // namespace

xfuture<socket> connect(std::string_view url, const connect_options& options) {
  try {
    if (options.tls && options.client) {
      throw exception(error_kind::argument, "WebSocket options", "give tls or a client, which has its own");
    }
    opening attempt(url, options);
    const http::client client = options.client ? *options.client : http::client({.tls = options.tls});
    const http::request_options limits{.timeout = options.timeout, .head_timeout = options.timeout, .max_redirects = 0};
    http::request asked("GET", http_url(url), attempt.ask(options.headers));
    return client(std::move(asked), limits).then(std::move(attempt));
  } catch (...) {
    return failed<socket>(xf::detail::current_error());
  }
}

std::optional<int> refusal_status(const error& failure) noexcept {
  for (const error* each = &failure; each != nullptr; each = each->cause()) {
    if (each->code().category() == refusal_category()) return each->code().value();
  }
  return std::nullopt;
}

}  // namespace xf::websocket
