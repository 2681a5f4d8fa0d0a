#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/net/address.hpp>

// The system's two files about names, read as glibc reads them. One that is missing or forbidden counts as empty.
// Any other failure to read throws, since it may pass.
namespace xf::net::detail {

/// Tests name their own.
struct system_files {
  std::string resolv_conf = "/etc/resolv.conf";
  std::string hosts = "/etc/hosts";
  std::uint16_t port = 53;  ///< of the name servers in `resolv_conf`, which cannot say it
};

/// It differs once the file has been changed or replaced.
using file_stamp = std::array<std::uint64_t, 5>;
file_stamp stamp_of(const std::string& path) noexcept;

class hosts_file {
 public:
  explicit hosts_file(const std::string& path);

  /// From every line that lists `name`, which is in lower case.
  std::vector<address> addresses_of(std::string_view name) const;

 private:
  std::string text_;  // lists that block advertisers have a million names, which would be costly to take apart
};

/// The domains in which a short name is looked for.
class search_list {
 public:
  search_list() = default;
  /// The variables LOCALDOMAIN and RES_OPTIONS override the file.
  explicit search_list(const std::string& resolv_conf);

  /// What to ask for, in order, each with the root's dot. There is at least one.
  std::vector<std::string> full_names_for(const std::string& name) const;

 private:
  void set_option(std::string_view option) noexcept;

  std::vector<std::string> domains_;
  std::ptrdiff_t ndots_ = 1;
  bool asks_for_single_labels_ = true;
};

}  // namespace xf::net::detail
