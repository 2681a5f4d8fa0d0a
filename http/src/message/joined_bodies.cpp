#include "http/src/message/joined_bodies.hpp"

#include <algorithm>
#include <string>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"

namespace xf::http::detail {
namespace {

struct body_sequence {
  xfuture<piece> next() {
    for (; position < bodies.size(); bodies[position++] = {}) {
      piece found = co_await bodies[position].read();
      if (found) co_return found;
    }
    co_return std::nullopt;
  }

  std::vector<body> bodies;
  std::size_t position = 0;
};

}  // namespace

body joined_bodies(std::vector<body> bodies) {
  if (std::ranges::none_of(bodies, [](const body& each) { return access::source_of(each) != nullptr; })) {
    std::string all;
    for (const body& each : bodies) all += access::bytes_of(each).view();
    return all;
  }
  std::optional<std::uint64_t> size = 0;
  for (const body& each : bodies) {
    const std::optional<std::uint64_t> own = each.size();
    size = size && own ? std::optional(*size + *own) : std::nullopt;
  }
  return body::from_reader([all = body_sequence{std::move(bodies)}]() mutable { return all.next(); }, size);
}

}  // namespace xf::http::detail
