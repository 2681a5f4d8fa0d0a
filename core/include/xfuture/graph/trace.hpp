#pragma once

#include <memory>

#include <xfuture/core/promise.hpp>

// How values and watches declare what they own.
namespace xf {

class any_policy;
template <class T>
class value_policy;

/// What a trace function reports to. Pass it each counted handle that the object itself holds, once and by reference,
/// and do nothing else. Empty handles are skipped.
class tracer {
 public:
  void edge(const any_future& held) { add_future(&held, detail::access::state_of(held)); }
  template <class T>
  void edge(const xpromise<T>& held) {
    add_future(&held, static_cast<detail::state_base*>(detail::access::node_of(held.token())));
  }
  /// The object is a node of its own, since others may share it. `policy` says what it owns in turn.
  template <class T>
  void edge(const std::shared_ptr<T>& held, const value_policy<T>& policy) {
    add_object(&held, held, held.get(), policy);
  }

 protected:
  tracer() = default;
  ~tracer() = default;

 private:
  virtual void add_future(const void* handle, detail::state_base* target) = 0;
  virtual void add_object(const void* handle, std::weak_ptr<void> owner, void* object, const any_policy& policy) = 0;
};

/// A `value_policy` of any type. It is immutable and known by its address, and must outlive the graphs that meet it.
class any_policy {
 public:
  any_policy(const any_policy&) = delete;
  any_policy& operator=(const any_policy&) = delete;

 protected:
  constexpr any_policy(bool traces, bool drops) noexcept : traces_(traces), drops_(drops) {}
  ~any_policy() = default;

 private:
  friend struct detail::graph_access;

  virtual void trace(const void* value, tracer& edges) const = 0;
  virtual void drop(void* value) const noexcept = 0;

  bool traces_;
  bool drops_;
};

/// Describes values of type `T` to the ownership graph.
template <class T>
class value_policy final : public any_policy {
 public:
  using trace_function = void (*)(const T& value, tracer& edges);
  using drop_function = void (*)(T& value) noexcept;

  /// `on_trace` alone lets a value be inspected, and never collected. `on_drop` certifies it for collection: it lets go
  /// of all that `on_trace` reports. The collector calls it once, before the destructor, when the futures around the
  /// value can no longer be read.
  constexpr explicit value_policy(trace_function on_trace, drop_function on_drop = nullptr) noexcept
      : any_policy(on_trace != nullptr, on_drop != nullptr), trace_(on_trace), drop_(on_drop) {}

 private:
  void trace(const void* value, tracer& edges) const override { trace_(*static_cast<const T*>(value), edges); }
  void drop(void* value) const noexcept override { drop_(*static_cast<T*>(value)); }

  trace_function trace_;
  drop_function drop_;
};

/// A watch that declares what its release hook lets go of. If its future is collected, it is released unnotified.
/// It needs all three hooks, or `add_watch` answers `error`. Making it allocates nothing and runs nothing.
class traced_watch : public watch {
 public:
  using trace_hook = void (*)(const watch& self, tracer& edges);

  traced_watch(hook on_end, hook on_release, trace_hook on_trace) noexcept
      : watch(on_release != nullptr && on_trace != nullptr ? on_end : nullptr, release_traced),
        release_(on_release),
        trace_(on_trace) {}

 private:
  friend struct detail::graph_access;

  // Its address is what tells a traced watch from any other, so that those need no room for a mark.
  static void release_traced(watch& self) noexcept;

  hook release_;
  trace_hook trace_;
};

}  // namespace xf
