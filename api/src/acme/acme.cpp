#include <xfuture/api/acme.hpp>

#include <algorithm>

#include <xfuture/core.hpp>

#include "api/src/acme/renewal.hpp"
#include "api/src/auth/parts.hpp"

namespace xf::api {
namespace {

constexpr std::string_view challenge_path = "/.well-known/acme-challenge/";
constexpr std::size_t longest_managed_name = 251;  // a file's name has 255 bytes, with ".pem"

void require_acme_option(bool condition, std::string_view fault) {
  detail::require_argument(condition, "acme options", fault);
}

bool is_email_address(std::string_view text) noexcept {
  const std::size_t at = text.find('@');
  return at != 0 && at < text.size() - 1 && at == text.rfind('@') &&
         std::ranges::none_of(text, [](unsigned char c) { return c <= ' ' || c == ',' || c == '?' || c == ':'; });
}

acme_options checked_acme_options(acme_options options) {
  require_acme_option(detail::in_lower_case(options.directory).starts_with("https://"),
                      "the directory is not an HTTPS URL");
  try {
    options.directory = http::resolve_url(options.directory, options.directory);
  } catch (const exception& refusal) {
    error(error_kind::argument, "acme options", "directory", refusal.error()).raise();
  }
  require_acme_option(options.agree_to_terms,
                      "agree_to_terms is not set; the authority at " + options.directory + " links to its terms");
  require_acme_option(!options.storage.empty() && options.storage.find('\0') == std::string::npos,
                      "the storage is empty or holds a NUL");
  require_acme_option(options.email.empty() || is_email_address(options.email), "the email is not one plain address");
  require_acme_option(!options.challenges.empty(), "there are no challenges");
  require_acme_option(options.failure_pause > clock::duration::zero() && options.failure_pause <= std::chrono::hours(6),
                      "failure_pause is not above zero and within six hours");
  require_acme_option(!options.names.empty(), "there are no names");
  for (std::string& name : options.names) {
    if (const auto fault = acme_name_fault(name)) require_acme_option(false, "the name \"" + name + "\": " + *fault);
    name = http::canonical_host(name);
  }
  return options;
}

std::shared_ptr<detail::acme_state> make_acme_state(const acme_options& options, const detail::acme_state* earlier) {
  auto state = std::make_shared<detail::acme_state>(checked_acme_options(options));
  if (earlier != nullptr && earlier->storage.folder() != state->storage.folder()) earlier = nullptr;
  bool lacks_one = false;
  for (const std::string& name : state->options.names) {
    std::shared_ptr<detail::managed_name>& managed = state->names[name];
    if (managed != nullptr) continue;
    if (earlier != nullptr && earlier->names.contains(name)) {
      managed = earlier->names.at(name);
    } else {
      managed = std::make_shared<detail::managed_name>(name);
      if (const std::optional<tls::certificate> stored = state->storage.load(name)) managed->adopt(*stored);
    }
    lacks_one = lacks_one || !managed->certificate();
  }
  // A disk that has turned read-only must not keep a server from starting with the certificates that it has.
  if (const std::optional<error> fault = state->storage.fault()) {
    if (lacks_one) fault->raise();
    log_warning("certificates cannot be renewed", {{"error", *fault}});
  }
  return state;
}

std::optional<tls::certificate> served_for(const detail::acme_state& state, std::string_view name) {
  const auto found = state.names.find(name);
  return found != state.names.end() ? found->second->certificate() : std::nullopt;
}

}  // namespace

std::optional<std::string> acme_name_fault(std::string_view name) {
  std::string host;
  try {
    host = http::canonical_host(name);
  } catch (const exception&) {
    return "it is not a host's name alone, without a scheme, a port or a path";
  }
  if (host.starts_with('*')) return "a wildcard cannot be proven by HTTP or TLS, so list each name";
  const std::string_view last_label = std::string_view(host).substr(host.rfind('.') + 1);
  if (host.find(':') != std::string::npos || last_label.find_first_not_of("0123456789") == std::string_view::npos) {
    return "it is an address, and not a name";
  }
  if (last_label == "localhost") return "no authority can reach localhost";
  if (host.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-.") != std::string::npos ||
      host.find("..") != std::string::npos) {
    return "a certificate's name has only letters, digits and hyphens between its dots";
  }
  if (host.size() > longest_managed_name) return "it has more than 251 characters";
  return std::nullopt;
}

acme::acme(const acme_options& options) : state_(make_acme_state(options, nullptr)) {}

acme::acme(const acme_options& options, const acme& earlier) : state_(make_acme_state(options, earlier.state_.get())) {}

tls::server_context acme::context(const tls::server_options& options) const {
  return tls::choosing_context(
      [state = state_](const tls::client_hello& hello) {
        return hello.is_acme_challenge ? state->board.tls_answer(hello.server_name)
                                       : served_for(*state, hello.server_name);
      },
      options);
}

// A token that is not ours goes on, since an upstream may get certificates of its own.
http::middleware acme::challenges() const {
  return [state = state_](http::request incoming, const http::next& rest) {
    if (const std::string_view target = incoming.target();
        target.starts_with(challenge_path) && incoming.method() == "GET") {
      if (std::optional<std::string> answer = state->board.http_answer(target.substr(challenge_path.size()))) {
        return xf::resolved(http::text(std::move(*answer)).with_header("Cache-Control", "no-store"));
      }
    }
    return rest(std::move(incoming));
  };
}

xfuture<void> acme::run() const { return detail::keep_renewed(state_); }

http::background_work acme::work() const {
  return http::background([state = state_] { return detail::keep_renewed(state); }, "renew certificates");
}

}  // namespace xf::api
