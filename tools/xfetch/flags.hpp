#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/client.hpp>

namespace xfetch {

struct datum {
  std::string text;
  bool binary;
};

struct flags {
  std::vector<std::string> urls;
  std::vector<std::string> outputs;

  std::string method;
  std::vector<std::string> headers;
  std::vector<datum> data;
  std::vector<std::string> form;
  std::vector<std::string> cookies;
  std::optional<std::string> user;

  std::optional<std::string> proxy;
  std::optional<std::string> no_proxy;
  std::vector<std::string> resolve;
  std::string ca_file;
  std::string cert_file;
  std::string key_file;
  std::string key_password;

  double max_time = 0;
  std::size_t max_redirects = 50;
  std::optional<std::uint64_t> max_size;
  xf::http::http2_mode http2 = xf::http::http2_mode::negotiated;

  bool include = false;
  bool head = false;
  bool follow = false;
  bool fail = false;
  bool silent = false;
  bool show_error = false;
  bool insecure = false;
  bool compressed = false;
};

/// Gives nothing once it has answered --help or --version. Throws an error that names a bad argument.
std::optional<flags> read_flags(int argc, char** argv);

}  // namespace xfetch
