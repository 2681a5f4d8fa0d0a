#pragma once

#include <deque>
#include <memory>

#include "net/src/testing/memory_network.hpp"

namespace xf::net::detail {

/// One end of a connection, with what is on its way to it. It ends connections as Linux's TCP does.
class memory_socket final : public xf::detail::list_node<memory_socket> {
 public:
  enum class role : bool { dialling, accepting };

  /// Each end has its own generator, so that one connection's traffic does not change another's luck.
  memory_socket(std::shared_ptr<memory_network> network, role side, address client, address server, std::uint64_t seed);
  ~memory_socket();

  void join(memory_socket& other) noexcept;
  /// `observer` is queued whenever something may have changed. Null removes it.
  void set_observer(xf::detail::work* observer) noexcept { observer_ = observer; }
  /// Queues it now.
  void notify() noexcept;

  const address& server() const noexcept { return server_; }
  const address& local() const noexcept { return side_ == role::dialling ? client_ : server_; }
  const address& peer() const noexcept { return side_ == role::dialling ? server_ : client_; }

  /// Returns how much the window took.
  std::size_t write(std::string_view data);
  /// How much of what was written the other end has not read.
  std::size_t unread_by_peer() const noexcept { return unread_by_peer_; }
  void finish_writing() noexcept;
  /// Resets the other end.
  void abort() noexcept;
  /// Resets both ends.
  void cut() noexcept;
  void set_frozen(bool frozen) noexcept;

  /// Some of the bytes that have arrived, or none.
  bytes read() noexcept;
  /// Whether the peer's orderly end has arrived, behind all its bytes.
  bool peer_finished() const noexcept { return has_arrived(end_due_); }
  /// Once a reset has arrived, the `errno` value that it gives, and until then zero.
  int reset_error() const noexcept;
  /// When something next arrives, or never.
  clock::time_point next_arrival() const noexcept;

 private:
  struct segment {
    clock::time_point due;
    bytes data;
  };

  bool has_arrived(clock::time_point due) const noexcept { return !frozen_ && due <= network_->loop().now(); }
  /// The time for one more thing to arrive here, behind the others.
  clock::time_point schedule_arrival() noexcept;
  void expect_reset() noexcept;
  void disconnect() noexcept;

  const std::shared_ptr<memory_network> network_;
  const role side_;
  const address client_;
  const address server_;
  seeded_random random_;
  memory_socket* other_ = nullptr;
  xf::detail::work* observer_ = nullptr;

  std::deque<segment> incoming_;
  clock::time_point last_due_;
  clock::time_point end_due_ = clock::never;
  clock::time_point reset_due_ = clock::never;
  std::size_t unread_by_peer_ = 0;
  bool frozen_ = false;
};

/// On this thread's loop, which is the network's.
stream open_memory_stream(std::unique_ptr<memory_socket> socket, const stream_options& options);

}  // namespace xf::net::detail
