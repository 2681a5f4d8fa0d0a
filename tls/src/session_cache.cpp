#include "tls/src/session_cache.hpp"

#include <algorithm>

namespace xf::tls::detail {
namespace {

constexpr std::size_t most_sessions = 256;
constexpr std::ptrdiff_t most_for_one_server = 16;

auto copy_of(const SSL_SESSION* session) {
  return owned<SSL_SESSION, SSL_SESSION_free>(checked(SSL_SESSION_dup(session)));
}

}  // namespace

void session_cache::put(const std::string& server, const SSL_SESSION* session, std::time_t end) {
  entry added{server, copy_of(session), end, 0};
  const auto same_server = [&](const entry& each) { return each.server == server; };
  const std::lock_guard guard(mutex_);
  if (std::ranges::count_if(entries_, same_server) == most_for_one_server) {
    entries_.erase(std::ranges::find_if(entries_, same_server));
  } else if (entries_.size() == most_sessions) {
    entries_.erase(entries_.begin());
  }
  added.number = ++last_number_;
  entries_.push_back(std::move(added));
}

std::optional<session_cache::entry> session_cache::take(const std::string& server) {
  const std::time_t now = std::time(nullptr);
  const std::lock_guard guard(mutex_);
  std::erase_if(entries_, [&](const entry& each) { return each.end <= now; });
  const auto latest =
      std::find_if(entries_.rbegin(), entries_.rend(), [&](const entry& each) { return each.server == server; });
  if (latest == entries_.rend()) return std::nullopt;
  // A ticket of TLS 1.3 is for one use, and the server sends a new one.
  if (SSL_SESSION_get_protocol_version(latest->session.get()) < TLS1_3_VERSION) {
    return entry{server, copy_of(latest->session.get()), latest->end, latest->number};
  }
  entry taken = std::move(*latest);
  entries_.erase(std::next(latest).base());
  return taken;
}

void session_cache::forget(const std::string& server, std::uint64_t number) noexcept {
  const std::lock_guard guard(mutex_);
  std::erase_if(entries_, [&](const entry& each) { return each.number <= number && each.server == server; });
}

}  // namespace xf::tls::detail
