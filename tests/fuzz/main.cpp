// libFuzzer's entry points. The variable XFUTURE_FUZZ names the parser, so that one program serves them all.
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>

#include "tests/fuzz/fuzz.hpp"

namespace xf::fuzz {
namespace {

using parser = void (*)(std::string_view);

parser chosen() {
  const std::map<std::string_view, parser> parsers = {{"hpack", hpack},
                                                      {"http1", http1},
                                                      {"http2", http2},
                                                      {"request_head", request_head},
                                                      {"response_head", response_head},
                                                      {"chunks", chunks},
                                                      {"multipart", multipart},
                                                      {"events", events},
                                                      {"frames", frames},
                                                      {"redis_reply", redis_reply},
                                                      {"target", target},
                                                      {"cookies", cookies},
                                                      {"ranges", ranges},
                                                      {"typed_json", typed_json},
                                                      {"proxy_header", proxy_header}};
  const char* const name = std::getenv("XFUTURE_FUZZ");
  expect(name != nullptr && parsers.contains(name));
  return parsers.at(name);
}

}  // namespace

void expect(bool holds, std::source_location place) {
  if (holds) return;
  std::fprintf(stderr, "%s:%u: this does not hold\n", place.file_name(), place.line());
  std::abort();
}

}  // namespace xf::fuzz

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const xf::fuzz::parser parse = xf::fuzz::chosen();
  parse({reinterpret_cast<const char*>(data), size});
  return 0;
}
