#include "websocket/src/redis/redis_link.hpp"

#include <hiredis/hiredis.h>

#include <cstdlib>
#include <new>
#include <span>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/time.hpp>
#include <xfuture/net/dial.hpp>
#include <xfuture/tls/dial.hpp>

namespace xf::websocket::detail {
namespace {

constexpr unsigned char longest_list = 16;

using owned_reply = std::unique_ptr<redisReply, decltype(&freeReplyObject)>;

[[noreturn]] void refuse_reply(error_kind kind, std::string_view why) { throw exception(kind, "read from Redis", why); }

std::string_view text_of(const redisReply& reply) noexcept {
  return reply.str != nullptr ? std::string_view(reply.str, reply.len) : std::string_view();
}

// Redis repeats the arguments of a command that it does not know, and those of AUTH are secret.
std::string_view without_arguments(std::string_view complaint) noexcept {
  return complaint.substr(0, complaint.find(", with args"));
}

// hiredis reserves room for a list by its announced length, and frees lists in lists by recursion. Redis answers our
// commands with neither long nor nested ones.
redisReplyObjectFunctions* with_short_flat_lists(const redisReplyObjectFunctions& usual) {
  static const auto make_list = usual.createArray;
  static redisReplyObjectFunctions bounded = [&] {
    redisReplyObjectFunctions changed = usual;
    changed.createArray = [](const redisReadTask* task, auto length) -> void* {
      return task->parent == nullptr && length <= longest_list ? make_list(task, length) : nullptr;
    };
    return changed;
  }();
  return &bounded;
}

xfuture<net::stream> dial_redis(const redis_options& options) {
  // `max_queued` bounds a batch, and a ping that waits behind one must not be refused.
  const net::stream_options stream{.max_unsent = std::size_t{1} << 30};
  if (!options.tls) return net::dial(options.address, {.timeout = options.timeout, .stream = stream});
  return tls::dial(options.address, {.timeout = options.timeout, .context = options.tls, .stream = stream});
}

}  // namespace

void append_command(std::string& out, std::initializer_list<std::string_view> words) {
  std::vector<const char*> starts;
  std::vector<std::size_t> sizes;
  for (const std::string_view word : words) {
    starts.push_back(word.empty() ? "" : word.data());
    sizes.push_back(word.size());
  }
  char* text = nullptr;
  const auto size = redisFormatCommandArgv(&text, static_cast<int>(words.size()), starts.data(), sizes.data());
  if (size < 0) throw std::bad_alloc();
  const std::unique_ptr<char, decltype(&redisFreeCommand)> owner(text, redisFreeCommand);
  out.append(text, static_cast<std::size_t>(size));
}

void redis_link::deleter::operator()(redisReader* reader) const noexcept { redisReaderFree(reader); }

redis_link::redis_link(net::stream connection, const redis_options& options)
    : stream_(std::move(connection)), options_(&options), reader_(redisReaderCreate()) {
  if (reader_ == nullptr) throw std::bad_alloc();
  reader_->fn = with_short_flat_lists(*reader_->fn);
}

xfuture<redis_link> redis_link::open(const redis_options& options) {
  redis_link link(co_await dial_redis(options), options);
  std::string greeting;
  if (!options.username.empty()) {
    append_command(greeting, {"AUTH", options.username, options.password});
  } else if (!options.password.empty()) {
    append_command(greeting, {"AUTH", options.password});
  } else {
    append_command(greeting, {"PING"});
  }
  co_await link.send(std::move(greeting));
  const listener nobody;
  for (std::size_t replies = 0; replies == 0;) replies = co_await link.read_replies(nobody);
  co_return link;
}

xfuture<void> redis_link::listen(listener on_list) {
  for (;;) co_await read_replies(on_list);
}

xfuture<std::size_t> redis_link::read_replies(const listener& on_list) {
  const result<std::optional<bytes>> arrived =
      co_await xf::settle(xf::timeout(stream_.receive(), ping_pause(*options_) + options_->timeout));
  if (!arrived && arrived.error().is(error_kind::timeout))
    refuse_reply(error_kind::timeout, "it did not answer in time");
  if (!arrived.value()) refuse_reply(error_kind::closed, "it closed the connection");
  co_return take_replies(arrived.value()->view(), on_list);
}

std::size_t redis_link::take_replies(std::string_view arrived, const listener& on_list) {
  if (unanswered_size_ > options_->max_queued + (std::size_t{64} * 1024)) {
    refuse_reply(error_kind::range, "a message is larger than max_queued");
  }
  unanswered_size_ += arrived.size();
  if (redisReaderFeed(reader_.get(), arrived.data(), arrived.size()) != REDIS_OK) throw std::bad_alloc();
  for (std::size_t count = 0;; ++count) {
    void* next = nullptr;
    if (redisReaderGetReply(reader_.get(), &next) != REDIS_OK) {
      if (reader_->err == REDIS_ERR_OOM) refuse_reply(error_kind::range, "a reply is too large, or is a list of lists");
      refuse_reply(error_kind::protocol, reader_->errstr);
    }
    if (next == nullptr) return count;
    const owned_reply reply(static_cast<redisReply*>(next), freeReplyObject);
    unanswered_size_ = 0;
    if (reply->type == REDIS_REPLY_ERROR) refuse_reply(error_kind::io, without_arguments(text_of(*reply)));
    if ((reply->type != REDIS_REPLY_ARRAY && reply->type != REDIS_REPLY_INTEGER) || !on_list) continue;
    std::vector<std::string_view> words;
    for (const redisReply* each : std::span(reply->element, reply->elements)) words.push_back(text_of(*each));
    on_list(words);
  }
}

}  // namespace xf::websocket::detail
