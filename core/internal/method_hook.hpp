#pragma once

namespace xf::detail {

template <class Base, auto Method>
class method_hook;

/// Makes a member of a `work`, a `coarse_timer` or the like, which calls a method of the object that holds it.
template <class Base, class Owner, void (Owner::*Method)() noexcept>
class method_hook<Base, Method> : public Base {
 public:
  explicit method_hook(Owner& owner) noexcept
      : Base([](auto& self) noexcept { (static_cast<method_hook&>(self).owner_.*Method)(); }), owner_(owner) {}

 private:
  Owner& owner_;
};

}  // namespace xf::detail
