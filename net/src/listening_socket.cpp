#include "net/internal/listening_socket.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <map>
#include <mutex>
#include <vector>

#include "net/internal/address_text.hpp"
#include "net/internal/native_address.hpp"

namespace xf::net::detail {
namespace {

void set_flag(int socket, int level, int option, bool on) noexcept {
  const int value = on ? 1 : 0;
  ::setsockopt(socket, level, option, &value, sizeof(value));
}

// Returns an `errno` value, or zero.
int bind_and_listen(int socket, const address& where, const listen_options& options) noexcept {
  native_address native(where);
  return ::bind(socket, native.data(), native.size()) == 0 && ::listen(socket, options.backlog) == 0 ? 0 : errno;
}

/// While it lives, a new socket may bind the port of those that are about to close.
class port_sharing {
 public:
  port_sharing(int socket, const address& where, const listen_options& options, std::span<const descriptor> outgoing) {
    for (const descriptor& each : outgoing) {
      address local = native_address::local_end_of(each.get());
      if (where.port() == 0 || local.port() != where.port()) continue;
      replaced_.push_back(std::move(local));
      sharers_.push_back(each.get());
    }
    if (!sharers_.empty() && !options.reuse_port) sharers_.push_back(socket);
    for (const int each : sharers_) set_flag(each, SOL_SOCKET, SO_REUSEPORT, true);
  }
  port_sharing(const port_sharing&) = delete;
  port_sharing& operator=(const port_sharing&) = delete;
  ~port_sharing() {
    for (const int each : sharers_) set_flag(each, SOL_SOCKET, SO_REUSEPORT, false);
  }

  bool replaces(const address& local) const { return std::ranges::find(replaced_, local) != replaced_.end(); }

 private:
  std::vector<address> replaced_;
  std::vector<int> sharers_;
};

/// The sockets of this process that listen on 0.0.0.0 or [::]. Alone, [::] takes IPv4 too, and so the system would
/// refuse the pair. Only a socket of our own is made room for: a port that another program holds stays an error.
class wildcard_sockets {
 public:
  /// Never destroyed, since a listener may be static too.
  static wildcard_sockets& of_this_process() noexcept {
    static union never_destroyed {
      never_destroyed() noexcept : all() {}
      ~never_destroyed() {}  // NOLINT(modernize-use-equals-default): a default one would be deleted
      wildcard_sockets all;
    } kept;
    return kept.all;
  }

  /// Returns the address that it was given by the system.
  address listen(int socket, const address& where, const listen_options& options, const port_sharing& sharing) {
    const std::lock_guard guard(mutex_);
    const auto on_this_port = [&](bool same_family) {
      return std::ranges::find_if(open_, [&](const auto& each) {
        return each.second.local.port() == where.port() && !sharing.replaces(each.second.local) &&
               (each.second.local.family() == where.family()) == same_family;
      });
    };
    const auto twin = on_this_port(true) == open_.end() ? on_this_port(false) : open_.end();
    const bool joins_ipv6 = twin != open_.end() && where.family() == address_family::ipv4;
    if (twin != open_.end() && !joins_ipv6) set_flag(socket, IPPROTO_IPV6, IPV6_V6ONLY, true);
    // A socket that is bound cannot give IPv4 up. But the two may share the port for a moment, and from then on the
    // system prefers the IPv4 socket for IPv4.
    if (joins_ipv6) {
      set_flag(twin->first, SOL_SOCKET, SO_REUSEPORT, true);
      set_flag(socket, SOL_SOCKET, SO_REUSEPORT, true);
    }
    const int fault = bind_and_listen(socket, where, options);
    if (joins_ipv6) {
      set_flag(twin->first, SOL_SOCKET, SO_REUSEPORT, twin->second.reuses_port);
      set_flag(socket, SOL_SOCKET, SO_REUSEPORT, options.reuse_port);
    }
    if (fault != 0) error_at("listen on", where, fault).raise();
    return open_.emplace(socket, entry{native_address::local_end_of(socket), options.reuse_port}).first->second.local;
  }

  void add(int socket, const address& local) {
    const std::lock_guard guard(mutex_);
    open_.emplace(socket, entry{local, false});
  }

  /// Before the socket is closed.
  void forget(int socket) noexcept {
    const std::lock_guard guard(mutex_);
    open_.erase(socket);
  }

 private:
  struct entry {
    address local;
    bool reuses_port;
  };

  std::mutex mutex_;
  std::map<int, entry> open_;
};

bool names_a_file(const address& where) {
  return where.family() == address_family::unix_socket && !where.host().starts_with('@');
}

bool is_stale_socket_file(const address& where) {
  std::error_code ignored;
  if (!std::filesystem::is_socket(std::filesystem::symlink_status(where.host(), ignored))) return false;
  native_address native(where);
  const descriptor probe = open_socket("listen on", where);
  return ::connect(probe.get(), native.data(), native.size()) != 0 && errno == ECONNREFUSED;
}

}  // namespace

listening_socket::listening_socket(const address& where, const listen_options& options,
                                   std::span<const descriptor> outgoing)
    : socket_(open_socket("listen on", where)) {
  set_flag(get(), SOL_SOCKET, SO_REUSEADDR, true);
  if (options.reuse_port) set_flag(get(), SOL_SOCKET, SO_REUSEPORT, true);
  if (names_a_file(where) && is_stale_socket_file(where)) ::unlink(where.host().c_str());
  const port_sharing sharing(get(), where, options, outgoing);
  if (is_wildcard(where)) {
    local_ = wildcard_sockets::of_this_process().listen(get(), where, options, sharing);
    return;
  }
  if (const int fault = bind_and_listen(get(), where, options)) error_at("listen on", where, fault).raise();
  local_ = native_address::local_end_of(get());
  // With its NUL, so that the destructor need not allocate.
  if (names_a_file(where)) own_file_ = std::filesystem::absolute(where.host()).string() + '\0';
}

listening_socket::listening_socket(descriptor adopted) : socket_(std::move(adopted)) {
  int listening = 0;
  socklen_t size = sizeof(listening);
  if (::getsockopt(get(), SOL_SOCKET, SO_ACCEPTCONN, &listening, &size) != 0 || listening == 0) {
    throw exception(error_kind::argument, "adopt descriptor " + std::to_string(get()), "it is not a listening socket");
  }
  ::fcntl(get(), F_SETFL, ::fcntl(get(), F_GETFL) | O_NONBLOCK);
  ::fcntl(get(), F_SETFD, FD_CLOEXEC);
  send_without_delay(get());
  local_ = native_address::local_end_of(get());
}

void listening_socket::count_as_own() const {
  if (is_wildcard(local_)) wildcard_sockets::of_this_process().add(get(), local_);
}

listening_socket::~listening_socket() {
  if (socket_) wildcard_sockets::of_this_process().forget(get());
  if (!own_file_.empty()) ::unlink(own_file_.data());
}

}  // namespace xf::net::detail
