#pragma once

#include <memory>
#include <vector>

#include <xfuture/net/test_network.hpp>

#include "net/internal/network.hpp"
#include "net/internal/stream_core.hpp"
#include "net/src/testing/seeded_random.hpp"

namespace xf::net::detail {

class memory_port;
class memory_socket;

/// What a `test_network` shares with its ports, sockets and dials.
class memory_network final : public xf::detail::network, public std::enable_shared_from_this<memory_network> {
 public:
  memory_network(loop_core& owner, const test_network_options& options) noexcept
      : loop_(&owner), options_(options), random_(options.seed) {}

  loop_core& loop() const noexcept { return *loop_; }
  const test_network_options& options() const noexcept { return options_; }
  clock::duration draw_delay(seeded_random& from) const noexcept;

  xfuture<stream> dial(const address& target, const dial_options& options) override;
  listener listen(const address& where, const listen_options& options) override;
  xf::detail::descriptor open_udp_socket(std::string_view action, const address& where) override;
  /// Gives the dialling end, or null if there is no answer. Throws if the answer is a refusal.
  std::unique_ptr<memory_socket> connect(const address& target);

  void set_frozen(const address& server, bool frozen);
  void reset(const address& server);

  xf::detail::list<memory_port> ports;
  xf::detail::list<memory_socket> sockets;

 private:
  bool is_frozen(const address& target) const;
  bool is_taken(const address& where, bool reuse_port);
  memory_port* choose_port(const address& target);
  address with_free_port(const address& where);
  address dialling_end(const address& target);

  counted<loop_core> loop_;
  const test_network_options options_;
  seeded_random random_;
  std::vector<address> frozen_;
  unsigned ports_given_ = 0;
};

xfuture<stream> start_dial(std::shared_ptr<memory_network> network, const address& target, const dial_options& options,
                           clock::duration delay);

}  // namespace xf::net::detail
