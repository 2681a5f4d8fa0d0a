#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include <xfuture/core/log_field.hpp>
#include <xfuture/core/task_local.hpp>
#include <xfuture/core/trace_context.hpp>

namespace xf {

/// As in OpenTelemetry.
enum class span_kind : std::uint8_t { internal, server, client, producer, consumer };

/// A span that has ended. Each of its texts is UTF-8 of at most 1 KiB, and it has at most 64 attributes.
struct span_record {
  using value = std::variant<std::string, bool, std::int64_t, double>;

  trace_context context = {};
  std::string parent_id = {};  ///< empty if the trace starts with this span
  std::string name = {};
  span_kind kind = span_kind::internal;
  std::chrono::system_clock::time_point start = {};
  std::chrono::system_clock::time_point end = {};
  std::vector<std::pair<std::string, value>> attributes = {};
  std::uint32_t dropped_attributes = 0;
  std::optional<std::string> failure = {};  ///< why its work failed, if it did
};

/// Where spans go. Its methods are called on any threads at once, often those of loops, and may not block.
/// The traces that it records keep it alive.
class span_sink {
 public:
  span_sink() = default;
  span_sink(const span_sink&) = delete;
  span_sink& operator=(const span_sink&) = delete;
  virtual ~span_sink() = default;

  /// Whether to record a trace that starts or arrives here. `caller` is not valid for one that starts.
  /// By default it records each that starts here, and follows the caller's flag for the others.
  virtual bool samples(std::string_view /*trace_id*/, const trace_context& caller) noexcept {
    return !caller.valid() || caller.sampled();
  }
  virtual void take(span_record ended) noexcept = 0;
};

/// One timed piece of work in a trace. It has one owner, on any thread, and ends when it is destroyed at the latest.
/// If an exception destroys it, it has failed. Without memory it records less, and never throws.
class span {
 public:
  /// One that records nothing.
  span() noexcept = default;
  /// Starts a child of the current span. If that is not being recorded, this costs one look and records nothing.
  explicit span(std::string_view name, span_kind kind = span_kind::internal) noexcept;
  /// Starts a trace, or continues that of `caller` from another process. `sink` decides whether it is recorded.
  span(std::shared_ptr<span_sink> sink, std::string_view name, span_kind kind = span_kind::internal,
       const trace_context& caller = {}) noexcept;

  span(span&& other) noexcept : state_(std::exchange(other.state_, nullptr)) {}
  span& operator=(span&& other) noexcept {
    span replaced(std::move(other));
    std::swap(state_, replaced.state_);
    return *this;
  }
  ~span() {
    if (state_ != nullptr) close();
  }

  /// Whether what is set will be kept.
  bool recording() const noexcept;
  /// What to send to another process that does a part of this work. A child that records nothing, and a span that has
  /// ended, give `current_trace()`.
  trace_context context() const noexcept;
  /// Makes it the current span of the calling code, and so the parent of those that this starts.
  local_scope enter() const noexcept;

  /// Sets an attribute to a copy of whatever a `log_field` takes.
  template <class T>
  void set(std::string_view name, const T& value) noexcept {
    if (state_ != nullptr) add(log_field(name, value));
  }
  void set_name(std::string_view name) noexcept;
  /// Marks its work as failed. The text leaves the process, so it should hold no secret.
  void fail(std::string_view why) noexcept;
  void fail(const error& why) noexcept { fail(why.message()); }

  /// Gives it to the sink. It records nothing after that.
  void end() noexcept;

 private:
  friend struct detail::trace_access;
  struct state;

  void start(const trace_context& own, std::shared_ptr<span_sink> sink, std::string_view parent_id,
             std::string_view name, span_kind kind) noexcept;
  void add(const log_field& attribute) noexcept;
  void close() noexcept;

  state* state_ = nullptr;
};

}  // namespace xf
