#pragma once

#include <cstddef>
#include <memory>
#include <utility>

namespace xf::detail {

/// Stands for `std::unique_ptr` in the headers that every program includes, where each of those adds more than a
/// hundredth to the time of compiling a small one.
template <class T>
class owned {
 public:
  owned() noexcept = default;
  template <class Derived>
  owned(std::unique_ptr<Derived> made) noexcept : object_(made.release()) {}
  owned(owned&& other) noexcept : object_(other.release()) {}
  owned& operator=(owned other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~owned() { delete object_; }

  T* release() noexcept { return std::exchange(object_, nullptr); }
  T& operator*() const noexcept { return *object_; }
  T* operator->() const noexcept { return object_; }
  bool operator==(std::nullptr_t) const noexcept { return object_ == nullptr; }

 private:
  T* object_ = nullptr;
};

}  // namespace xf::detail
