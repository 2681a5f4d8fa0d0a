#pragma once

#include <memory>
#include <vector>

#include "http/src/listening/open_listener.hpp"

namespace xf::http::detail {

using listener_list = std::vector<std::shared_ptr<open_listener>>;

struct planned_listener {
  std::shared_ptr<open_listener> listener;
  std::shared_ptr<const site> where;
  std::string name;
};

/// The listeners that `options` asks for, in its order: those of `present` that fit, a predecessor's, or new ones. It
/// changes none of `present`, so dropping the plan undoes it. Throws an error that names an address it cannot bind.
///
/// `leaving` have been stopped, but may still hold their ports. `is_simulated` says that this thread's loop is the
/// server's only one, and has a network of its own.
std::vector<planned_listener> plan_listeners(const server_options& options, listener_list present,
                                             const listener_list& leaving, bool is_simulated);

}  // namespace xf::http::detail
