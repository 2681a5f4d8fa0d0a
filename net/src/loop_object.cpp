#include "net/internal/loop_object.hpp"

#include <cstddef>

namespace xf::net::detail {

loop_object::loop_object(loop_core& owner) noexcept : loop_(&owner) { owner.add(*this); }

// The work is a member, since derived classes are work themselves. It finds its object by its offset, which spares
// every connection a pointer. Both compilers give that offset for any class without virtual bases.
void loop_object::finalize(xf::detail::work& item) noexcept {
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
  auto* const object =
      reinterpret_cast<loop_object*>(reinterpret_cast<char*>(&item) - offsetof(loop_object, finalizer_));
#pragma GCC diagnostic pop
  object->orphaned_ = true;
  if (object->linked()) {
    object->on_last_handle();
  } else {
    delete object;
  }
}

void loop_object::drop_handle() noexcept {
  if (!handles_.drop()) return;
  if (loop_->is_current()) on_last_handle();
  // The loop may destroy this object, and its hold on the loop, before `post` has returned.
  const counted<loop_core> owner = loop_;
  if (!owner->post(finalizer_)) delete this;
}

void loop_object::retire() noexcept {
  unlink();
  if (orphaned_) loop_->schedule(finalizer_);
}

}  // namespace xf::net::detail
