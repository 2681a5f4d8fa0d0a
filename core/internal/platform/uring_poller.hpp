#pragma once

#include <liburing.h>

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "core/internal/descriptor.hpp"
#include "core/internal/poller.hpp"

namespace xf::detail {

/// Has requests in the ring, and stays in place until the last of them has completed.
class uring_client {
 public:
  /// `tag` tells its requests apart, and is from 0 to 7.
  virtual void on_completion(unsigned tag, int result, unsigned flags) noexcept = 0;

 protected:
  uring_client() = default;
  ~uring_client() = default;
};

/// A ring that only the loop's thread uses. Requests gather during a turn, and one system call submits them and waits.
class uring_poller final : public poller, private uring_client {
 public:
  /// Receives pick their memory from this group, so a socket that waits holds none.
  static constexpr std::uint16_t buffer_group = 0;

  uring_poller();
  ~uring_poller() override;

  /// A new request of `client`, for the caller to fill with one of liburing's `prep` functions.
  template <class Prepare>
  void request(uring_client& client, unsigned tag, Prepare prepare) noexcept {
    io_uring_sqe& entry = next_entry();
    prepare(&entry);
    entry.user_data = key_of(client, tag);
    ++unfinished_;
  }
  /// Asks a request to end soon. It still completes.
  void cancel(uring_client& client, unsigned tag) noexcept;

  /// The bytes that a receive has put in a provided buffer. They are valid until `on_completion` returns.
  std::string_view received(int result, unsigned flags) const noexcept {
    return {buffer(flags >> IORING_CQE_BUFFER_SHIFT), static_cast<std::size_t>(result)};
  }

  /// From a completion: has this dispatch also take those that the kernel has held back, so that descriptors which
  /// became ready together are served in one turn.
  void include_the_rest() noexcept;

  void wait(clock::duration limit) override;
  void dispatch() noexcept override;
  void submit() noexcept override;
  void wake() noexcept override;
  descriptor_watch::pointer watch(int descriptor, descriptor_observer& observer) override;

 private:
  static constexpr unsigned buffer_count = 256;
  // A whole TLS record or HTTP/2 frame of the usual largest size fits, and so takes one receive.
  static constexpr std::size_t buffer_size = std::size_t{17} * 1024;
  static constexpr std::size_t buffer_ring_size = buffer_count * sizeof(io_uring_buf);
  static constexpr std::size_t mapping_size = buffer_ring_size + (buffer_count * buffer_size);

  struct unmapper {
    void operator()(char* mapping) const noexcept;
  };
  struct ring : io_uring {
    ring();
    ring(const ring&) = delete;
    ring& operator=(const ring&) = delete;
    ~ring();
  };

  static std::uint64_t key_of(uring_client& client, unsigned tag) noexcept {
    return reinterpret_cast<std::uintptr_t>(&client) | tag;
  }
  char* buffer(unsigned index) const noexcept { return mapping_.get() + buffer_ring_size + (index * buffer_size); }
  io_uring_sqe& next_entry() noexcept;
  void finish_deferred() noexcept;
  void provide_buffers();
  void give_back(unsigned index) noexcept;
  void listen_for_wakes() noexcept;
  void on_completion(unsigned tag, int result, unsigned flags) noexcept override;

  std::unique_ptr<char, unmapper> mapping_;
  descriptor wakes_;
  ring ring_;
  std::size_t unfinished_ = 0;
  std::chrono::steady_clock::time_point last_dispatch_;
  unsigned left_to_dispatch_ = 0;
  bool includes_the_rest_ = false;
  bool closing_ = false;
};

}  // namespace xf::detail
