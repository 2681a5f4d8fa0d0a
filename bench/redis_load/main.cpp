// Keeps a number of calls to Redis under way, and prints the CPU time that a call costs it.
#include <vector>

#include <xfuture/redis.hpp>

#include "bench/redis_load/load.hpp"

namespace redis_load {
namespace {

xf::redis::client client_at(std::uint16_t port) { return xf::redis::client("127.0.0.1:" + std::to_string(port)); }

xf::xfuture<void> keep_calling(const xf::redis::client& cache, client_load::tally& count) {
  for (bool goes_on = true; goes_on;) {
    const std::optional<std::string> value = co_await cache.call<std::optional<std::string>>("GET", key);
    goes_on = count.note(value.value());
  }
}

}  // namespace

void run_xfuture(std::uint16_t port, const client_load::plan& asked, client_load::tally& count) {
  const xf::loop own;
  const xf::redis::client cache = client_at(port);
  const xf::task_group tasks;
  for (std::size_t task = 0; task < asked.connections; ++task) tasks.add(keep_calling(cache, count));
  tasks.join().get();
}

}  // namespace redis_load

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5 || (words[0] != "xfuture" && words[0] != "hiredis")) {
    throw std::invalid_argument("the arguments are: xfuture|hiredis PORT CALLS VALUE_SIZE SECONDS");
  }
  const auto port = static_cast<std::uint16_t>(std::stoul(words[1]));
  const client_load::plan asked{{}, std::stoul(words[2]), std::stoul(words[3]), std::stod(words[4])};
  xf::run([&] {
    return redis_load::client_at(port).call<void>("SET", redis_load::key, std::string(asked.body_size, 'x'));
  });
  client_load::tally count(asked);
  (words[0] == "xfuture" ? redis_load::run_xfuture : redis_load::run_hiredis)(port, asked, count);
  count.print();
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "redis_load: %s\n", failure.what());
  return 1;
}
