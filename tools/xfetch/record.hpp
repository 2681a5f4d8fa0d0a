#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "flags.hpp"

namespace xfetch {

/// What one attempt at a URL has come to, with its redirects. With -v it also tells standard error as it goes.
class record {
 public:
  using duration = xf::clock::duration;

  explicit record(const flags& given) : given_(given) {}

  /// Options whose callbacks share `kept`, and fill it in.
  static xf::http::request_options watching(const std::shared_ptr<record>& kept);
  /// Where the last head points, or empty.
  std::string location() const;

  // Of the last request and the last head.
  std::string method;
  std::string url;
  std::string referer;
  std::optional<std::uint64_t> body_size = 0;  // nothing if it is not known beforehand
  xf::http::connection_info connection;
  std::string version;
  int status = 0;
  xf::http::headers fields;

  std::string heads;
  std::string disposition;  // the last that any answer had
  bool refused_scheme = false;
  std::uint64_t connects = 0;
  std::uint64_t redirects = 0;
  std::uint64_t request_bytes = 0;
  std::uint64_t uploaded = 0;
  std::uint64_t downloaded = 0;

  // As in curl, these three count from the start of each request, and are summed over the redirects.
  duration looked_up{};
  duration connected{};
  duration secured{};
  // These count from the start of the first.
  duration redirected{};
  duration began_sending{};
  duration first_head{};
  const xf::clock::time_point start = xf::clock::now();

 private:
  void on_phase(const xf::http::phase_report& now);
  void on_sending(const xf::http::phase_report& now);
  void on_head(std::string_view status_line, const xf::http::headers& head);
  std::string head_of(const xf::http::phase_report& now) const;
  void tell(std::string_view mark, std::string_view lines) const;

  const flags& given_;
  xf::http::request_phase phase_ = xf::http::request_phase::preparing;
  duration looked_up_before_{};
  bool is_new_connection_ = false;
};

std::string lines_for(const xf::http::headers& fields);

}  // namespace xfetch
