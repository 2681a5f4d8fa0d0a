#pragma once

#include <string>

#include <xfuture/core/clock.hpp>
#include <xfuture/http/hook.hpp>

namespace xf::http {

/// Work that runs beside a server's requests, as a task of its own. `every` and `background` make one.
struct background_work {
  hook<> function = {};
  clock::duration period = {};  ///< zero for work that is not periodic
  std::string name = {};        ///< for the log and the task dump
};

/// Calls `round` once in each `period`, first after one period. Rounds never overlap: after one that overruns, the next
/// begins at once, and those that were missed are not made up. A failure is logged, and the next round comes as usual.
/// Throws an `argument` error if `round` is empty or `period` is not positive.
background_work every(clock::duration period, hook<> round, std::string name = {});

/// Calls `function`, whose future may last for as long as the server does. A failure is logged, and it is called again
/// after a pause that grows from 1 s to 30 s. Throws an `argument` error if it is empty.
background_work background(hook<> function, std::string name = {});

}  // namespace xf::http
