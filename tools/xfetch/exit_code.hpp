#pragma once

#include <stdexcept>
#include <string>

#include <xfuture/core/error.hpp>

namespace xfetch {

/// The numbers are curl's.
enum class exit_code : unsigned char {
  success = 0,
  forbidden_scheme = 1,
  usage = 2,
  bad_url = 3,
  unknown_host = 6,
  no_connection = 7,
  bad_answer = 8,
  cut_short = 18,
  bad_status = 22,
  cannot_write = 23,
  cannot_read = 26,
  timeout = 28,
  cannot_resume = 33,
  bad_handshake = 35,
  too_many_redirects = 47,
  no_answer = 52,
  broken = 56,
  bad_certificate = 60,
  too_large = 63,
};

struct failure : std::runtime_error {
  failure(exit_code its_code, const std::string& message) : runtime_error(message), code(its_code) {}

  exit_code code;
};

/// For the error of a request.
exit_code code_for(const xf::error& cause) noexcept;

}  // namespace xfetch
