#include <xfuture/postgres/pool.hpp>

#include "postgres/src/listener.hpp"
#include "postgres/src/pool_core.hpp"
#include "postgres/src/transaction.hpp"

namespace xf::postgres {
namespace {

std::shared_ptr<detail::pool_core> core_of(const std::shared_ptr<detail::performer>& shared) noexcept {
  return std::static_pointer_cast<detail::pool_core>(shared);
}

}  // namespace

pool::pool(std::string_view target, const pool_options& options)
    : queryable(std::make_shared<detail::pool_core>(target, options)) {}

xfuture<void> pool::transact(detail::transaction_body body, const transaction_options& options) const {
  return detail::on_a_loop([core = core_of(performer()), work = std::move(body), options]() mutable {
    return detail::run_transaction(std::move(core), std::move(work), options);
  });
}

xfuture<stream<notification>> pool::listen(const std::vector<std::string>& channels) const {
  return detail::on_a_loop([core = core_of(performer()), channels] { return detail::start_listening(core, channels); });
}

xfuture<void> pool::ping() const {
  return execute("SELECT 1").then([](std::uint64_t /*rows*/) {});
}

}  // namespace xf::postgres
