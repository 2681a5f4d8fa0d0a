#include <memory>

#include "http/internal/access.hpp"
#include "http/src/handlers/router/filter.hpp"

namespace xf::http::detail {
namespace {

/// A list, with the latest first.
struct waiting_filter : xf::detail::pooled {
  void call(request& incoming) const {
    if (earlier != nullptr) earlier->call(incoming);
    if (own) own->before_handler(incoming);
  }

  counted<filter> own;
  std::unique_ptr<waiting_filter> earlier;
};

}  // namespace

void call_before_handler(request& incoming, filter& waiting) {
  std::unique_ptr<waiting_filter> earlier;
  if (auto* const latest = incoming.find<waiting_filter>())
    earlier = std::make_unique<waiting_filter>(std::move(*latest));
  incoming.set(waiting_filter{{}, counted<filter>(&waiting), std::move(earlier)});
  access::data_of(incoming).has_waiting_filters = true;
}

[[gnu::noinline]] void call_waiting_filters(request& incoming) {
  access::data_of(incoming).has_waiting_filters = false;
  const waiting_filter latest = std::move(incoming.get<waiting_filter>());
  latest.call(incoming);
}

}  // namespace xf::http::detail
