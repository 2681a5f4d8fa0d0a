#pragma once

#include "exit_code.hpp"
#include "output.hpp"
#include "setup.hpp"

namespace xfetch {

/// What the transfers of one command share.
struct session {
  explicit session(const flags& its_flags);

  /// Prints the line of a failure, unless -s forbids that.
  void complain(const char* message) const;

  const flags& given;
  const setup common;
  const xf::http::client client;
  std::optional<output> head_file;
};

/// Fetches one URL, as often as --retry allows, and then prints any failure and what -w asks for.
/// It drives this thread's loop.
exit_code fetch(session& shared, std::size_t index);

}  // namespace xfetch
