#pragma once

#include <xfuture/core/detail/list.hpp>

namespace xf::detail {

/// Something for a loop to call once, in its owner's storage.
struct work : list_node<work> {
  using hook = void (*)(work& self) noexcept;

  explicit work(hook callback) noexcept : run(callback) {}

  hook run;
};

}  // namespace xf::detail
