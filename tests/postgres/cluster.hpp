#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace xf::test {

/// A program that the test has started, as `nobody` if the test is root's. It does not outlive the test.
class child_process {
 public:
  child_process() = default;
  child_process(const child_process&) = delete;
  child_process& operator=(const child_process&) = delete;
  ~child_process() { stop(SIGKILL); }

  /// Its output goes to the file `log` in `folder`.
  void start(const std::filesystem::path& folder, const std::vector<std::string>& command);
  /// Sends the signal, unless it is zero, and waits. Returns whether the program succeeded.
  bool stop(int signal);
  pid_t id() const noexcept { return id_; }

 private:
  pid_t id_ = 0;
};

/// A real PostgreSQL server on loopback, in a folder of its own. The user `tester` needs no password.
class cluster {
 public:
  /// A new one, or a standby of `primary`.
  explicit cluster(const cluster* primary = nullptr);
  cluster(const cluster&) = delete;
  cluster& operator=(const cluster&) = delete;
  ~cluster();

  /// The one that the tests share.
  static cluster& shared();

  /// Returns when it takes connections.
  void start();
  /// With SIGQUIT, it ends as in a crash.
  void stop(int signal = SIGINT) { server_.stop(signal); }

  pid_t id() const noexcept { return server_.id(); }
  const std::string& port() const noexcept { return port_; }
  const std::filesystem::path& folder() const noexcept { return folder_; }
  std::string target() const { return "host=127.0.0.1 port=" + port_ + " user=tester dbname=postgres sslmode=disable"; }
  /// Writes a file that only its owner can read, and gives its path.
  std::string write(std::string_view name, std::string_view content) const;

 private:
  void run(const std::vector<std::string>& command) const;

  std::filesystem::path folder_;
  std::string port_;
  child_process server_;
};

}  // namespace xf::test
