// hiredis's asynchronous client, on the least that an event loop can be: one call of poll, and writes that are tried
// without asking first.
#include <hiredis/async.h>
#include <poll.h>

#include <array>

#include "bench/redis_load/load.hpp"

namespace redis_load {
namespace {

struct progress {
  client_load::tally& count;
  std::size_t under_way = 0;
  bool wants_to_write = false;
  bool has_failed = false;
};

void ask(redisAsyncContext* context);

void on_reply(redisAsyncContext* context, void* given, void* /*own*/) {
  auto& state = *static_cast<progress*>(context->data);
  const auto* const reply = static_cast<const redisReply*>(given);
  --state.under_way;
  if (reply == nullptr || reply->type != REDIS_REPLY_STRING) {
    state.has_failed = true;
  } else if (state.count.note({reply->str, reply->len})) {
    ask(context);
  }
}

// Faster than the form with a format string.
void ask(redisAsyncContext* context) {
  std::array<const char*, 2> words = {"GET", key.data()};
  const std::array<std::size_t, 2> sizes = {3, key.size()};
  ++static_cast<progress*>(context->data)->under_way;
  redisAsyncCommandArgv(context, on_reply, nullptr, 2, words.data(), sizes.data());
}

}  // namespace

void run_hiredis(std::uint16_t port, const client_load::plan& asked, client_load::tally& count) {
  progress state{count};
  redisAsyncContext* const context = redisAsyncConnect("127.0.0.1", port);
  if (context == nullptr || context->err != 0) throw std::runtime_error("hiredis could not connect");
  context->data = context->ev.data = &state;
  context->ev.addWrite = [](void* own) { static_cast<progress*>(own)->wants_to_write = true; };
  context->ev.delWrite = [](void* own) { static_cast<progress*>(own)->wants_to_write = false; };
  for (std::size_t call = 0; call < asked.connections; ++call) ask(context);
  // After a fault hiredis has freed the context itself.
  while (state.under_way != 0 && !state.has_failed) {
    pollfd wanted{context->c.fd, static_cast<short>(state.wants_to_write ? POLLIN | POLLOUT : POLLIN), 0};
    ::poll(&wanted, 1, -1);
    if ((wanted.revents & ~POLLOUT) != 0) redisAsyncHandleRead(context);
    if (state.wants_to_write && !state.has_failed) redisAsyncHandleWrite(context);
  }
  if (state.has_failed) throw std::runtime_error("a call of hiredis failed");
  redisAsyncFree(context);
}

}  // namespace redis_load
