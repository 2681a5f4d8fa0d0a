#include "tests/postgres/cluster.hpp"

#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <thread>
#include <utility>

#include "tests/support/free_port.hpp"

namespace xf::test {
namespace {

namespace fs = std::filesystem;

// PostgreSQL refuses to run as root.
std::pair<uid_t, gid_t> server_account() {
  if (::geteuid() != 0) return {::geteuid(), ::getegid()};
  const passwd* const nobody = ::getpwnam("nobody");
  if (nobody == nullptr) throw std::runtime_error("there is no user nobody");
  return {nobody->pw_uid, nobody->pw_gid};
}

// Debian keeps these off the PATH.
std::string server_program(const std::string& name) {
  fs::path newest;
  std::error_code absent;
  for (const auto& version : fs::directory_iterator("/usr/lib/postgresql", absent)) {
    if (fs::exists(version.path() / "bin" / name)) newest = std::max(newest, version.path() / "bin" / name);
  }
  return newest.empty() ? name : newest.string();
}

std::string content_of(const fs::path& file) {
  std::ifstream in(file);
  return {std::istreambuf_iterator<char>(in), {}};
}

// libpq takes its defaults from these, and they could name another server.
void clear_libpq_variables() {
  std::vector<std::string> names;
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string_view entry = *each;
    if (entry.starts_with("PG")) names.emplace_back(entry.substr(0, entry.find('=')));
  }
  for (const std::string& name : names) ::unsetenv(name.c_str());
}

}  // namespace

void child_process::start(const fs::path& folder, const std::vector<std::string>& command) {
  std::vector<char*> arguments;
  for (const std::string& word : command) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);
  const auto [user, group] = server_account();
  id_ = ::fork();
  if (id_ < 0) throw std::runtime_error("cannot fork");
  if (id_ != 0) return;
  if (::geteuid() == 0 && (::setgroups(0, nullptr) != 0 || ::setgid(group) != 0 || ::setuid(user) != 0)) ::_exit(126);
  if (::chdir(folder.c_str()) != 0) ::_exit(126);
  ::prctl(PR_SET_PDEATHSIG, SIGQUIT);
  const int log = ::open("log", O_WRONLY | O_CREAT | O_APPEND, 0600);
  ::dup2(log, STDOUT_FILENO);
  ::dup2(log, STDERR_FILENO);
  ::execvp(arguments[0], arguments.data());
  ::_exit(127);
}

bool child_process::stop(int signal) {
  if (id_ <= 0) return false;
  if (signal != 0) ::kill(id_, signal);
  int status = 0;
  ::waitpid(std::exchange(id_, 0), &status, 0);
  return status == 0;
}

cluster::cluster(const cluster* primary) : port_(std::to_string(free_port())) {
  std::string name = fs::temp_directory_path() / "xfuture-XXXXXX";
  const auto [user, group] = server_account();
  if (::mkdtemp(name.data()) == nullptr || ::chown(name.c_str(), user, group) != 0) {
    throw std::runtime_error("cannot make " + name);
  }
  folder_ = name;
  if (primary != nullptr) {
    run({server_program("pg_basebackup"), "--pgdata=data", "--write-recovery-conf", "--no-sync", "--checkpoint=fast",
         "--dbname=" + primary->target()});
  } else {
    clear_libpq_variables();
    ::setenv("PGPASSFILE", (folder_ / "passwords").c_str(), 1);
    ::setenv("PGSERVICEFILE", (folder_ / "services").c_str(), 1);
    run({server_program("initdb"), "--pgdata=data", "--username=tester", "--locale=C", "--encoding=UTF8", "--no-sync"});
    run({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
         "/CN=database.test", "-keyout", "data/server.key", "-out", "data/server.crt"});
    std::ofstream(folder_ / "data/pg_hba.conf") << "local all tester trust\n"
                                                   "host all,replication tester 127.0.0.1/32 trust\n"
                                                   "host all all 127.0.0.1/32 scram-sha-256\n";
    std::ofstream(folder_ / "data/postgresql.conf") << "listen_addresses = '127.0.0.1'\n"
                                                       "ssl = on\nfsync = off\njit = off\nautovacuum = off\n"
                                                       "shared_buffers = 16MB\ndeadlock_timeout = 20ms\n";
  }
  start();
}

cluster::~cluster() {
  stop(SIGQUIT);
  std::error_code ignored;
  fs::remove_all(folder_, ignored);
}

cluster& cluster::shared() {
  static cluster only;
  return only;
}

void cluster::start() {
  server_.start(folder_, {server_program("postgres"), "-D", "data", "-p", port_, "-k", folder_});
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (;; std::this_thread::sleep_for(std::chrono::milliseconds(5))) {
    const std::string state = content_of(folder_ / "data/postmaster.pid");
    const bool is_up = state.find("\nready") != std::string::npos || state.find("\nstandby") != std::string::npos;
    if (is_up && state.starts_with(std::to_string(id()) + '\n')) return;
    if (std::chrono::steady_clock::now() > deadline) throw std::runtime_error(content_of(folder_ / "log"));
  }
}

std::string cluster::write(std::string_view name, std::string_view content) const {
  std::ofstream(folder_ / name) << content;
  fs::permissions(folder_ / name, fs::perms::owner_read | fs::perms::owner_write);
  return folder_ / name;
}

void cluster::run(const std::vector<std::string>& command) const {
  child_process program;
  program.start(folder_, command);
  if (program.stop(0)) return;
  throw std::runtime_error(command[0] +
                           " failed (Debian packages: postgresql, openssl): " + content_of(folder_ / "log"));
}

}  // namespace xf::test
