#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <string>

#include "core/internal/platform.hpp"

#ifdef __GLIBC__
#include <malloc.h>
#endif

namespace xf::detail::platform {
namespace {

// A group is bound by every group above it. A file that says "max", or is not there, sets no limit.
std::size_t least_on_the_way_up(const std::string& mount, std::string group, const std::string& file) {
  for (std::size_t least = SIZE_MAX;; group.resize(group.rfind('/'))) {
    std::string path = mount;
    path.append(group).append(file);
    if (std::size_t limit = 0; std::ifstream(path) >> limit) least = std::min(least, limit);
    if (group.find('/') == std::string::npos) return least;
  }
}

}  // namespace

std::size_t cgroup_memory_limit(const std::string& memberships, const std::string& mount) {
  std::size_t least = SIZE_MAX;
  std::ifstream lines(memberships);
  for (std::string line; std::getline(lines, line);) {
    const std::string group = line.substr(std::min(line.size(), line.find('/')));
    if (line.starts_with("0::")) least = std::min(least, least_on_the_way_up(mount, group, "/memory.max"));
    if (line.find(":memory:") != std::string::npos) {
      least = std::min(least, least_on_the_way_up(mount + "/memory", group, "/memory.limit_in_bytes"));
    }
  }
  return least;
}

std::size_t address_space_limit() noexcept {
  rlimit limit{};
  return ::getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY ? limit.rlim_cur : SIZE_MAX;
}

std::size_t memory_limit() {
  static const std::size_t of_machine =
      std::min(static_cast<std::size_t>(::sysconf(_SC_PHYS_PAGES)) * static_cast<std::size_t>(::sysconf(_SC_PAGESIZE)),
               cgroup_memory_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
  return std::min(of_machine, address_space_limit());
}

// Each of glibc's arenas reserves 64 MiB, and twice that while it is made.
void spare_address_space() noexcept {
#ifdef __GLIBC__
  constexpr std::size_t limit_for_an_arena = std::size_t{1} << 30;
  if (address_space_limit() == SIZE_MAX) return;
  ::mallopt(M_ARENA_MAX, static_cast<int>(std::clamp<std::size_t>(address_space_limit() / limit_for_an_arena, 1, 64)));
#endif
}

void return_free_memory() noexcept {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

}  // namespace xf::detail::platform
