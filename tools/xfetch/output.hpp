#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace xfetch {

enum class opening : std::uint8_t {
  replace,
  append,
  create,  ///< nothing of that name may be there, not even a link
};

/// Where one transfer goes. A file is made only by the first write, so that an early failure leaves an old one alone.
class output {
 public:
  /// "-" is standard output.
  explicit output(std::string path, opening how = opening::replace, bool makes_folders = false);
  /// Standard output or standard error.
  explicit output(int descriptor);
  output(const output&) = delete;
  output& operator=(const output&) = delete;
  ~output();

  void write(std::string_view data);
  /// For a server's fields, which must not control a terminal.
  void write_text(std::string_view text);
  /// Makes the file even if nothing was written, and reports a fault that shows only on closing it.
  void finish();
  /// Whether it is a file, by name or by the shell's redirection.
  bool is_file() const;
  /// Whether it has opened a regular file by name, or the null device, which another attempt can write from the start.
  bool can_start_again() const { return can_start_again_; }

 private:
  void open();
  [[noreturn]] void refuse() const;

  std::string path_;
  int descriptor_;
  bool is_standard_;
  opening how_ = opening::replace;
  bool makes_folders_ = false;
  bool can_start_again_ = false;
};

}  // namespace xfetch
