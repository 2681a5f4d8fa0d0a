#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <string>
#include <string_view>

#include "tests/support/catch.hpp"

namespace xf::http::test {

/// A new folder, which is removed with all that it holds.
class scratch_folder {
 public:
  scratch_folder() { REQUIRE(::mkdtemp(path_.data()) != nullptr); }
  scratch_folder(const scratch_folder&) = delete;
  scratch_folder& operator=(const scratch_folder&) = delete;
  ~scratch_folder() { std::filesystem::remove_all(path_); }

  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

  /// Makes the folders on its way too. Returns its path.
  std::string put(std::string_view name, std::string_view content) const {
    const std::filesystem::path path = *this / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream(path, std::ios::binary) << content;
    return path;
  }
  void link(std::string_view name, const std::string& target) const {
    std::filesystem::create_symlink(target, *this / name);
  }

  /// Such as "a=1 b=2": each file's name and content.
  std::string contents() const {
    std::set<std::string> files;
    for (const auto& entry : std::filesystem::directory_iterator(path_)) {
      std::string content(entry.file_size(), '\0');
      std::ifstream(entry.path(), std::ios::binary).read(content.data(), std::ssize(content));
      files.insert(entry.path().filename().string() + '=' + content);
    }
    std::string all;
    for (const std::string& each : files) all += (all.empty() ? "" : " ") + each;
    return all;
  }

 private:
  std::string path_ = std::filesystem::temp_directory_path() / "xfuture-http-XXXXXX";
};

}  // namespace xf::http::test
