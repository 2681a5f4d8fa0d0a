#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <xfuture/core/bridge.hpp>
#include <xfuture/core/pooled.hpp>
#include <xfuture/core/span.hpp>
#include <xfuture/redis/reply.hpp>

namespace xf::redis::detail {

/// A call's bridge, apart from the type of its value. It deletes itself once it is ready and has reported.
class pending_call : public pooled {
 public:
  pending_call() = default;
  pending_call(const pending_call&) = delete;
  pending_call& operator=(const pending_call&) = delete;
  virtual ~pending_call() = default;

  virtual void ready(unique_function<void()> on_cancel) = 0;
  /// Throws, and does not report, if the reply does not convert.
  virtual void resolve(std::string_view wire) = 0;
  void fail(const error& failure) noexcept {
    // Not the message, in which Redis may quote a key or a value.
    trace.fail(code_of(failure).empty() ? to_string(failure.kind()) : code_of(failure));
    report_failure(failure);
  }
  virtual void cancel() noexcept = 0;

  void set_name(std::string_view name) noexcept {
    name_size_ = static_cast<std::uint8_t>(name.copy(name_.data(), name_.size()));
  }
  std::string describe() const { return std::string("Redis ").append(name_.data(), name_size_); }

  span trace;

 private:
  virtual void report_failure(const error& failure) noexcept = 0;

  std::array<char, 23> name_{};
  std::uint8_t name_size_ = 0;
};

template <class T>
class typed_call final : public pending_call {
 public:
  xfuture<T> future() noexcept { return out_.future(); }

  void ready(unique_function<void()> on_cancel) override {
    if (on_cancel) out_.on_cancel(std::move(on_cancel));
    out_.ready();
  }
  void resolve([[maybe_unused]] std::string_view wire) override {
    if constexpr (std::is_void_v<T>) {
      out_.resolve();
    } else {
      out_.resolve(decoder(wire).take<T>());
    }
  }
  void cancel() noexcept override { out_.cancel(); }

 private:
  void report_failure(const error& failure) noexcept override { out_.fail(failure); }

  bridge<T> out_{this};
};

using owned_call = std::unique_ptr<pending_call>;

/// Gives `start` a new call, and returns its future.
template <class T, class Start>
xfuture<T> launch(const Start& start) {
  auto call = std::make_unique_for_overwrite<typed_call<T>>();
  xfuture<T> future = call->future();
  start(owned_call(std::move(call)));
  return future;
}

}  // namespace xf::redis::detail
