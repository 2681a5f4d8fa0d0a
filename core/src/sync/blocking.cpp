#include "core/src/sync/blocking.hpp"

#include <algorithm>

#include "core/internal/loop_core.hpp"
#include "core/internal/platform.hpp"
#include "core/src/sync/pool_work.hpp"

namespace xf::detail {
namespace {

constexpr std::size_t blocking_threads = 32;
// A stack takes 8 MiB of address space, and the pool may have an eighth of a limit on that.
constexpr std::size_t address_space_for_a_thread = std::size_t{64} * 1024 * 1024;

class loop_client;
constinit thread_local loop_client* client_of_this_loop = nullptr;

// The stopping loop goes on turning until the last work has ended, since that work may be waiting for the loop.
class loop_client final : public pool_client, private loop_resource, private work {
 public:
  loop_client(loop_core& loop, std::shared_ptr<pool_threads> shared) noexcept
      : pool_client(std::move(shared)), work(retire), loop_(loop) {
    loop.add(static_cast<loop_resource&>(*this));
  }

  bool open() const noexcept { return open_; }

 private:
  void on_loop_stop() noexcept override {
    open_ = false;
    stop();
    release(*this);
  }

  // Each piece of work tells the loop of itself.
  bool reaches_outside() const noexcept override { return false; }

  void on_last_release() noexcept override { loop_.post(*this); }

  static void retire(work& item) noexcept {
    const std::unique_ptr<loop_client> self(static_cast<loop_client*>(&item));
    self->list_node<loop_resource>::unlink();
    client_of_this_loop = nullptr;
    self->threads().leave();
  }

  loop_core& loop_;
  bool open_ = true;
};

}  // namespace

// Idle threads end, since a loop can report a stall only in a process that has no other thread.
std::shared_ptr<pool_threads> make_blocking_threads() {
  const std::size_t affordable = platform::address_space_limit() / address_space_for_a_thread;
  return std::make_shared<pool_threads>(std::clamp<std::size_t>(affordable, 2, blocking_threads),
                                        pool_threads::when_idle::end);
}

void use_for_blocking(std::shared_ptr<pool_threads> shared) {
  loop_core& loop = loop_core::current("blocking");
  client_of_this_loop = new loop_client(loop, std::move(shared));
}

void start_blocking(pool_work& work) noexcept {
  try {
    if (client_of_this_loop == nullptr) use_for_blocking(make_blocking_threads());
  } catch (...) {
    return work.refuse(current_error());
  }
  client_of_this_loop->open() ? work.start(*client_of_this_loop, {}) : work.refuse(future_state::closed);
}

}  // namespace xf::detail
