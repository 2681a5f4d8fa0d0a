#pragma once

#include <array>
#include <atomic>
#include <bitset>
#include <csignal>
#include <cstdint>
#include <initializer_list>
#include <optional>

#include "core/internal/descriptor.hpp"

namespace xf::detail {

/// A pipe that gets a byte, the signal's number, whenever one of its signals arrives. Any thread.
class signal_pipe {
 public:
  explicit signal_pipe(std::initializer_list<int> numbers);
  ~signal_pipe();

  signal_pipe(const signal_pipe&) = delete;
  signal_pipe& operator=(const signal_pipe&) = delete;

  /// Readable while there is something to take.
  int read_end() const noexcept { return read_end_.get(); }
  std::optional<int> take() noexcept;

 private:
  static void on_signal(int number) noexcept;
  void catch_signal(int number);
  void stop_catching() noexcept;

  descriptor read_end_;
  descriptor write_end_;
  std::bitset<NSIG> wanted_;  // fixed before the handler can see it
  std::bitset<NSIG> caught_;
  std::array<std::atomic<unsigned>, NSIG> unread_{};
  std::atomic<signal_pipe*> next_{nullptr};
};

}  // namespace xf::detail
