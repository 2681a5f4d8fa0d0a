#pragma once

#include <string>

namespace xf::http::detail {

/// A file that names this process. It is removed with this object, unless it names another by then.
class pid_file {
 public:
  /// Writes it, as `write` does.
  explicit pid_file(const std::string& path);
  pid_file(const pid_file&) = delete;
  pid_file& operator=(const pid_file&) = delete;
  ~pid_file();

  /// A reader sees the old content or the new. Throws an error that names the file.
  void write() const;
  bool is_at(const std::string& path) const;

 private:
  const std::string path_;
  const std::string content_;
};

}  // namespace xf::http::detail
