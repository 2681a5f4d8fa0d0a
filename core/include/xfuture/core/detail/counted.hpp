#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

namespace xf::detail {

/// A count of owners on any threads, which starts at one.
class use_count {
 public:
  void add() noexcept { count_.fetch_add(1, std::memory_order_relaxed); }
  /// True for the last owner.
  bool drop() noexcept { return count_.fetch_sub(1, std::memory_order_acq_rel) == 1; }
  bool alone() const noexcept { return count_.load(std::memory_order_acquire) == 1; }

 private:
  std::atomic<std::uint32_t> count_{1};
};

/// A shared pointer to an object that counts for itself, through the free functions `retain(T&)` and `release(T&)`.
/// `T` may be incomplete.
template <class T>
class counted {
 public:
  counted() noexcept = default;
  explicit counted(T* shared) noexcept : object_(shared) {
    if (object_ != nullptr) retain(*object_);
  }
  counted(const counted& other) noexcept : counted(other.object_) {}
  counted(counted&& other) noexcept : object_(std::exchange(other.object_, nullptr)) {}
  counted& operator=(counted other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~counted() {
    if (object_ != nullptr) release(*object_);
  }

  /// Takes over a count that the caller holds, such as the one that an object is born with.
  static counted adopt(T* owned) noexcept {
    counted adopted;
    adopted.object_ = owned;
    return adopted;
  }

  T* get() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  T* operator->() const noexcept { return object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }
  friend bool operator==(const counted&, const counted&) = default;

 private:
  T* object_ = nullptr;
};

}  // namespace xf::detail
