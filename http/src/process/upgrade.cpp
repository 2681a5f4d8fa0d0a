#include "http/src/process/upgrade.hpp"

#include <sys/wait.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <mutex>

#include <xfuture/core.hpp>
#include <xfuture/http/process.hpp>

#include "core/internal/program.hpp"
#include "http/internal/succession.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/process/notify.hpp"
#include "net/internal/platform.hpp"
#include "net/internal/socket.hpp"

namespace xf::http {
namespace detail {
namespace {

enum class succession : std::uint8_t { none, under_way, done };
std::atomic<succession> upgrade_stage{succession::none};

// The program's path and arguments may be relative to it, and the program may leave it.
const std::string first_folder = [] {
  std::error_code ignored;
  return std::filesystem::current_path(ignored).string();
}();

struct server_list {
  static server_list& of_this_process() {
    static server_list& only = *new server_list;  // loops may still serve while the process exits
    return only;
  }

  template <class Visit>
  static void for_each(Visit visit) {
    server_list& all = of_this_process();
    const std::lock_guard guard(all.mutex);
    for (upgradable* each : all.servers) visit(*each);
  }

  std::mutex mutex;
  std::vector<upgradable*> servers;
};

/// Which announcements count. A reload may end while the servers still start or already stop, and that is no readiness.
class announcements {
 public:
  bool admit(process_state next) noexcept {
    const std::lock_guard guard(mutex_);
    if (last_ == process_state::stopping) return false;
    if (!last_ && next == process_state::reloading) ++early_reloads_;
    if (!last_ && next != process_state::stopping && early_reloads_ != 0) {
      if (next == process_state::ready) --early_reloads_;
      return false;
    }
    last_ = next;
    return true;
  }

 private:
  std::mutex mutex_;
  std::optional<process_state> last_;
  std::size_t early_reloads_ = 0;
};

xf::error cannot_upgrade(std::string_view why) noexcept { return {error_kind::state, "upgrade", why}; }

std::vector<handed_socket> gather_sockets() {
  std::vector<handed_socket> sockets;
  bool serves = false;
  server_list::for_each([&](upgradable& each) { serves = each.offer_sockets(sockets) || serves; });
  if (!serves) cannot_upgrade("the server is shutting down").raise();
  return sockets;
}

/// Returns how it has ended.
std::string put_down(pid_t child) {
  int status = 0;
  pid_t found = ::waitpid(child, &status, WNOHANG);
  // If the program has reaped it, the id may be another process's by now.
  if (found == 0) ::kill(child, SIGKILL);
  while (found == 0 || (found < 0 && errno == EINTR)) found = ::waitpid(child, &status, 0);
  if (found < 0) return "ended";
  return WIFEXITED(status) ? "exited with " + std::to_string(WEXITSTATUS(status))
                           : "was ended by signal " + std::to_string(WTERMSIG(status));
}

/// Returns the end of the channel on which it reports.
net::stream start_successor(pid_t& child) {
  std::vector<handed_socket> sockets = gather_sockets();
  auto [ours, theirs] = net::detail::platform::open_socket_pair();
  if (!ours) xf::error::from_errno("upgrade", errno).raise();
  net::stream reports = net::detail::open_stream(xf::detail::loop_core::current("upgrade"), {std::move(ours), {}},
                                                 net::detail::stream_limits(net::stream_options{}));
  bequest left = bequeath(std::move(theirs), std::move(sockets));
  std::vector<int> numbers;
  numbers.reserve(left.descriptors.size());
  for (const descriptor& each : left.descriptors) numbers.push_back(each.get());
  notify_systemd(process_state::reloading);
  child = xf::detail::platform::start_program_again(first_folder, std::move(left.environment), numbers);
  return reports;
}

// A script may have started the process that serves, so its id need not be that of the child.
xfuture<int> await_readiness(net::stream reports) {
  const std::optional<bytes> line = co_await reports.receive_until("\n", 32);
  std::string_view text = line ? line->view() : std::string_view();
  const std::optional<std::uint64_t> id = parse_decimal(take_until(text, '\n'));
  if (!id) xf::error::closed().raise();
  co_return static_cast<int>(*id);
}

void resume_serving() noexcept {
  try {
    server_list::for_each([](upgradable& each) { each.carry_on(); });
  } catch (...) {
    log(log_level::error, xf::detail::current_error().message());
  }
  upgrade_stage = succession::none;
  notify_systemd(process_state::ready);
}

xfuture<int> run_upgrade(clock::duration limit) {
  if (::getpid() == 1) cannot_upgrade("this is process 1, whose end would end the new process too").raise();
  if (is_on_trial()) cannot_upgrade("this process has not announced that it is ready").raise();
  if (auto stage = succession::none; !upgrade_stage.compare_exchange_strong(stage, succession::under_way)) {
    cannot_upgrade(stage == succession::done ? "a new process serves already" : "another one is under way").raise();
  }
  pid_t child = 0;
  std::optional<xf::error> failure;
  try {
    const int successor = co_await xf::timeout(await_readiness(start_successor(child)), limit);
    upgrade_stage = succession::done;
    // systemd listens only to the main process, so this one must name the next.
    notify_systemd(process_state::ready, successor);
    server_list::for_each([](upgradable& each) { each.give_way(); });
    co_return successor;
  } catch (...) {
    failure = xf::detail::current_error();
  }
  std::string end;
  try {
    if (child != 0) end = co_await xf::shield(xf::blocking([child] { return put_down(child); }));
  } catch (...) {
    put_down(child);
  }
  resume_serving();
  if (failure->is(error_kind::timeout)) {
    throw exception(error_kind::timeout, "upgrade", "the new process was not ready in time, and was killed");
  }
  if (end.empty() || failure->is(error_kind::cancelled)) failure->raise();
  throw exception(error_kind::io, "upgrade", "the new process " + end + " before it was ready");
}

}  // namespace

void join_upgrades(upgradable& server) {
  server_list& all = server_list::of_this_process();
  const std::lock_guard guard(all.mutex);
  all.servers.push_back(&server);
}

void leave_upgrades(upgradable& server) noexcept {
  server_list& all = server_list::of_this_process();
  const std::lock_guard guard(all.mutex);
  std::erase(all.servers, &server);
}

bool has_been_upgraded() noexcept { return upgrade_stage == succession::done; }

bool is_upgrading() noexcept { return upgrade_stage == succession::under_way; }

}  // namespace detail

void announce(process_state state) noexcept try {
  static constinit detail::announcements so_far;
  if (!so_far.admit(state) || detail::upgrade_stage != detail::succession::none) return;
  if (state == process_state::ready && detail::relieve_predecessor()) return;
  if (!detail::is_on_trial()) detail::notify_systemd(state);
} catch (...) {
  log(log_level::error, "cannot announce the process's state", xf::detail::current_error().message());
}

xfuture<int> upgrade(clock::duration limit) {
  if (limit <= clock::duration::zero()) {
    return failed<int>(xf::error(error_kind::argument, "upgrade", "the limit is not positive"));
  }
  std::optional<loop_handle> home;
  detail::server_list::for_each([&](const detail::upgradable& each) { home = home.value_or(each.home()); });
  if (!home) return failed<int>(detail::cannot_upgrade("no server is running"));
  return home->spawn([limit] { return detail::run_upgrade(limit); }, {.name = "upgrade"});
}

}  // namespace xf::http
