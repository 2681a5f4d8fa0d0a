#include "redis/src/session.hpp"

#include <xfuture/core.hpp>

#include "redis/src/access.hpp"
#include "redis/src/command_kind.hpp"
#include "redis/src/errors.hpp"

namespace xf::redis::detail {
namespace {

constexpr clock::duration longest_unblocking = std::chrono::seconds(2);
constexpr clock::duration pause_between_unblocks = std::chrono::milliseconds(1);
constexpr std::string_view transacting = "Redis transaction";

/// Closes a connection that is left in a state which its next command must not meet.
struct close_unless_cleared {
  ~close_unless_cleared() {
    if (!is_cleared) line.close();
  }

  pipeline& line;
  bool is_cleared = false;
};

// Redis goes on after a command of a transaction has failed, and tells of that only in the list of their replies.
void check_each_reply(const reply& all) {
  decoder replies(access::wire_of(all));
  const std::size_t count = replies.take_list();
  for (std::size_t number = 1; number <= count; ++number) {
    const std::string_view wire = replies.take_whole();
    if (!wire.starts_with('-')) continue;
    const error cause = server_error("command " + std::to_string(number), wire);
    error(error_kind::io, transacting, "it ran, but not all of it succeeded", cause).raise();
  }
}

}  // namespace

session::session(std::shared_ptr<client_core> owner, permit place)
    : owner_(std::move(owner)), pool_(owner_->connections()), place_(std::move(place)) {}

xfuture<std::shared_ptr<session>> session::open(std::shared_ptr<client_core> owner) {
  permit place = co_await owner->take_place();
  const auto made = std::make_shared<session>(owner, std::move(place));
  std::deque<exclusive_line>& idle = made->pool_->idle;
  while (!idle.empty() && !idle.back().line->takes_calls()) idle.pop_back();
  if (idle.empty()) {
    net::stream opened = co_await dial(owner->server());
    made->own_.line = pipeline::start(owner->server(), resolved(std::move(opened)));
  } else {
    made->own_ = std::move(idle.back());
    idle.pop_back();
    made->own_.line->set_idle_rule(idle_rule::stay);
  }
  co_return made;
}

session::~session() {
  if (own_.line == nullptr) return;
  const bool is_clean = !is_watching_ && !is_altered_;
  tell(home(), [pool = pool_, left = std::move(own_), place = std::move(place_), is_clean] {
    if (!is_clean || !left.line->is_idle() || !left.line->takes_calls()) return left.line->close();
    while (!pool->idle.empty() && !pool->idle.front().line->takes_calls()) pool->idle.pop_front();
    left.line->set_idle_rule(idle_rule::close);
    pool->idle.push_back(left);
  });
}

xfuture<reply> session::call(command asked) {
  const std::shared_ptr<session> kept = shared_from_this();
  const permit turn = co_await turn_.lock();
  const command_kind kind = kind_of(asked, name_of(asked));
  if (kind == command_kind::blocking || kind == command_kind::replica_wait) co_return co_await block(std::move(asked));
  is_watching_ = is_watching_ || kind == command_kind::watch;
  is_altered_ = is_altered_ || kind == command_kind::setting;
  co_return co_await own_.line->call(std::move(asked));
}

xfuture<reply> session::transact(std::vector<command> commands, bool takes_nil) {
  const std::shared_ptr<session> kept = shared_from_this();
  const permit turn = co_await turn_.lock();
  pipeline& line = *own_.line;
  close_unless_cleared in_multi{line};

  // If the commands went out with a MULTI that Redis refuses, each would run by itself.
  const result<reply> begun = co_await settle(line.call(command("MULTI")));
  if (this_task::token().requested()) confirm_cancel();
  if (!begun) not_sent(transacting, begun.error()).raise();

  // A call that has ended at once was refused here, and then no EXEC may follow.
  commands.emplace_back("EXEC");
  std::vector<xfuture<reply>> answers;
  for (command& each : commands) {
    answers.push_back(line.call(std::move(each)));
    if (!answers.back().done()) continue;
    line.close();
    break;
  }
  result<reply> outcome = co_await settle(shield(answers.back()));
  std::optional<error> first_failure;
  for (const xfuture<reply>& each : answers) {
    if (const result<reply> ended = each.result(); !ended && !first_failure) first_failure = ended.error();
  }

  in_multi.is_cleared = outcome || code_of(outcome.error()) == "EXECABORT";
  is_watching_ = false;
  if (!outcome && in_multi.is_cleared)
    error(first_failure->kind(), transacting, "none of it ran", *first_failure).raise();
  if (!outcome) outcome.error().raise();
  if (outcome->kind() != reply_kind::nil) {
    check_each_reply(*outcome);
  } else if (!takes_nil) {
    throw exception(error_kind::again, transacting, "none of it ran, because a watched key has changed");
  }
  co_return *std::move(outcome);
}

xfuture<reply> session::block(command asked) {
  if (!own_.id) co_await learn_id("Redis " + std::string(name_of(asked)));
  pipeline& line = *own_.line;
  close_unless_cleared blocked{line};
  line.set_patient(true);
  const xfuture<reply> answer = line.call(std::move(asked));
  const xfuture<void> watching = watch_for_silence();
  co_await xf::wait(answer);
  watching.cancel();
  co_await settle(watching);
  line.set_patient(false);

  blocked.is_cleared = answer.done();
  if (!answer.done()) {
    const bool took_nothing = co_await shield(unblock(answer));
    if (took_nothing) confirm_cancel();
  }
  co_return answer.get();
}

xfuture<void> session::learn_id(std::string operation) {
  const result<reply> told = co_await settle(own_.line->call(command("CLIENT", "ID")));
  if (this_task::token().requested()) confirm_cancel();
  if (!told && code_of(told.error()).empty()) not_sent(operation, told.error()).raise();
  own_.id = told ? told->as<std::int64_t>() : 0;
}

// A blocked connection cannot be pinged, so the shared one stands in for it.
xfuture<void> session::watch_for_silence() {
  for (;;) {
    const result<void> slept = co_await settle(sleep(owner_->server()->timeout));
    if (!slept) co_return;
    const result<reply> pong = co_await settle(owner_->shared().call(command("PING")));
    if (!pong && pong.error().is(error_kind::timeout)) co_return own_.line->fail(silence());
  }
}

// Ends `answer`, and returns whether that was without a reply. Merely to close would lose an item that is on its way.
xfuture<bool> session::unblock(xfuture<reply> answer) {
  const clock::time_point deadline = clock::after(std::min(owner_->server()->timeout, longest_unblocking));
  bool may_unblock = *own_.id != 0;
  // Redis may hear of the unblocking before it has read the command.
  while (may_unblock && !answer.done() && clock::now() < deadline) {
    const command request("CLIENT", "UNBLOCK", *own_.id, "ERROR");
    const result<reply> told = co_await settle(xf::timeout(owner_->shared().call(request), deadline));
    may_unblock = static_cast<bool>(told);
    if (may_unblock) co_await xf::wait(answer, clock::after(pause_between_unblocks));
  }
  // For a user who has no right to that: Redis closes a connection whose input has ended, behind what it has sent.
  const bool hangs_up = !answer.done() && clock::now() < deadline;
  if (hangs_up) {
    co_await settle(xf::timeout(own_.line->shutdown_write(), deadline));
    co_await xf::wait(answer, deadline);
  }
  if (!answer.done()) own_.line->fail(silence());
  const result<reply> ended = answer.result();
  co_return !ended && (code_of(ended.error()) == "UNBLOCKED" || (hangs_up && !ended.error().is(error_kind::timeout)));
}

}  // namespace xf::redis::detail
