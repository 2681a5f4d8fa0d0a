#pragma once

#include <xfuture/core/detail/counted.hpp>
#include <xfuture/core/detail/descriptor_watch.hpp>
#include <xfuture/core/detail/list.hpp>
#include <xfuture/core/detail/pool.hpp>

// The half of a wait on Asio's reactor that needs no Asio. The other half is <xfuture/asio/detail/asio_watch.hpp>,
// which a hosted loop compiles in the user's program, since the user's Asio may be another version than the library's.
namespace xf::detail {

class reactor_watch;

/// A loop's watches. Asio's handlers only note what is ready, so that observers run after the loop has read its clock.
struct watch_set {
  /// Calls the observers of the watches that are ready.
  void dispatch() noexcept;

  list<reactor_watch> waiting;
  list<reactor_watch> ready;
};

/// It is counted, because the handlers of its waits may run after its owner has let go of it.
class reactor_watch : public descriptor_watch, public list_node<reactor_watch>, public pooled {
 public:
  virtual ~reactor_watch() = default;

  void await(readiness condition) noexcept final;

  int descriptor() const noexcept { return descriptor_; }
  bool awaits(readiness condition) const noexcept { return (awaited_ & bit(condition)) != 0; }
  /// Has the next dispatch call the observer, if that awaits `condition`.
  void mark_ready(readiness condition) noexcept;

 protected:
  reactor_watch(watch_set& set, int descriptor, descriptor_observer& observer) noexcept
      : set_(set), observer_(&observer), descriptor_(descriptor) {}

  /// Starts a wait on the reactor, whose handler calls `wait_ended`.
  virtual void start_wait(readiness condition) noexcept = 0;
  virtual void wait_ended(readiness condition) noexcept;
  /// Takes the descriptor out of the reactor without closing it, which ends the waits.
  virtual void deregister() noexcept = 0;

 private:
  friend struct watch_set;
  friend void retain(reactor_watch& watch) noexcept { ++watch.owners_; }
  friend void release(reactor_watch& watch) noexcept {
    if (--watch.owners_ == 0) delete &watch;
  }

  static unsigned bit(readiness condition) noexcept { return 1U << static_cast<unsigned>(condition); }
  void deliver() noexcept;
  void release() noexcept final;

  watch_set& set_;
  descriptor_observer* observer_;  // null once released
  int descriptor_;
  unsigned owners_ = 1;
  unsigned awaited_ = 0;  // by the observer
  unsigned started_ = 0;  // on the reactor
  unsigned ready_ = 0;
};

}  // namespace xf::detail
