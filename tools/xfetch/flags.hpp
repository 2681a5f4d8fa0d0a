#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <xfuture/http/client.hpp>

namespace xfetch {

enum class data_kind : std::uint8_t { text, binary, raw, urlencoded, json };

struct datum {
  std::string text;
  data_kind kind;
};

struct form_part {
  std::string spec;
  bool literal;
};

struct schemes {
  bool http = true;
  bool https = true;
};

/// A time of zero is one that was not given.
struct flags {
  std::vector<std::string> urls;
  std::vector<std::string> uploads;
  std::vector<std::optional<std::string>> outputs;  // nothing stands for the URL's own name
  std::vector<std::string> passwords;               // which no message may show

  std::string method;
  std::vector<std::string> headers;
  std::vector<datum> data;
  std::vector<std::string> query;
  std::vector<form_part> form;
  std::vector<std::string> cookies;
  std::optional<std::string> user;
  std::optional<std::string> bearer;
  std::optional<std::string> user_agent;
  std::string referer;
  std::string range;
  std::optional<std::uint64_t> resume_at;
  bool resume_by_size = false;

  std::string output_folder;
  std::string cookie_jar;
  std::string head_file;
  std::string write_out;

  std::optional<std::string> proxy;
  std::optional<std::string> no_proxy;
  std::vector<std::string> resolve;
  std::string unix_socket;  // as `net::dial` takes it
  xf::net::address_family family = xf::net::address_family::none;
  xf::tls::client_options tls;
  schemes allowed;
  schemes allowed_in_redirects;

  xf::clock::duration max_time{};
  xf::clock::duration connect_timeout{};
  xf::clock::duration retry_delay{};
  xf::clock::duration retry_max_time{};
  int retries = 0;
  std::size_t max_redirects = 50;
  std::optional<std::uint64_t> max_size;
  xf::http::http2_mode http2 = xf::http::http2_mode::negotiated;

  bool include = false;
  bool head = false;
  bool get = false;
  bool globoff = false;
  bool follow = false;
  bool fail = false;
  bool fail_with_body = false;
  bool fail_early = false;
  bool retry_refused = false;
  bool retry_all = false;
  bool all_remote_names = false;
  bool name_from_server = false;
  bool create_folders = false;
  bool silent = false;
  bool show_error = false;
  bool no_progress = false;
  bool verbose = false;
  bool insecure = false;
  bool compressed = false;
};

/// Gives nothing once it has answered --help or --version. Throws an error that names a bad argument.
std::optional<flags> read_flags(int argc, char** argv);

}  // namespace xfetch
