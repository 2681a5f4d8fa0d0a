#pragma once

#include <string_view>

#include <xfuture/conf/service.hpp>

namespace xf::conf {

/// Reads the JSON file at `path` and every file that it names, and binds no address. If the file has "log", it sets the
/// process's log options. Any thread; it blocks while it reads. Throws an error whose one line names the file, the
/// place in it and the cause.
service load(std::string_view path);

/// Throws what `load` would, but creates no access log and changes nothing else. It then calls `extend`, if there is
/// one, and so also checks the program's settings. It runs no hook and no background work.
/// Any thread; it blocks while it reads.
void check(std::string_view path, const extension& extend = {});

}  // namespace xf::conf
