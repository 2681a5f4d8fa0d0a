#pragma once

#include <string>
#include <string_view>

#include <xfuture/core/file.hpp>

#include "core/internal/descriptor.hpp"

namespace xf::detail {

/// The system calls behind `xf::file`. Each blocks, and throws an error that names the path.
class native_file {
 public:
  native_file(std::string path, const file_options& options);

  const std::string& path() const noexcept { return path_; }

  bytes read_at(std::uint64_t offset, std::size_t count, const token& stop) const;
  bytes read_all(std::size_t limit, const token& stop) const;
  void write_at(std::uint64_t offset, std::string_view data) const;
  std::uint64_t size() const;
  void sync() const;
  void close();

  descriptor take_descriptor() noexcept { return std::move(descriptor_); }

 private:
  bytes read_up_to(std::uint64_t offset, std::size_t count, const token& stop) const;
  void check_reach(std::string_view verb, std::uint64_t offset, std::size_t count) const;
  int number(std::string_view verb) const;
  template <class Call>
  auto checked(std::string_view verb, Call call) const;
  [[noreturn]] void refuse(error_kind kind, std::string_view verb, std::string_view why) const;
  std::string operation(std::string_view verb) const;

  std::string path_;
  descriptor descriptor_;
  bool writable_;
};

}  // namespace xf::detail
