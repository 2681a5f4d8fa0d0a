#include <xfuture/redis/client.hpp>

#include <xfuture/core.hpp>

#include "redis/src/access.hpp"
#include "redis/src/command_kind.hpp"
#include "redis/src/session.hpp"

namespace xf::redis {
namespace {

using detail::client_core;
using detail::command_kind;
using detail::command_place;
using detail::owned_call;
using detail::pending_call;
using detail::session;

/// Ends a call as a future of its reply does.
class relay final : private watch {
 public:
  static void start(const xfuture<reply>& source, owned_call call) {
    auto* const made = new relay(source, *call);
    if (source.add_watch(*made) != watch_status::pending) finish(*made);
    call.release()->ready([stop = source.canceller()] { stop.cancel(); });
  }

 private:
  relay(xfuture<reply> source, pending_call& call) noexcept : watch(finish), source_(std::move(source)), call_(call) {}

  static void finish(watch& self) noexcept {
    std::unique_ptr<relay> own(&static_cast<relay&>(self));
    pending_call& call = own->call_;
    const result<reply> ended = own->source_.result();
    own.reset();
    if (ended) return detail::report(call, detail::access::wire_of(*ended));
    ended.state() == future_state::cancelled ? call.cancel() : call.fail(ended.error());
  }

  xfuture<reply> source_;
  pending_call& call_;
};

void begin_call(pending_call& call, std::string_view name) {
  call.set_name(name);
  call.trace = span(name, span_kind::client);
  call.trace.set("db.system.name", "redis");
  call.trace.set("db.operation.name", name);
}

void refuse_call(const error& why, owned_call call) {
  call->fail(why);
  call.release()->ready({});
}

std::optional<error> refusal_among(const std::vector<command>& commands) {
  for (const command& each : commands) {
    const std::string_view name = detail::name_of(each);
    if (auto why = detail::refusal_of(detail::kind_of(each, name), name, command_place::transaction)) return why;
  }
  return std::nullopt;
}

xfuture<reply> call_alone(std::shared_ptr<client_core> core, command asked) {
  const std::shared_ptr<session> own = co_await session::open(std::move(core));
  co_return co_await own->call(std::move(asked));
}

xfuture<reply> transact_alone(std::shared_ptr<client_core> core, std::vector<command> commands) {
  const std::shared_ptr<session> own = co_await session::open(std::move(core));
  co_return co_await own->transact(std::move(commands), false);
}

xfuture<connection> open_connection(std::shared_ptr<client_core> core) {
  co_return detail::access::make_connection(co_await session::open(std::move(core)));
}

}  // namespace

client::client(std::string_view url, const client_options& options)
    : core_(std::make_shared<client_core>(detail::read_settings(url, options))) {}

void client::start(command&& asked, owned_call call) const {
  const std::string_view name = detail::name_of(asked);
  begin_call(*call, name);
  const command_kind kind = detail::kind_of(asked, name);
  if (kind == command_kind::plain && has_loop()) return core_->shared().submit(std::move(asked), std::move(call));
  if (const auto why = detail::refusal_of(kind, name, command_place::client)) {
    return refuse_call(*why, std::move(call));
  }
  auto work = [core = core_, asked = std::move(asked), kind]() mutable {
    return kind == command_kind::plain ? core->shared().call(std::move(asked)) : call_alone(core, std::move(asked));
  };
  relay::start(detail::run_on(core_->home(), std::move(work)), std::move(call));
}

void client::start(std::vector<command> commands, owned_call call) const {
  begin_call(*call, "transaction");
  if (const auto why = refusal_among(commands)) return refuse_call(*why, std::move(call));
  auto work = [core = core_, all = std::move(commands)]() mutable { return transact_alone(core, std::move(all)); };
  relay::start(detail::run_on(core_->home(), std::move(work)), std::move(call));
}

xfuture<connection> client::connect() const {
  return detail::run_on(core_->home(), [core = core_] { return open_connection(core); });
}

void connection::start(command&& asked, owned_call call) const {
  const std::string_view name = detail::name_of(asked);
  begin_call(*call, name);
  if (const auto why = detail::refusal_of(detail::kind_of(asked, name), name, command_place::connection)) {
    return refuse_call(*why, std::move(call));
  }
  auto work = [core = core_, asked = std::move(asked)]() mutable { return core->call(std::move(asked)); };
  relay::start(detail::run_on(core_->home(), std::move(work)), std::move(call));
}

void connection::start(std::vector<command> commands, bool takes_nil, owned_call call) const {
  begin_call(*call, "transaction");
  if (const auto why = refusal_among(commands)) return refuse_call(*why, std::move(call));
  auto work = [core = core_, all = std::move(commands), takes_nil]() mutable {
    return core->transact(std::move(all), takes_nil);
  };
  relay::start(detail::run_on(core_->home(), std::move(work)), std::move(call));
}

}  // namespace xf::redis
