#pragma once

#include <optional>
#include <string>
#include <vector>

namespace xfserve {

struct flags {
  std::string file;
  bool is_folder = false;
  std::string listen = "127.0.0.1:8080";  // for a folder or an upstream
  bool check_only = false;

  std::optional<std::string> proxy;  // the upstream, in place of a file
  std::vector<std::string> hosts;    // the rest is for their certificates
  std::string listen_http = "0.0.0.0:80";
  bool agrees_to_terms = false;
  std::string email;
  std::string storage;
  std::string acme_directory;
  std::string acme_ca;
};

/// Gives nothing once it has answered --help or --version. Throws an error that names a bad argument.
std::optional<flags> read_flags(int argc, char** argv);

}  // namespace xfserve
