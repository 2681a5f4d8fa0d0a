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

/// An input that is read as a list of choices. Past its end it gives zeros and empty texts.
class script {
 public:
  explicit script(std::string_view input) noexcept : rest_(input) {}

  bool done() const noexcept { return rest_.empty(); }
  unsigned byte() noexcept { return done() ? 0 : static_cast<unsigned char>(take(1).front()); }
  /// One byte gives its size.
  std::string_view text() noexcept { return take(byte()); }

 private:
  std::string_view take(std::size_t size) noexcept {
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::string_view rest_;
};

void hpack(std::string_view input);
void http1(std::string_view input);
void http2(std::string_view input);

void request_head(std::string_view input);
void response_head(std::string_view input);
void chunks(std::string_view input);
void multipart(std::string_view input);
void events(std::string_view input);
void frames(std::string_view input);
void redis_reply(std::string_view input);

void target(std::string_view input);
void cookies(std::string_view input);
void ranges(std::string_view input);
void proxy_header(std::string_view input);

void typed_json(std::string_view input);

}  // namespace xf::fuzz
