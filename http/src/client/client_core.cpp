#include "http/src/client/client_core.hpp"

#include <algorithm>

#include "http/internal/construction.hpp"
#include "http/src/coding/decoder.hpp"

namespace xf::http::detail {
namespace {

using xf::detail::loop_core;
using xf::detail::this_thread;

headers usual_fields(const client_options& options) {
  headers all;
  const auto offer = [&](std::string_view name, std::string_view value) {
    if (!options.raw && !options.headers.contains(name)) all.add(name, value);
  };
  offer("User-Agent", "xfuture");
  offer("Accept", "*/*");
  if (options.decompress) offer("Accept-Encoding", coding::decodable());
  for (const field each : options.headers) {
    if (!each.value.empty()) all.add(each.name, each.value);
  }
  return all;
}

client_options completed(client_options options) {
  require_positive("client options", {{"timeout", options.timeout.value_or(clock::duration::max())},
                                      {"connect_timeout", options.connect_timeout},
                                      {"write_timeout", options.write_timeout},
                                      {"head_timeout", options.head_timeout},
                                      {"body_timeout", options.body_timeout},
                                      {"idle_timeout", options.idle_timeout},
                                      {"max_connections", options.max_connections},
                                      {"max_head", options.max_head},
                                      {"max_buffered_body", options.max_buffered_body},
                                      {"max_decoded_body", options.max_decoded_body}});

  if (!options.tls) options.tls.emplace();
  if (options.raw) {
    options.cookies.reset();
    options.max_redirects = 0;
    options.decompress = false;
  }
  options.headers = usual_fields(options);
  return options;
}

bool has_scheme(std::string_view target) noexcept {
  return !target.starts_with('/') && target.find("://") != std::string_view::npos;
}

url base_of(std::string_view text) {
  if (text.empty()) return {};
  try {
    url base = url::parse(text);
    if (base.path() != base.target()) refuse_url("a base cannot have a query");
    return base;
  } catch (const exception& refusal) {
    throw exception(xf::error(error_kind::argument, "base_url", "", refusal.error()));
  }
}

}  // namespace

void retain(client_core& core) noexcept { core.handles_.add(); }

void release(client_core& core) noexcept {
  if (core.handles_.drop()) delete &core;
}

client_core::client_core(const client_options& options, std::vector<loop_handle> loops)
    : options_(completed(options)),
      budget_(memory_account::make_budget(options.max_memory, memory_budget::owner::client)),
      base_(base_of(options.base_url)),
      proxies_(options),
      loops_(std::move(loops)),
      birthplace_(this_thread.loop) {}

client_core::~client_core() {
  for (pool_slot* slot = slots_.get(); slot != nullptr; slot = slot->next.get()) {
    if (connection_pool* pool = slot->pool.exchange(nullptr)) pool->drop_handle();
  }
}

url client_core::locate(std::string_view target) const {
  const url::spelling how = options_.raw ? url::spelling::exact : url::spelling::tidy;
  if (base_.empty()) return url::parse(target, how);
  if (!has_scheme(target)) return base_.below(target, how);
  const url absolute = url::parse(target, how);
  return options_.raw ? base_.below(absolute.target(), how) : absolute;
}

bool client_core::takes_as_url(std::string_view target) const noexcept {
  return base_.empty() || (!options_.raw && has_scheme(target));
}

// Callers from outside meet on one loop for each origin, so that they share its connections and its limits.
loop_core& client_core::loop_for(const url& where) const {
  if (loops_.empty()) {
    if (this_thread.loop == nullptr && birthplace_) return *birthplace_;
    return loop_core::current("http::client");
  }
  for (const loop_handle& each : loops_) {
    if (xf::detail::access::core_of(each)->is_current()) return *this_thread.loop;
  }
  return *xf::detail::access::core_of(loops_[std::hash<std::string_view>()(where.origin()) % loops_.size()]);
}

http2_mode client_core::mode_for(const url& where, const proxy_server* proxy) const noexcept {
  if (proxy != nullptr && proxy->reads_requests_to(where)) return http2_mode::off;
  return options_.http2 == http2_mode::negotiated && !where.secure() ? http2_mode::off : options_.http2;
}

connection_pool& client_core::local_pool() {
  for (pool_slot* slot = first_slot_.load(std::memory_order_acquire); slot != nullptr; slot = slot->next.get()) {
    if (slot->loop.load(std::memory_order_relaxed) == this_thread.loop) return *slot->pool.load();
  }
  const std::lock_guard guard(slots_mutex_);
  std::shared_ptr<pool_slot> slot = slots_;
  while (slot != nullptr && slot->loop.load() != nullptr) slot = slot->next;
  if (slot == nullptr) {
    slot = std::make_shared<pool_slot>();
    slot->next = std::exchange(slots_, slot);
    first_slot_.store(slot.get(), std::memory_order_release);
  }
  auto* const made = new connection_pool(*this_thread.loop, options_, slot);
  slot->pool.store(made);
  slot->loop.store(this_thread.loop);
  return *made;
}

}  // namespace xf::http::detail
