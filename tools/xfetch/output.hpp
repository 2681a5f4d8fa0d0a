#pragma once

#include <string>
#include <string_view>

namespace xfetch {

/// Where one transfer goes. A file is made only by the first write, so that an early failure leaves an old one alone.
class output {
 public:
  /// "-" is standard output.
  explicit output(std::string path);
  output(const output&) = delete;
  output& operator=(const output&) = delete;
  ~output();

  void write(std::string_view data);
  /// Makes the file even if nothing was written, and reports a fault that shows only on closing it.
  void finish();
  /// Whether it is a file, by name or by the shell's redirection.
  bool is_file() const;

 private:
  [[noreturn]] void refuse() const;

  std::string path_;
  int descriptor_;
};

}  // namespace xfetch
