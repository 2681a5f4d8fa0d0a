#include <xfuture/http/allow.hpp>

#include "http/internal/status_error.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "parts.hpp"

namespace xf::http {
namespace {

class allow_filter final : public detail::filter {
 public:
  explicit allow_filter(allow_options options) noexcept : ranges_(std::move(options.from)) {}

  std::optional<detail::reply> enter(request& incoming, const detail::onward& /*rest*/,
                                     detail::reply_steps& /*steps*/) override {
    const net::address& client = detail::client_of(incoming);
    if (std::ranges::any_of(ranges_, [&](const auto& range) { return range.contains(client); })) return std::nullopt;
    return detail::plain_answer(403);
  }

 private:
  std::vector<net::address_range> ranges_;
};

}  // namespace

middleware allow(allow_options options) {
  detail::require_option(!options.from.empty(), "allow", "from is empty, so nobody could get in");
  return detail::make_filter<allow_filter>(std::move(options));
}

}  // namespace xf::http
