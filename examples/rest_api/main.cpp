// Notes with tokens, validation, uploads and live events. README.md in this folder shows the requests.
#include <cstdio>

#include "api.hpp"

namespace conf = xf::conf;
using namespace std::chrono_literals;

namespace {

// This runs again at each reload, and the notes stay.
void set_up(conf::service& service) {
  const auto chosen = service.settings<notes::settings>();
  const auto shelf = service.keep("notes", [&] { return std::make_shared<notes::library>(service.metrics); });
  service.app.mount("/v1", notes::routes(shelf, chosen));
  service.every(1min, [shelf] { return shelf->remove_expired(); }, "expiry");
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 1 && !words[0].starts_with('-')) return conf::serve(words[0], set_up);
  if (words.size() == 3 && words[1] == "--token") {
    std::puts(notes::token_for(words[2], conf::load(words[0]).settings<notes::settings>()).c_str());
    return 0;
  }
  const bool asks_for_help = words.size() == 1 && words[0] == "--help";
  std::fputs("usage: rest_api FILE [--token NAME]\n", asks_for_help ? stdout : stderr);
  return asks_for_help ? 0 : 1;
} catch (const std::exception& failure) {
  xf::log_error(failure.what());
  return 1;
}
