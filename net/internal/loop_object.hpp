#pragma once

#include "core/internal/loop_core.hpp"

namespace xf::net::detail {

using xf::detail::counted;
using xf::detail::loop_core;

/// Something that lives on one loop, with handles on any threads. It is born with one handle.
/// It is never destroyed inside a call, so a callback may drop the last handle.
class loop_object : public xf::detail::loop_resource, public xf::detail::pooled {
 public:
  loop_object(const loop_object&) = delete;
  loop_object& operator=(const loop_object&) = delete;
  virtual ~loop_object() = default;

  /// Any thread.
  loop_core& loop() const noexcept { return *loop_; }
  void add_handle() noexcept { handles_.add(); }
  void drop_handle() noexcept;

 protected:
  /// On the thread of `owner`.
  explicit loop_object(loop_core& owner) noexcept;

  /// Begins to close. On the loop, perhaps twice.
  virtual void on_last_handle() noexcept = 0;
  /// Says that it holds nothing of the loop any more. It is destroyed later, once there is no handle either.
  void retire() noexcept;

 private:
  /// Tells the object that its last handle has gone, and deletes it once it has retired too.
  static void finalize(xf::detail::work& item) noexcept;

  counted<loop_core> loop_;
  xf::detail::work finalizer_{finalize};
  xf::detail::use_count handles_;
  bool orphaned_ = false;
};

}  // namespace xf::net::detail
