#pragma once

#include <cstddef>
#include <functional>
#include <source_location>
#include <string>
#include <string_view>

#include "tests/support/exact_copy.hpp"

namespace xf::fuzz {

/// Aborts, and names the place, unless `holds`.
void expect(bool holds, std::source_location place = std::source_location::current());

using xf::test::exact_copy;

/// `read(piece_size)` describes what a machine makes of `input`, which must not depend on the size of the pieces.
template <class Reader>
void expect_same_however_cut(std::string_view input, Reader read) {
  expect(read(input.size() + 1) == read(1 + (std::hash<std::string_view>()(input) % 13)));
}

void request_head(std::string_view input);
void response_head(std::string_view input);
void chunks(std::string_view input);
void multipart(std::string_view input);
void events(std::string_view input);
void frames(std::string_view input);

void target(std::string_view input);
void cookies(std::string_view input);
void ranges(std::string_view input);
void proxy_header(std::string_view input);

}  // namespace xf::fuzz
