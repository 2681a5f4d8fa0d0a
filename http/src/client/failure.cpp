#include <array>
#include <new>
#include <string>

#include "http/src/client/call_state.hpp"

// The phase is the operation of one link in the error's chain, which leaves the code to the first cause.
namespace xf::http {
namespace {

constexpr std::array<std::string_view, 10> phase_words = {
    "while preparing the request",    "while waiting for a connection",
    "while looking up the name",      "while connecting",
    "while opening a proxy's tunnel", "during the TLS handshake",
    "while sending the request",      "while waiting for the answer",
    "while following a redirect",     "while receiving the body"};
constexpr std::string_view unsent_words = " (not sent)";
constexpr std::size_t longest_shown_path = 200;

struct phase_link {
  request_phase phase;
  bool unsent;
};

std::optional<phase_link> find_phase(const xf::error& failure) noexcept {
  for (const xf::error* link = &failure; link != nullptr; link = link->cause()) {
    std::string_view words = link->operation();
    const bool unsent = words.ends_with(unsent_words);
    if (unsent) words.remove_suffix(unsent_words.size());
    for (std::size_t index = 0; index < phase_words.size(); ++index) {
      if (words == phase_words[index]) return phase_link{static_cast<request_phase>(index), unsent};
    }
  }
  return std::nullopt;
}

}  // namespace

// The query is left out, since it may hold secrets.
xf::error detail::request_failure(std::string_view method, const url& where, request_phase phase, bool was_sent,
                                  const xf::error& cause) noexcept {
  try {
    const std::string when =
        std::string(phase_words[static_cast<std::size_t>(phase)]).append(was_sent ? "" : unsent_words);
    std::string what(method);
    if (!where.empty()) {
      what.append(" ").append(where.origin()).append(where.path().starts_with('/') ? "" : " ");
      what.append(where.path().substr(0, longest_shown_path));
    }
    return {cause.kind(), what, "", xf::error(cause.kind(), when, "", cause)};
  } catch (const std::bad_alloc&) {
    return xf::error::out_of_memory();
  }
}

std::optional<request_phase> phase_of(const xf::error& failure) noexcept {
  const std::optional<phase_link> found = find_phase(failure);
  return found ? std::optional(found->phase) : std::nullopt;
}

bool never_sent(const xf::error& failure) noexcept {
  const std::optional<phase_link> found = find_phase(failure);
  return found && found->unsent;
}

}  // namespace xf::http
