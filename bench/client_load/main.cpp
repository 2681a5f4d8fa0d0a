// Keeps one request under way on each of a number of connections, and prints the CPU time that a request costs it.
#include <vector>

#include "tally.hpp"

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() != 5 || (words[0] != "xfuture" && words[0] != "libcurl")) {
    throw std::invalid_argument("the arguments are: xfuture|libcurl URL CONNECTIONS BODY_SIZE SECONDS");
  }
  const client_load::plan asked{words[1], std::stoul(words[2]), std::stoul(words[3]), std::stod(words[4])};
  client_load::tally count(asked);
  (words[0] == "xfuture" ? client_load::run_xfuture : client_load::run_libcurl)(asked, count);
  count.print();
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "client_load: %s\n", failure.what());
  return 1;
}
