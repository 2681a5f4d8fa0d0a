#pragma once

#include <cstdint>
#include <memory>

namespace xf::detail {

enum class readiness : std::uint8_t {
  readable,
  writable,
  broken,  ///< an error or a hang-up, which also ends the other two waits
};

class descriptor_observer {
 public:
  /// May be spurious.
  virtual void on_ready(readiness condition) noexcept = 0;

 protected:
  descriptor_observer() = default;
  ~descriptor_observer() = default;
};

/// Tells an observer when a descriptor that it does not own is ready. Only for the loop's thread.
/// Once its pointer is reset there are no more calls, and the descriptor may be closed.
class descriptor_watch {
 public:
  struct releaser {
    void operator()(descriptor_watch* watch) const noexcept { watch->release(); }
  };
  using pointer = std::unique_ptr<descriptor_watch, releaser>;

  /// Asks for one call, on a later turn, when `condition` holds. Asking again before that changes nothing.
  virtual void await(readiness condition) noexcept = 0;

 protected:
  descriptor_watch() = default;
  ~descriptor_watch() = default;

 private:
  virtual void release() noexcept = 0;
};

}  // namespace xf::detail
