#pragma once

#include <liburing.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>

#include "bench/load/connection.hpp"

namespace load {

/// What is asked, and what must come back. Dates differ, so answers are compared by length, beginning and ending.
struct workload {
  std::string request;
  unsigned depth = 1;  ///< requests in one batch
  std::size_t answer_size = 0;
  std::string_view beginning;
  std::string_view ending;
};

/// Keeps one batch of requests in flight on every connection. The connections must outlive it. Failures are thrown.
class generator {
 public:
  generator(std::deque<connection>& connections, workload work);
  generator(const generator&) = delete;
  generator& operator=(const generator&) = delete;
  ~generator();

  /// Returns the number of answers that arrived.
  std::uint64_t run_for(std::chrono::duration<double> span);

 private:
  static constexpr unsigned buffer_count = 1024;
  static constexpr unsigned buffer_size = 8192;

  struct receive_buffers {
    alignas(65536) std::array<io_uring_buf, buffer_count> ring;  // on a page boundary, whatever the page size
    std::array<std::array<char, buffer_size>, buffer_count> storage;
  };

  io_uring_sqe* next_entry();
  void provide(unsigned buffer);
  void arm_receive(unsigned index);
  void send_batch(unsigned index);
  void handle(const io_uring_cqe& event);
  void check_batch(std::string_view answers) const;

  std::deque<connection>& connections_;
  workload work_;
  std::string batch_;
  std::uint64_t answered_ = 0;
  std::unique_ptr<receive_buffers> buffers_ = std::make_unique<receive_buffers>();
  io_uring ring_{};
};

}  // namespace load
