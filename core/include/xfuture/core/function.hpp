#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <new>
#include <type_traits>
#include <utility>

#include <xfuture/core/detail/pool.hpp>

namespace xf {
namespace detail {

/// Whether `callable` is a null pointer or an empty function wrapper.
template <class F>
constexpr bool is_empty_callable(const F& callable) noexcept {
  if constexpr (std::is_pointer_v<F>) {
    return callable == nullptr;
  } else if constexpr (requires { callable.operator bool(); }) {
    return !static_cast<bool>(callable);
  } else {
    return false;
  }
}

}  // namespace detail

template <class Signature>
class unique_function;

/// Owns any callable, also one that can only be moved. Small ones need no allocation.
/// Moving it may move the callable, so keep it in place while a coroutine that it started is running.
template <class R, class... Args>
class unique_function<R(Args...)> {
 public:
  unique_function() noexcept {}  // NOLINT(modernize-use-equals-default): g++ needs it for a const one

  template <class F, class Stored = std::decay_t<F>>
    requires(!std::same_as<Stored, unique_function> && std::is_invocable_r_v<R, Stored&, Args...>)
  unique_function(F&& callable) {
    if (detail::is_empty_callable(callable)) return;
    if constexpr (fits<Stored>) {
      ::new (storage_.data()) Stored(std::forward<F>(callable));
      table_ = &table_for<Stored>;
    } else {
      ::new (storage_.data()) boxed<Stored>(new box<Stored>{{}, std::forward<F>(callable)});
      table_ = &table_for<boxed<Stored>>;
    }
  }

  unique_function(unique_function&& other) noexcept { take(other); }
  unique_function& operator=(unique_function&& other) noexcept {
    unique_function incoming(std::move(other));  // first, since the old callable may own `other`
    reset();
    take(incoming);
    return *this;
  }
  ~unique_function() { reset(); }

  explicit operator bool() const noexcept { return table_ != nullptr; }

  /// It must not be empty.
  R operator()(Args... args) const { return table_->call(storage_.data(), std::forward<Args>(args)...); }

  void reset() noexcept {
    if (table_ != nullptr) std::exchange(table_, nullptr)->relocate(storage_.data(), nullptr);
  }

 private:
  using storage = std::array<std::byte, 3 * sizeof(void*)>;

  struct table {
    R (*call)(void* self, Args&&... args);
    void (*relocate)(void* self, void* target) noexcept;  // with no target it only destroys
  };

  template <class F>
  struct box : detail::pooled {
    static_assert(alignof(F) <= alignof(std::max_align_t), "xfuture cannot store an over-aligned callable");
    F callable;
  };

  template <class F>
  struct boxed {
    explicit boxed(box<F>* adopted) noexcept : owned(adopted) {}
    boxed(boxed&& other) noexcept : owned(std::exchange(other.owned, nullptr)) {}
    boxed& operator=(boxed&&) = delete;
    ~boxed() { delete owned; }
    decltype(auto) operator()(Args&&... args) { return owned->callable(std::forward<Args>(args)...); }
    box<F>* owned;
  };

  template <class F>
  static constexpr bool fits =
      sizeof(F) <= sizeof(storage) && alignof(F) <= alignof(void*) && std::is_nothrow_move_constructible_v<F>;

  template <class F>
  static constexpr table table_for = {
      [](void* self, Args&&... args) -> R {
        return static_cast<R>((*std::launder(static_cast<F*>(self)))(std::forward<Args>(args)...));
      },
      [](void* self, void* target) noexcept {
        F* callable = std::launder(static_cast<F*>(self));
        if (target != nullptr) ::new (target) F(std::move(*callable));
        callable->~F();
      }};

  void take(unique_function& other) noexcept {
    table_ = std::exchange(other.table_, nullptr);
    if (table_ != nullptr) table_->relocate(other.storage_.data(), storage_.data());
  }

  const table* table_ = nullptr;
  alignas(void*) mutable storage storage_;
};

}  // namespace xf
