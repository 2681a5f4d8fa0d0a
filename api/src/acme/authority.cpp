#include "api/src/acme/authority.hpp"

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <map>
#include <sstream>

#include <xfuture/core.hpp>
#include <xfuture/http/base64.hpp>

#include "api/src/auth/jws_key.hpp"
#include "api/src/auth/parts.hpp"

namespace xf::api::detail {

// NOLINTBEGIN(readability-identifier-naming): RFC 8555 chose these names
struct acme_directory {
  std::string newNonce, newAccount, newOrder;
};
// NOLINTEND(readability-identifier-naming)

struct acme_account {
  std::optional<std::vector<std::string>> contact;
};

namespace {

constexpr std::size_t largest_answer = std::size_t{1024} * 1024;
constexpr std::size_t longest_problem_shown = 600;
constexpr int most_nonces_tried = 20;
constexpr std::chrono::seconds request_timeout(30);
constexpr std::chrono::seconds longest_asked_pause = std::chrono::hours(24);
constexpr std::string_view problem_prefix = "urn:ietf:params:acme:error:";

using json_members = std::map<std::string, raw_json>;

void require_https(const std::string& url) {
  if (!in_lower_case(url).starts_with("https://")) {
    throw exception(error_kind::protocol, "", "the authority gave a URL that is not HTTPS");
  }
}

acme_problem problem_in(const http::response& answer) {
  try {
    return from_json<acme_problem>(answer.text());
  } catch (const invalid&) {
    return {};  // a proxy in front of the authority may have answered
  }
}

bool is_success(const http::response& answer) noexcept { return answer.status() / 100 == 2; }

void require_success(const http::response& answer) {
  if (is_success(answer)) return;
  const acme_problem problem = problem_in(answer);
  std::string reason = "the authority answered " + std::to_string(answer.status());
  if (problem.type || problem.detail) reason += ": " + describe(problem);
  throw acme_refusal(error(error_kind::protocol, answer.url(), reason), asked_pause(answer));
}

}  // namespace

std::string describe(const acme_problem& problem) {
  std::string text = problem.type.value_or("");
  if (text.starts_with(problem_prefix)) text.erase(0, problem_prefix.size());
  if (problem.detail) text.append(text.empty() ? "" : ": ").append(*problem.detail);
  return text.empty() ? "it gave no reason" : text.substr(0, longest_problem_shown);
}

std::chrono::seconds asked_pause(const http::response& answer) {
  const std::string text(answer.header("retry-after").value_or(""));
  std::int64_t seconds = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), seconds).ec != std::errc()) {
    std::istringstream date(text);
    date.imbue(std::locale::classic());
    std::tm parts{};
    if (!text.empty() && date >> std::get_time(&parts, "%a, %d %b %Y %H:%M:%S GMT")) {
      seconds = ::timegm(&parts) - unix_seconds();
    }
  }
  return std::clamp(std::chrono::seconds(seconds), std::chrono::seconds(0), longest_asked_pause);
}

authority::authority(const acme_options& options, const jwt_key& account_key)
    : options_(options),
      key_(account_key),
      client_(http::client_options{
          .tls = options.tls, .timeout = request_timeout, .max_buffered_body = largest_answer, .max_redirects = 0}) {}

xfuture<void> authority::sign_in() {
  const http::response listing = co_await client_.get(options_.directory);
  require_success(listing);
  const auto directory = read_answer<acme_directory>(listing);
  require_https(directory.newNonce);
  new_nonce_url_ = directory.newNonce;
  new_order_url_ = directory.newOrder;

  std::vector<std::string> contact;
  if (!options_.email.empty()) contact.push_back("mailto:" + options_.email);
  json_members account = {{"termsOfServiceAgreed", {"true"}}};
  if (!contact.empty()) account["contact"] = {to_json(contact)};
  // For a key that has an account, this only finds it.
  const http::response found = co_await post(directory.newAccount, to_json(account));
  account_url_ = found.header("location").value_or("");
  if (account_url_.empty()) throw exception(error_kind::protocol, directory.newAccount, "the answer names no account");

  if (found.status() == 200 && !contact.empty() && read_answer<acme_account>(found).contact != contact) {
    account.erase("termsOfServiceAgreed");
    co_await post(account_url_, to_json(account));
  }
}

xfuture<std::string> authority::take_nonce() {
  if (!nonces_.empty()) {
    std::string latest = std::move(nonces_.back());
    nonces_.pop_back();
    co_return latest;
  }
  const http::response answer = co_await client_.head(new_nonce_url_);
  require_success(answer);
  const std::optional<std::string_view> nonce = answer.header("replay-nonce");
  if (!nonce) throw exception(error_kind::protocol, new_nonce_url_, "the answer has no nonce");
  co_return std::string(*nonce);
}

std::string authority::signed_request(const std::string& url, const std::string& nonce,
                                      std::string_view payload) const {
  const jws_key& key = jws_key::of(key_);
  json_members header = {
      {"alg", {to_json(std::string(key.algorithm()))}}, {"nonce", {to_json(nonce)}}, {"url", {to_json(url)}}};
  if (account_url_.empty()) {
    header["jwk"] = {to_json(key.public_members())};
  } else {
    header["kid"] = {to_json(account_url_)};
  }
  const std::string head = http::to_base64url(to_json(header));
  const std::string content = http::to_base64url(payload);
  const std::map<std::string, std::string> parts = {
      {"protected", head}, {"payload", content}, {"signature", http::to_base64url(key.sign(head + '.' + content))}};
  return to_json(parts);
}

xfuture<http::response> authority::post(std::string url, std::string payload) {
  require_https(url);
  for (int tried = 1;; ++tried) {
    const std::string nonce = co_await take_nonce();
    http::typed_body content("application/jose+json", signed_request(url, nonce, payload));
    http::response answer = co_await client_.post(url, std::move(content));
    if (const std::optional<std::string_view> next = answer.header("replay-nonce")) nonces_.emplace_back(*next);

    if (is_success(answer) || tried == most_nonces_tried ||
        problem_in(answer).type != std::string(problem_prefix) + "badNonce") {
      require_success(answer);
      co_return answer;
    }
    log_debug("the authority rejected a nonce", {{"url", url}});
  }
}

}  // namespace xf::api::detail
