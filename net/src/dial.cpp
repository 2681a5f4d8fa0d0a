#include <xfuture/net/dial.hpp>

#include <memory>

#include <xfuture/core/log.hpp>

#include "core/internal/future_watch.hpp"
#include "net/internal/address_text.hpp"
#include "net/internal/dialling.hpp"
#include "net/internal/loop_object.hpp"
#include "net/internal/network.hpp"

namespace xf::net {
namespace {

/// Hands a dial's result to a callback, through the loop's queue.
class callback_delivery final : private xf::detail::future_watch, public xf::detail::pooled {
 public:
  explicit callback_delivery(dial_callback done)
      : future_watch([](future_watch& self) noexcept { static_cast<callback_delivery&>(self).deliver(); }),
        loop_(&detail::loop_core::current("dial")),
        done_(std::move(done)) {}

  /// From now on it owns itself.
  void follow(xfuture<stream> dialling) noexcept {
    dialling_ = std::move(dialling);
    queue_after(dialling_, *loop_, xf::detail::supervision::none);
  }

 private:
  void deliver() noexcept {
    const std::unique_ptr<callback_delivery> owned(this);
    try {
      done_(std::move(dialling_).result());
    } catch (...) {
      log(log_level::error, "a dial's callback threw", xf::detail::current_error().message());
    }
  }

  detail::counted<detail::loop_core> loop_;
  dial_callback done_;
  xfuture<stream> dialling_;
};

}  // namespace

xfuture<stream> dial(const address& target, const dial_options& options) {
  try {
    detail::report_phase(options, dial_phase::connect);
    return xf::detail::network::current().dial(target, options);
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

xfuture<stream> dial(std::string_view target, const dial_options& options) {
  try {
    if (target.starts_with("unix:") || target.starts_with('[')) return dial(address::parse(target), options);
    const detail::host_and_port parts = detail::split_host_and_port(target);
    if (const std::optional<address> ip = detail::parse_ip(parts.host)) return dial(ip->with_port(parts.port), options);
    return detail::dial_by_name(detail::checked_host_name(parts.host), parts.port, options);
  } catch (const exception& refusal) {
    return failed<stream>(refusal.error());
  }
}

canceller dial(std::string_view target, const dial_options& options, dial_callback done) {
  return detail::dial_with_callback([&] { return dial(target, options); }, std::move(done));
}

void detail::report_phase(const dial_options& options, dial_phase phase) noexcept {
  try {
    if (options.on_phase) options.on_phase(phase);
  } catch (...) {
    log(log_level::error, "a dial's on_phase threw", xf::detail::current_error().message());
  }
}

canceller detail::dial_with_callback(const unique_function<xfuture<stream>()>& begin, dial_callback done) {
  if (!done) throw exception(error_kind::argument, "dial", "the callback is empty");
  auto delivery = std::make_unique<callback_delivery>(std::move(done));
  xfuture<stream> dialling = begin();
  canceller stop = dialling.canceller();
  delivery.release()->follow(std::move(dialling));
  return stop;
}

}  // namespace xf::net
