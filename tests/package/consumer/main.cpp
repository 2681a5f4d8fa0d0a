// A program outside the project, built against an installed copy.
#include <cstdio>
#include <string>

#include <xfuture/core/bytes.hpp>
#include <xfuture/core/error.hpp>

int main() {
  const xf::bytes reason("no answer");
  const xf::error failure(xf::error_kind::timeout, "dial", reason.view());
  const std::string message(failure.message());
  std::puts(message.c_str());
  return message == "dial: no answer" ? 0 : 1;
}
