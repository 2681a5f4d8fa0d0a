#pragma once

#include <sys/types.h>
#include <unistd.h>

#include <ctime>
#include <fstream>
#include <stdexcept>
#include <string>

namespace load {

inline double cpu_seconds_of(pid_t process) {
  clockid_t clock{};
  timespec now{};
  if (clock_getcpuclockid(process, &clock) != 0 || clock_gettime(clock, &now) != 0) {
    throw std::runtime_error("there is no process " + std::to_string(process));
  }
  return static_cast<double>(now.tv_sec) + (static_cast<double>(now.tv_nsec) / 1e9);
}

inline long resident_bytes_of(pid_t process) {
  long total = 0;
  long resident = 0;
  if (!(std::ifstream("/proc/" + std::to_string(process) + "/statm") >> total >> resident)) {
    throw std::runtime_error("there is no process " + std::to_string(process));
  }
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace load
