#include "api/src/acme/order.hpp"

#include <algorithm>

#include <xfuture/core.hpp>
#include <xfuture/http/base64.hpp>

#include "api/src/acme/keys.hpp"

namespace xf::api::detail {

struct acme_order {
  std::string status;
  std::vector<std::string> authorizations;
  std::string finalize;
  std::optional<std::string> certificate;
  std::optional<acme_problem> error;
};

struct offered_challenge {
  std::string type, url, status;
  std::optional<std::string> token;
  std::optional<acme_problem> error;
};

struct acme_authorization {
  std::string status;
  std::optional<std::vector<offered_challenge>> challenges;
};

namespace {

constexpr clock::duration first_poll_pause = std::chrono::milliseconds(100);
constexpr clock::duration longest_poll_pause = std::chrono::seconds(5);
constexpr clock::duration longest_asked_poll_pause = std::chrono::minutes(1);
constexpr std::size_t longest_challenge_token = 256;

// Asks for the resource until its status is no longer `passing`.
template <class Resource>
xfuture<Resource> poll_past(authority& issuer, std::string url, std::string_view passing) {
  for (clock::duration pause = first_poll_pause;; pause = std::min(pause * 2, longest_poll_pause)) {
    const http::response answer = co_await issuer.post(url, "");
    auto resource = read_answer<Resource>(answer);
    if (resource.status != passing) co_return resource;
    co_await xf::sleep(std::clamp<clock::duration>(asked_pause(answer), pause, longest_asked_poll_pause));
  }
}

std::optional<offered_challenge> challenge_in(const acme_authorization& authorization, acme_challenge kind) {
  if (!authorization.challenges) return std::nullopt;
  const auto found = std::ranges::find(*authorization.challenges, name_of(kind), &offered_challenge::type);
  return found != authorization.challenges->end() ? std::optional(*found) : std::nullopt;
}

bool is_challenge_token(std::string_view text) noexcept {
  constexpr std::string_view alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  return !text.empty() && text.size() <= longest_challenge_token &&
         text.find_first_not_of(alphabet) == std::string_view::npos;
}

// Gives why it failed, if it did.
xfuture<std::optional<std::string>> authorize(authority& issuer, challenge_board& board, const std::string& name,
                                              const std::string& url, acme_challenge kind) {
  const http::response first = co_await issuer.post(url, "");
  auto authorization = read_answer<acme_authorization>(first);
  if (authorization.status == "pending") {
    const std::optional<offered_challenge> offer = challenge_in(authorization, kind);
    if (!offer) co_return "the authority does not offer it";
    const std::string token = offer->token.value_or("");
    if (!is_challenge_token(token)) co_return "the authority's token is malformed";

    const challenge_board::posting answered(board, kind, name, token, issuer.key_authorization(token));
    // The authority may be at work on it already, for an order that a reload cut short.
    if (offer->status == "pending") co_await issuer.post(offer->url, "{}");
    authorization = co_await poll_past<acme_authorization>(issuer, url, "pending");
  }
  if (authorization.status == "valid") co_return std::nullopt;
  const std::optional<offered_challenge> failed = challenge_in(authorization, kind);
  co_return failed && failed->error ? describe(*failed->error) : "the authorization is " + authorization.status;
}

void require_status(const acme_order& order, std::string_view wanted) {
  if (order.status == wanted) return;
  throw exception(error_kind::protocol, "",
                  "the order is " + order.status + (order.error ? ": " + describe(*order.error) : ""));
}

// The certificate in hand may still be good, and must not give way to one that is not.
tls::certificate checked_certificate(const std::string& name, std::string_view chain, const std::string& key) {
  try {
    const tls::certificate given = tls::certificate::from_pem(chain, key);
    if (std::ranges::count(given.names(), name) == 0)
      throw exception(error_kind::protocol, "", "it is for another name");
    if (given.valid_until() < std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now())) {
      throw exception(error_kind::protocol, "", "it has expired, by this machine's clock");
    }
    return given;
  } catch (const exception& failure) {
    error(error_kind::protocol, "", "the authority's certificate cannot be used", failure.error()).raise();
  }
}

xfuture<issued_certificate> finish_order(authority& issuer, const std::string& name, const std::string& url,
                                         acme_challenge proven_by) {
  acme_order order = co_await poll_past<acme_order>(issuer, url, "pending");
  require_status(order, "ready");
  const signing_request request = new_signing_request(name);
  co_await issuer.post(order.finalize, R"({"csr":")" + http::to_base64url(request.der) + R"("})");
  order = co_await poll_past<acme_order>(issuer, url, "processing");
  require_status(order, "valid");
  if (!order.certificate) throw exception(error_kind::protocol, "", "the order names no certificate");

  const http::response chain = co_await issuer.post(*order.certificate, "");
  const tls::certificate given = checked_certificate(name, chain.text(), request.key_pem);
  co_return issued_certificate{given, request.key_pem + std::string(chain.text()), proven_by};
}

}  // namespace

std::string_view name_of(acme_challenge kind) noexcept {
  return kind == acme_challenge::http_01 ? "http-01" : "tls-alpn-01";
}

xfuture<issued_certificate> order_certificate(authority& issuer, challenge_board& board, std::string name,
                                              std::vector<acme_challenge> challenges) {
  const std::string wanted = R"({"identifiers":[{"type":"dns","value":)" + to_json(name) + "}]}";
  std::string failures;
  for (const acme_challenge kind : challenges) {
    const http::response placed = co_await issuer.post(issuer.new_order_url(), wanted);
    const std::string url(placed.header("location").value_or(""));
    if (url.empty()) throw exception(error_kind::protocol, issuer.new_order_url(), "the answer names no order");
    const auto order = read_answer<acme_order>(placed);

    std::optional<std::string> failure;
    for (const std::string& authorization : order.authorizations) {
      if (!failure) failure = co_await authorize(issuer, board, name, authorization, kind);
    }
    if (!failure) co_return co_await finish_order(issuer, name, url, kind);
    log_info("a challenge failed", {{"name", name}, {"challenge", name_of(kind)}, {"error", *failure}});
    failures.append(failures.empty() ? "" : "; ").append(name_of(kind)).append(": ").append(*failure);
  }
  throw exception(error_kind::protocol, "", failures);
}

}  // namespace xf::api::detail
