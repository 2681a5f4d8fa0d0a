#include <xfuture/core/stop_token.hpp>

#include <xfuture/core/future.hpp>

namespace xf {
namespace {

class stop_follower final : public detail::cancel_node {
 public:
  explicit stop_follower(const std::stop_token& stop) : callback_(stop, pass_on{this}) {}

 private:
  struct pass_on {
    stop_follower* node;
    void operator()() const noexcept { node->request_cancel(); }
  };

  std::stop_callback<pass_on> callback_;
};

// Frees itself when the node that it is hooked to is requested or dies.
struct stop_link final : detail::cancel_hook, detail::pooled {
  explicit stop_link(detail::cancel_node& watched) : cancel_hook(finish), node(watched) {}

  static void finish(cancel_hook& hook) noexcept {
    auto* link = static_cast<stop_link*>(&hook);
    if (link->node.cancel_requested()) link->stop.request_stop();
    link->node.remove_hook(*link);
    delete link;
  }

  detail::cancel_node& node;
  std::stop_source stop;
};

}  // namespace

token from_stop_token(const std::stop_token& stop) {
  // Hooks go on a child, so that each hook of the follower itself has an owner that pins it.
  return token_source(token(detail::cancel_ref::adopt(new stop_follower(stop)))).token();
}

std::stop_token to_stop_token(const token& source) {
  detail::cancel_node* node = detail::access::node_of(source);
  if (node == nullptr) return {};
  auto* link = new stop_link(*node);
  std::stop_token converted = link->stop.get_token();
  node->add_hook(*link);
  return converted;
}

}  // namespace xf
