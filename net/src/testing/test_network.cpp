#include <xfuture/net/test_network.hpp>

#include "net/src/testing/memory_socket.hpp"

namespace xf::net {
namespace {

void check_conditions(const test_network_options& options) {
  const auto require = [](bool holds, std::string_view otherwise) {
    if (!holds) throw exception(error_kind::argument, "test network options", otherwise);
  };
  const auto is_time = [](clock::duration time) { return time >= clock::duration() && time <= std::chrono::days(1); };
  const auto is_chance = [](double chance) { return chance >= 0 && chance <= 1; };
  require(is_time(options.delay), "delay is not from zero to a day");
  require(is_time(options.jitter), "jitter is not from zero to a day");
  require(options.window != 0, "window is zero");
  require(is_chance(options.refusal_chance), "refusal_chance is not from 0 to 1");
  require(is_chance(options.reset_chance), "reset_chance is not from 0 to 1");
}

}  // namespace

test_network::test_network(const test_network_options& options) {
  check_conditions(options);
  detail::loop_core& owner = detail::loop_core::current("make a test network");
  if (owner.network != nullptr) throw exception(error_kind::state, "make a test network", "this loop already has one");
  core_ = std::make_shared<detail::memory_network>(owner, options);
  owner.network = core_.get();
}

test_network::~test_network() { core_->loop().network = nullptr; }

void test_network::freeze(const address& server) { core_->set_frozen(server, true); }

void test_network::thaw(const address& server) { core_->set_frozen(server, false); }

void test_network::reset(const address& server) { core_->reset(server); }

std::size_t test_network::open_ends() const noexcept {
  std::size_t count = 0;
  for ([[maybe_unused]] const detail::memory_socket& each : core_->sockets) ++count;
  return count;
}

}  // namespace xf::net
