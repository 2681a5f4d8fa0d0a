#include "postgres/src/dial.hpp"

#include <algorithm>
#include <new>
#include <string>
#include <utility>
#include <vector>

#include <xfuture/core/cleanup.hpp>
#include <xfuture/core/readiness.hpp>
#include <xfuture/core/thread_pool.hpp>
#include <xfuture/core/time.hpp>

#include "postgres/src/failure.hpp"
#include "postgres/src/waiting.hpp"

// Each of libpq's steps runs on the blocking pool, because it may read the password file or certificates, or hash a
// password. The waits between them are the loop's, and libpq is given addresses, so that it looks up no name.
namespace xf::postgres::detail {
namespace {

struct refusal {
  std::string story;
  std::string state;  // the last SQLSTATE that a server gave, if any did
};

// libpq tells the SQLSTATE of a failed login only in a verbose message, as in "FATAL:  28P01: ...". That part is never
// translated. This takes it out, and the line that names a place in the server's source.
refusal read_refusal(std::string_view verbose) {
  constexpr std::size_t state_length = 5;
  refusal found;
  while (!verbose.empty()) {
    std::string line(verbose.substr(0, verbose.find('\n')));
    verbose.remove_prefix(std::min(verbose.size(), line.size() + 1));
    if (const std::size_t severity_end = line.find(":  "); severity_end != std::string::npos) {
      const std::size_t state = severity_end + 3;
      const std::size_t end = line.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ", state);
      if (end == state + state_length && line[end] == ':') {
        found.state = line.substr(state, state_length);
        line.erase(state, state_length + 1);
      }
    }
    const bool is_location = line.substr(0, line.find_last_not_of("0123456789") + 1).ends_with(".c:");
    if (!is_location) found.story.append(line) += ' ';
  }
  return found;
}

class dialler {
 public:
  dialler(const target& where, target_details known, clock::duration limit)
      : where_(where), known_(std::move(known)), limit_(known_.connect_timeout.value_or(limit)) {}

  // The names are looked up side by side. One that fails only leaves its server out.
  xfuture<void> look_up(net::resolver names) {
    std::vector<xfuture<std::vector<net::address>>> lookups;
    lookups.reserve(known_.endpoints.size());
    for (const endpoint& each : known_.endpoints) {
      lookups.push_back(each.needs_lookup() ? timeout(names.lookup(each.host), limit_)
                                            : resolved(std::vector<net::address>()));
    }
    for (std::size_t index = 0; index < lookups.size(); ++index) {
      const endpoint& each = known_.endpoints[index];
      const result<std::vector<net::address>> found = co_await settle(std::move(lookups[index]));
      if (!found) {
        complain("look up " + each.host + ": " + std::string(found.error().message()));
      } else if (found->empty()) {
        untried_.push_back(each);
      } else {
        for (const net::address& address : *found) untried_.push_back({each.host, address.host(), each.port});
      }
    }
    stop_if_cancelled();
  }

  // libpq walks the list itself, but cannot be told to give up on one entry. So it starts again without that one.
  xfuture<dialled> connect() {
    while (!untried_.empty()) {
      server_ = co_await blocking([settings = where_.narrowed_to(untried_, known_)] {
        return native_connection(PQconnectStart(settings.c_str()));
      });
      if (server_ == nullptr) throw std::bad_alloc();
      if (co_await log_in()) co_return dialled{std::move(server_), known_.needs_primary};
      const auto silent = untried_.begin() + current();
      complain("the server at " + describe(*silent) + " did not answer in time");
      untried_.erase(silent);
      server_.reset();
      kind_ = error_kind::timeout;
    }
    give_up();
  }

 private:
  // False if an address was silent for too long.
  xfuture<bool> log_in() {
    PGconn* const server = server_.get();
    const PGVerbosity usual = PQsetErrorVerbosity(server, PQERRORS_VERBOSE);
    std::ptrdiff_t timed = -1;
    clock::time_point deadline;
    auto progress = PQstatus(server) == CONNECTION_BAD ? PGRES_POLLING_FAILED : PGRES_POLLING_WRITING;
    while (progress == PGRES_POLLING_READING || progress == PGRES_POLLING_WRITING) {
      if (std::exchange(timed, current()) != current()) deadline = real_after(limit_);
      const io_events events = progress == PGRES_POLLING_READING ? io_events::readable : io_events::writable;
      if (!co_await wait_for_descriptor(PQsocket(server), events, deadline - real_now())) co_return false;
      progress = co_await blocking([server] { return PQconnectPoll(server); });
      stop_if_cancelled();
    }
    PQsetErrorVerbosity(server, usual);
    if (progress == PGRES_POLLING_OK) co_return true;
    const refusal why = read_refusal(PQerrorMessage(server));
    complain(one_line(why.story));
    const bool is_denied = why.state.starts_with("28") || PQconnectionNeedsPassword(server) != 0;
    kind_ = is_denied ? error_kind::permission : error_kind::io;
    give_up();
  }

  // Which of the untried endpoints libpq is at.
  std::ptrdiff_t current() const {
    const auto agrees = [](const std::string& listed, const char* shown) { return listed.empty() || listed == shown; };
    const auto found = std::find_if(untried_.begin(), untried_.end(), [&](const endpoint& each) {
      return agrees(each.host, PQhost(server_.get())) && agrees(each.port, PQport(server_.get())) &&
             agrees(each.address, PQhostaddr(server_.get()));
    });
    return found == untried_.end() ? 0 : found - untried_.begin();
  }

  static std::string describe(const endpoint& place) {
    const std::string& host = place.host.empty() ? place.address : place.host;
    return (host.empty() ? "the default socket" : host) + (place.port.empty() ? "" : ", port " + place.port + ",");
  }

  void complain(std::string_view what) { complaints_.append(complaints_.empty() ? "" : "; ").append(what); }

  [[noreturn]] void give_up() const {
    database_error(kind_, "connect to PostgreSQL", complaints_, cannot_connect).raise();
  }

  const target& where_;
  const target_details known_;
  const clock::duration limit_;
  std::vector<endpoint> untried_;
  native_connection server_;
  std::string complaints_;
  error_kind kind_ = error_kind::not_found;
};

}  // namespace

xfuture<dialled> dial(const target& where, net::resolver names, clock::duration limit) {
  target_details known = co_await blocking([&where] { return where.details(); });
  dialler attempt(where, std::move(known), limit);
  co_await attempt.look_up(names);
  co_return co_await attempt.connect();
}

}  // namespace xf::postgres::detail
