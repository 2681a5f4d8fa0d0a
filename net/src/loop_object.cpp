#include "net/internal/loop_object.hpp"

namespace xf::net::detail {

loop_object::loop_object(loop_core& owner) noexcept
    : loop_(&owner), farewell_([](xf::detail::work& item) noexcept {
        loop_object* const object = static_cast<farewell&>(item).object;
        object->orphaned_ = true;
        if (object->linked()) {
          object->on_last_handle();
        } else {
          delete object;
        }
      }) {
  farewell_.object = this;
  owner.add(*this);
}

void loop_object::drop_handle() noexcept {
  if (!handles_.drop()) return;
  if (loop_->is_current()) on_last_handle();
  // The loop may destroy this object, and its hold on the loop, before `post` has returned.
  const counted<loop_core> owner = loop_;
  if (!owner->post(farewell_)) delete this;
}

void loop_object::retire() noexcept {
  unlink();
  if (orphaned_) loop_->schedule(farewell_);
}

}  // namespace xf::net::detail
