#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>

#include <xfuture/conf.hpp>

#include "tests/support/catch.hpp"

namespace xf::conf::test {

/// A configuration with one listener and those further members.
struct scratch_file {
  explicit scratch_file(const std::string& members) {
    REQUIRE(::close(::mkstemp(path.data())) == 0);
    write(members);
  }
  ~scratch_file() { ::unlink(path.c_str()); }

  void write(const std::string& members, std::string_view listeners = R"({"address": "localhost:0"})") const {
    std::ofstream(path) << R"({"listeners": [)" << listeners << ']' << members << '}';
  }

  std::string path = std::filesystem::temp_directory_path() / "xfuture-conf-XXXXXX";
};

template <class Action>
xf::error error_of(Action action) {
  try {
    action();
  } catch (const xf::exception& failure) {
    return failure.error();
  }
  throw std::logic_error("nothing was thrown");
}

}  // namespace xf::conf::test
