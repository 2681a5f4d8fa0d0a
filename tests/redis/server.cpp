#include "tests/redis/server.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "tests/support/free_port.hpp"

namespace xf::redis::test {
namespace {

constexpr auto patience = 60s;

pid_t start_program(strings words) {
  std::vector<char*> arguments;
  for (std::string& word : words) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t quiet;
  ::posix_spawn_file_actions_init(&quiet);
  ::posix_spawn_file_actions_addopen(&quiet, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  ::posix_spawn_file_actions_adddup2(&quiet, STDOUT_FILENO, STDERR_FILENO);
  pid_t process = 0;
  const int fault = ::posix_spawnp(&process, arguments[0], &quiet, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&quiet);
  REQUIRE(fault == 0);
  return process;
}

}  // namespace

server::server(strings flags, security kind) : flags_(std::move(flags)), kind_(kind), port_(xf::test::free_port()) {
  std::string name = std::filesystem::temp_directory_path() / "xfuture-redis-XXXXXX";
  REQUIRE(::mkdtemp(name.data()) != nullptr);
  folder_ = name;
  if (kind_ == security::tls) {
    const pid_t maker =
        start_program({"openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                       "-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1", "-out", file("cert.pem"),
                       "-keyout", file("key.pem")});
    ::waitpid(maker, nullptr, 0);
  }
  start();
}

server::~server() {
  kill();
  std::filesystem::remove_all(folder_);
}

void server::start() {
  // The first program sees to it that a test which crashes leaves no server behind.
  strings words = {"setpriv", "--pdeathsig", "KILL", "redis-server", "--bind", "127.0.0.1", "--save", ""};
  words.insert(words.end(), {"--dir", folder_, "--unixsocket", file("socket"), "--pidfile", file("pid")});
  if (kind_ == security::plain) {
    words.insert(words.end(), {"--port", std::to_string(port_)});
  } else {
    words.insert(words.end(), {"--port", "0", "--tls-port", std::to_string(port_), "--tls-auth-clients", "no",
                               "--tls-cert-file", file("cert.pem"), "--tls-key-file", file("key.pem")});
  }
  words.insert(words.end(), flags_.begin(), flags_.end());
  std::filesystem::remove(file("pid"));
  process_ = start_program(words);
  // It writes that file once it listens.
  for (const auto deadline = std::chrono::steady_clock::now() + patience; !std::filesystem::exists(file("pid"));) {
    if (::waitpid(process_, nullptr, WNOHANG) != 0) process_ = 0;
    if (process_ == 0 || std::chrono::steady_clock::now() > deadline) FAIL("redis-server did not start");
    std::this_thread::sleep_for(1ms);
  }
}

void server::kill() {
  if (process_ == 0) return;
  ::kill(process_, SIGKILL);
  ::waitpid(std::exchange(process_, 0), nullptr, 0);
}

void server::freeze() const {
  ::kill(process_, SIGSTOP);
  ::waitpid(process_, nullptr, WUNTRACED);
}

void server::thaw() const { ::kill(process_, SIGCONT); }

with_redis::~with_redis() {
  own.stop();
  CAPTURE(log.lines);
  CHECK(log.lines.empty());
}

std::int64_t with_redis::figure(const std::string& name) const {
  const std::string all = admin.call<std::string>("INFO", "all").get();
  const std::size_t found = all.find('\n' + name);
  return found == std::string::npos ? 0 : std::stoll(all.substr(found + name.size() + 2));
}

void with_redis::until(const unique_function<bool()>& holds) {
  for (const clock::time_point deadline = clock::after(patience); !holds(); sleep(1ms).get()) {
    if (clock::now() > deadline) FAIL("the condition never held");
  }
}

}  // namespace xf::redis::test
