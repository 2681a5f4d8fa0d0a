#pragma once

#include <cstddef>
#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include <xfuture/http/headers.hpp>

#include "http/src/h1/framing.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/exact_copy.hpp"

namespace xf::http::testing {

/// The rising lengths of input at which a machine is called. The last is all of it.
using cuts = std::vector<std::size_t>;

using xf::test::exact_copy;

/// Returns `read(cuts)` for the uncut input, and fails unless each cut in two, and byte by byte, gives the same.
template <class Reader>
std::string at_every_cut(std::size_t size, Reader read) {
  std::string whole = read(cuts{size});
  const auto compare = [&](const cuts& ends) {
    if (const std::string result = read(ends); result != whole) {
      FAIL("cut at " << ends.front() << " into " << ends.size() << " gives \"" << result << "\", not \"" << whole
                     << '"');
    }
  };
  cuts each_byte;
  for (std::size_t end = 0; end <= size; ++end) {
    compare({end, size});
    each_byte.push_back(end);
  }
  compare(each_byte);
  return whole;
}

inline std::string describe(h1::framing body) {
  switch (body.kind) {
    case h1::framing_kind::none: return "none";
    case h1::framing_kind::length: return "length=" + std::to_string(body.length);
    case h1::framing_kind::chunked: return "chunked";
    case h1::framing_kind::until_close: return "until-close";
  }
  return "invalid";
}

inline std::string describe(const headers& fields) {
  std::string text;
  for (const auto [name, value] : fields) text.append("[").append(name).append("=").append(value).append("]");
  return text;
}

/// An input, and what should be made of it.
struct example {
  std::string input;
  std::string expected;
};

}  // namespace xf::http::testing
