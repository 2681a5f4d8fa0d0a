#include "http/src/server/activation.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <string>

#include <xfuture/core/error.hpp>

#include "http/src/message/ascii.hpp"

namespace xf::http::detail {
namespace {

constexpr int first_passed_descriptor = 3;

std::string_view environment_value(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

xf::detail::descriptor copy_of_passed(std::uint64_t position, std::string_view operation) {
  const int passed = first_passed_descriptor + static_cast<int>(position);
  const int copy = ::fcntl(passed, F_SETFD, FD_CLOEXEC) == 0 ? ::fcntl(passed, F_DUPFD_CLOEXEC, 0) : -1;
  if (copy < 0) xf::error::from_errno(operation, errno).raise();
  return xf::detail::descriptor(copy);
}

}  // namespace

std::vector<xf::detail::descriptor> activated_sockets(std::string_view name) {
  const std::string operation = "listen on " + std::string(activation_prefix) + std::string(name);
  const bool is_for_us = environment_value("LISTEN_PID") == std::to_string(::getpid());
  const std::uint64_t count = is_for_us ? parse_decimal(environment_value("LISTEN_FDS")).value_or(0) : 0;
  if (count == 0) throw exception(error_kind::not_found, operation, "systemd passed no socket to this process");

  const std::string_view all_names = environment_value("LISTEN_FDNAMES");
  std::vector<xf::detail::descriptor> found;
  // The sockets of one unit, such as those for IPv4 and IPv6, all have the same name.
  std::string_view names = all_names;
  for (std::uint64_t index = 0; index < count && !names.empty(); ++index) {
    if (take_until(names, ':') == name) found.push_back(copy_of_passed(index, operation));
  }
  if (const std::uint64_t position = parse_decimal(name).value_or(count); found.empty() && position < count) {
    found.push_back(copy_of_passed(position, operation));
  }
  if (found.empty()) {
    throw exception(error_kind::not_found, operation,
                    "systemd passed " + std::to_string(count) + " sockets, named \"" + std::string(all_names) + '"');
  }
  return found;
}

}  // namespace xf::http::detail
