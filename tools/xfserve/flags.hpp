#pragma once

#include <optional>
#include <string>

namespace xfserve {

struct flags {
  std::string file;
  bool is_folder = false;
  std::string listen = "127.0.0.1:8080";  // for a folder
  bool check_only = false;
};

/// Gives nothing once it has answered --help or --version. Throws an error that names a bad argument.
std::optional<flags> read_flags(int argc, char** argv);

}  // namespace xfserve
