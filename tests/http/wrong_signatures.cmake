# Each mistake must get one error, which says what is expected. Needs CXX and SOURCE.
file(GLOB includes ${SOURCE}/*/include)
list(TRANSFORM includes PREPEND -I)
file(WRITE wrong_signatures.cpp [[
#include <xfuture/http/router.hpp>
namespace http = xf::http;
xf::xfuture<http::response> later();
void add(http::router app) {
  app.get("/", [](int) { return http::response(); });
  app.get("/", [](http::request) { return "text"; });
  app.use([](http::request) { return later(); });
  app.on_error([](const xf::error&) { return later(); });
}
]])
execute_process(COMMAND ${CXX} -std=c++20 -fsyntax-only ${includes} wrong_signatures.cpp ERROR_VARIABLE output)

string(REGEX MATCHALL "[0-9]: error: [^\n;]*" errors "${output}")
list(TRANSFORM errors REPLACE ".*(a handler takes|an error hook takes|middleware takes).*" "\\1")
list(SORT errors)
if(NOT errors STREQUAL "a handler takes;a handler takes;an error hook takes;middleware takes")
  message(FATAL_ERROR "expected four errors that explain:\n${output}")
endif()
