#include "http/src/process/inheritance.hpp"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <mutex>

#include <xfuture/core/error.hpp>

#include "http/src/message/ascii.hpp"
#include "net/internal/native_address.hpp"

// A successor finds these in its environment. It may be of a later release, so a change needs a new prefix.
//   XFUTURE_UPGRADE1_CHANNEL    "DESCRIPTOR INODE"
//   XFUTURE_UPGRADE1_BOUND_n    "DESCRIPTOR ADDRESS", from n = 0
//   XFUTURE_UPGRADE1_SYSTEMD_n  "DESCRIPTOR NAME", in systemd's order
namespace xf::http::detail {
namespace {

constexpr int first_passed_descriptor = 3;
constexpr std::string_view variable_prefix = "XFUTURE_UPGRADE1_";
constexpr std::uint64_t most_descriptors = std::uint64_t{1} << 30;

std::string_view environment_value(const std::string& name) {
  const char* const value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

struct named_descriptor {
  int number = -1;
  std::string name;
};

named_descriptor read_variable(const std::string& name) {
  std::string_view value = environment_value(std::string(variable_prefix) + name);
  const std::uint64_t number = parse_decimal(take_until(value, ' ')).value_or(most_descriptors);
  return {number < most_descriptors ? static_cast<int>(number) : -1, std::string(value)};
}

std::vector<named_descriptor> read_variables(const std::string& kind) {
  std::vector<named_descriptor> all;
  for (;;) {
    named_descriptor next = read_variable(kind + '_' + std::to_string(all.size()));
    if (next.number < 0) return all;
    ::fcntl(next.number, F_SETFD, FD_CLOEXEC);
    all.push_back(std::move(next));
  }
}

std::string inode_of(int number) {
  struct stat status{};
  return ::fstat(number, &status) == 0 && S_ISSOCK(status.st_mode) ? std::to_string(status.st_ino) : "none";
}

std::vector<named_descriptor> passed_by_systemd() {
  if (environment_value("LISTEN_PID") != std::to_string(::getpid())) return {};
  const std::uint64_t count = parse_decimal(environment_value("LISTEN_FDS")).value_or(0);
  std::string_view names = environment_value("LISTEN_FDNAMES");
  std::vector<named_descriptor> all;
  for (int number = first_passed_descriptor; all.size() < count && ::fcntl(number, F_GETFD) >= 0; ++number) {
    all.push_back({number, std::string(take_until(names, ':'))});
  }
  return all;
}

std::atomic<bool> has_waiting_predecessor{false};

struct estate {
  // Programs that this one runs get its environment too. The inode tells them that it is not meant for them.
  estate() {
    const named_descriptor offered = read_variable("CHANNEL");
    if (offered.number < 0 || inode_of(offered.number) != offered.name) return;
    ::fcntl(offered.number, F_SETFD, FD_CLOEXEC);
    channel = descriptor(offered.number);
    for (named_descriptor& each : read_variables("BOUND")) {
      bound.push_back({descriptor(each.number), std::move(each.name)});
    }
    activated = read_variables("SYSTEMD");
    has_waiting_predecessor = true;
  }

  // Never destroyed: a predecessor takes the channel's end for the end of this process.
  static estate& of_this_process() {
    static estate& only = *new estate;
    return only;
  }

  std::mutex mutex;
  descriptor channel;
  std::vector<handed_socket> bound;
  std::vector<named_descriptor> activated;  // they stay open, since a reload may ask for one later
};

}  // namespace

descriptor duplicate(int original) {
  descriptor copy(::fcntl(original, F_DUPFD_CLOEXEC, first_passed_descriptor));
  if (!copy) xf::error::from_errno("copy a listening socket", errno).raise();
  return copy;
}

std::vector<descriptor> activated_sockets(std::string_view name) {
  estate& own = estate::of_this_process();
  const std::lock_guard guard(own.mutex);
  if (std::vector<named_descriptor> passed = passed_by_systemd(); !passed.empty()) own.activated = std::move(passed);
  const std::string operation = "listen on " + std::string(activation_prefix) + std::string(name);
  const std::size_t count = own.activated.size();
  if (count == 0) throw exception(error_kind::not_found, operation, "systemd passed no socket to this process");

  std::vector<descriptor> found;
  const auto take = [&](const named_descriptor& passed) {
    ::fcntl(passed.number, F_SETFD, FD_CLOEXEC);
    found.push_back(duplicate(passed.number));
  };
  std::string names;
  // The sockets of one unit, such as those for IPv4 and IPv6, all have the same name.
  for (const named_descriptor& each : own.activated) {
    if (!name.empty() && each.name == name) take(each);
    names.append(names.empty() ? "" : ":").append(each.name);
  }
  if (const std::uint64_t position = parse_decimal(name).value_or(count); found.empty() && position < count) {
    take(own.activated[position]);
  }
  if (found.empty()) {
    throw exception(error_kind::not_found, operation,
                    "systemd passed " + std::to_string(count) + " sockets, named \"" + names + '"');
  }
  return found;
}

descriptor take_inherited(const net::address& wanted) {
  estate& own = estate::of_this_process();
  const std::lock_guard guard(own.mutex);
  const auto found = std::ranges::find_if(own.bound, [&](const handed_socket& each) {
    return each.address == wanted.text() || net::detail::native_address::local_end_of(each.socket.get()) == wanted;
  });
  if (found == own.bound.end()) return {};
  descriptor taken = std::move(found->socket);
  own.bound.erase(found);
  return taken;
}

std::vector<descriptor> untaken_sockets() {
  estate& own = estate::of_this_process();
  const std::lock_guard guard(own.mutex);
  std::vector<descriptor> copies;
  copies.reserve(own.bound.size());
  for (const handed_socket& each : own.bound) copies.push_back(duplicate(each.socket.get()));
  return copies;
}

bool is_on_trial() noexcept { return has_waiting_predecessor; }

bool relieve_predecessor() {
  estate& own = estate::of_this_process();
  const std::lock_guard guard(own.mutex);
  if (!own.channel) return false;
  // The predecessor may end as soon as it hears, and then no socket may listen on with nobody to accept.
  for (handed_socket& each : own.bound) each.socket = {};
  const std::string line = std::to_string(::getpid()) + '\n';
  const bool was_heard = ::send(own.channel.get(), line.data(), line.size(), MSG_NOSIGNAL) > 0;
  own.channel = {};
  has_waiting_predecessor = false;
  for (const handed_socket& each : std::exchange(own.bound, {})) {
    const std::string file = socket_file_of(net::address::parse(each.address));
    if (!file.empty()) ::unlink(file.c_str());
  }
  return was_heard;
}

std::string socket_file_of(const net::address& bound) {
  const bool has_one = bound.family() == net::address_family::unix_socket && !bound.host().starts_with('@');
  return has_one ? std::filesystem::absolute(bound.host()).string() : "";
}

bequest bequeath(descriptor channel, std::vector<handed_socket> sockets) {
  bequest made;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view variable = *each;
    if (!variable.starts_with(variable_prefix)) made.environment.emplace_back(variable);
  }
  const auto add = [&](const std::string& name, descriptor passed, const std::string& text) {
    made.environment.push_back(std::string(variable_prefix) + name + '=' + std::to_string(passed.get()) + ' ' + text);
    made.descriptors.push_back(std::move(passed));
  };
  const std::string inode = inode_of(channel.get());
  add("CHANNEL", std::move(channel), inode);
  for (std::size_t index = 0; index < sockets.size(); ++index) {
    add("BOUND_" + std::to_string(index), std::move(sockets[index].socket), sockets[index].address);
  }
  estate& own = estate::of_this_process();
  const std::lock_guard guard(own.mutex);
  for (std::size_t index = 0; index < own.activated.size(); ++index) {
    add("SYSTEMD_" + std::to_string(index), duplicate(own.activated[index].number), own.activated[index].name);
  }
  return made;
}

}  // namespace xf::http::detail
