#pragma once

#include <cstddef>
#include <string_view>

#include <xfuture/core/error.hpp>

#include "http/src/machine/verdict.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/scan.hpp"
#include "http/src/message/target.hpp"

// What a request's head must be like, whichever version of HTTP carries it.
namespace xf::http::detail {

/// The largest sizes that are accepted.
struct request_limits {
  std::size_t head_size = std::size_t{32} * 1024;  // as HTTP/1.1 writes it, with any empty lines before it
  std::size_t target_size = std::size_t{8} * 1024;
};

inline constexpr std::size_t longest_method = 32;

inline constexpr verdict method_too_long = refusal(501, "the method is too long");
inline constexpr verdict target_too_long = refusal(414, "the target is too long");
inline constexpr verdict malformed_target = refusal(400, "a control character or a fragment in the target");
inline constexpr verdict head_too_large = refusal(431, "the head is too large");
inline constexpr verdict trailers_too_large = refusal(431, "the trailers are too large");
inline constexpr verdict repeated_host = refusal(400, "Host is repeated");
inline constexpr verdict missing_host = refusal(400, "Host is missing");
inline constexpr verdict invalid_host = refusal(400, "Host is invalid");
inline constexpr verdict unknown_expectation = refusal(417, "an expectation other than 100-continue");

/// Checks that `target`, which is not empty, has a form that suits `method`. `host` becomes the authority that the
/// target names, or empty.
inline verdict check_target_form(std::string_view method, std::string_view target, std::string_view& host) noexcept {
  host = {};
  if (method == "CONNECT") {
    host = target;
    const bool valid = is_authority(target, port_rule::required);
    return valid ? well_formed : refusal(400, "the target of CONNECT is not a host and a port");
  }
  if (target.front() == '/') return well_formed;
  if (target == "*") return method == "OPTIONS" ? well_formed : refusal(400, "the target * is only for OPTIONS");
  if (!is_absolute_target(target)) return refusal(400, "the target is neither a path nor an HTTP URL");
  host = split_target(target).authority;
  return is_authority(host) ? well_formed : refusal(400, "the target's host is invalid");
}

/// Reads the value of an Expect field. Returns false if it expects anything but a 100.
inline bool read_expectations(std::string_view list, bool& expects_continue) noexcept {
  while (!list.empty()) {
    const std::string_view element = trim(take_until(list, ','));
    if (equals_ignoring_case(element, "100-continue")) {
      expects_continue = true;
    } else if (!element.empty()) {
      return false;
    }
  }
  return true;
}

/// Throws an `argument` error for a method, a target or a host that cannot be sent.
inline void check_request_line(std::string_view method, std::string_view target, std::string_view host) {
  const auto require = [](bool condition, std::string_view fault) {
    if (!condition) throw exception(error_kind::argument, "write a request", fault);
  };
  require(is_token(method), "the method is not a token");
  require(!target.empty(), "the target is empty");
  require(is_all<char_class::target>(target), "the target holds white space, a control character or a fragment");
  require(host.empty() || is_authority(host), "the host is invalid");
}

}  // namespace xf::http::detail
