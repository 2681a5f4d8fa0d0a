#include <xfuture/core/token.hpp>

#include <xfuture/core/error.hpp>
#include <xfuture/core/log.hpp>

namespace xf {

token_source::token_source(const xf::token& parent) : node_(detail::cancel_ref::adopt(new detail::cancel_node)) {
  if (detail::cancel_node* above = parent.node_.get()) node_.get()->follow(*above);
}

token_callback::token_callback(token watched, unique_function<void()> callback)
    : cancel_hook([](cancel_hook& hook) noexcept {
        // Moved out first, because the function may destroy the object that holds it.
        const unique_function<void()> function = std::move(static_cast<token_callback&>(hook).callback_);
        try {
          function();
        } catch (...) {
          log(log_level::error, "a token's callback threw", detail::current_error().message());
        }
      }),
      watched_(std::move(watched)),
      callback_(std::move(callback)) {
  if (!callback_) throw exception(error_kind::argument, "token_callback", "the callable is empty");
  if (detail::cancel_node* node = watched_.node_.get()) node->add_hook(*this);
}

token_callback::~token_callback() {
  if (detail::cancel_node* node = watched_.node_.get()) node->remove_hook(*this);
}

}  // namespace xf
