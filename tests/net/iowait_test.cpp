#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <fstream>
#include <sstream>
#include <thread>

#include <xfuture/core.hpp>

#include "tests/core/helpers.hpp"

namespace xf::test {
namespace {

std::pair<int, int> kernel_version() {
  utsname system{};
  ::uname(&system);
  std::pair<int, int> version;
  char dot = 0;
  std::istringstream(system.release) >> version.first >> dot >> version.second;
  return version;
}

}  // namespace

// The system's own figure of iowait is shared with every other program, so this looks at the call that sleeps.
TEST_CASE("a loop that sleeps on io_uring tells the kernel that it is not waiting for a disk") {
  constexpr unsigned long no_iowait = 1U << 7;
  runtime workers(1);
  if (workers.at(0).driver() != driver::uring || kernel_version() < std::pair(6, 15)) {
    WARN("skipped: it needs io_uring and Linux 6.15");
    return;
  }
  const int thread = workers.spawn([] { return ::gettid(); }).get();
  for (int look = 0; look < 30'000; ++look, std::this_thread::sleep_for(1ms)) {
    std::ifstream call("/proc/self/task/" + std::to_string(thread) + "/syscall");
    if (!call) {
      WARN("skipped: the kernel does not show a thread's system call");
      return;
    }
    long number = -1;
    unsigned long ring = 0;
    unsigned long submitted = 0;
    unsigned long awaited = 0;
    unsigned long flags = 0;
    call >> number >> std::hex >> ring >> submitted >> awaited >> flags;
    if (number != __NR_io_uring_enter || awaited == 0) continue;
    CHECK((flags & no_iowait) != 0);
    return;
  }
  FAIL("the loop never slept");
}

}  // namespace xf::test
