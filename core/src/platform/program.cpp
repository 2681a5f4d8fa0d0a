#include "core/internal/program.hpp"

#include <spawn.h>
#include <sys/auxv.h>

#include <csignal>
#include <fstream>

#include <xfuture/core/error.hpp>

namespace xf::detail::platform {
namespace {

std::vector<std::string> own_arguments() {
  std::ifstream line("/proc/self/cmdline");
  std::vector<std::string> arguments;
  for (std::string each; std::getline(line, each, '\0');) arguments.push_back(each);
  if (arguments.empty()) throw exception(error_kind::unsupported, "read this process's arguments", "there is no /proc");
  return arguments;
}

std::vector<char*> as_list(std::vector<std::string>& texts) {
  std::vector<char*> list;
  list.reserve(texts.size() + 1);
  for (std::string& each : texts) list.push_back(each.data());
  list.push_back(nullptr);
  return list;
}

}  // namespace

std::string program_path() { return reinterpret_cast<const char*>(::getauxval(AT_EXECFN)); }

pid_t start_program_again(const std::string& folder, std::vector<std::string> environment,
                          std::span<const int> passed) {
  const std::string path = program_path();
  std::vector<std::string> arguments = own_arguments();
  const std::vector<char*> argument_list = as_list(arguments);
  const std::vector<char*> environment_list = as_list(environment);

  posix_spawnattr_t attributes;
  posix_spawn_file_actions_t actions;
  ::posix_spawnattr_init(&attributes);
  ::posix_spawn_file_actions_init(&actions);
  // It would otherwise have the mask of whichever thread this is.
  sigset_t none;
  sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  int fault = folder.empty() ? 0 : ::posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  // Duplicating one onto itself clears its close-on-exec flag, in the child alone.
  for (const int each : passed) {
    if (fault == 0) fault = ::posix_spawn_file_actions_adddup2(&actions, each, each);
  }
  pid_t started = 0;
  if (fault == 0) {
    fault = ::posix_spawn(&started, path.c_str(), &actions, &attributes, argument_list.data(), environment_list.data());
  }
  ::posix_spawn_file_actions_destroy(&actions);
  ::posix_spawnattr_destroy(&attributes);
  if (fault != 0) error::from_errno("start " + path, fault).raise();
  return started;
}

}  // namespace xf::detail::platform
