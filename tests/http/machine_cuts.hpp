#pragma once

#include "tests/http/cuts.hpp"
#include "tests/http/driven_machine.hpp"

namespace xf::http::testing {

inline const detail::machine_options as_server{.role = detail::role::server};
inline const detail::machine_options as_client{.role = detail::role::client};
inline const headers no_fields;

/// Gives `input` to a new machine in each way that `at_every_cut` has, and returns what `describe` then says of it.
/// `act` is called before the input and after each piece.
template <class Actor, class Describer>
std::string read_at_every_cut(driven_machine::version spoken, const detail::machine_options& options,
                              std::string_view input, Actor act, Describer describe) {
  return at_every_cut(input.size(), [&](const cuts& ends) {
    driven_machine machine(spoken, options);
    act(machine);
    std::size_t start = 0;
    for (const std::size_t end : ends) {
      machine.receive(input.substr(start, end - start));
      start = end;
      act(machine);
    }
    return describe(machine);
  });
}

}  // namespace xf::http::testing
