// HPACK and its Huffman code, beside nghttp2's.
#include <random>

#include "tests/http/hpack_sides.hpp"
#include "tests/support/catch.hpp"

namespace xf::http::testing {
namespace {

using namespace std::string_literals;

field_list random_fields(std::mt19937& random) {
  const std::array names = {":path", "accept", "authorization", "cookie", "content-length", "date", "x-a", "x-other"};
  field_list fields;
  for (auto count = random() % 10; count != 0; --count) {
    std::string value(random() % 4 == 0 ? random() % 300 : random() % 3, 'a');
    if (random() % 50 == 0) value.resize(3000 + (random() % 2000));
    const unsigned spread = random() % 3 == 0 ? 256 : 3;
    for (char& each : value) each = static_cast<char>('a' + (random() % spread));
    fields.emplace_back(names.at(random() % names.size()), value);
  }
  return fields;
}

TEST_CASE("each HPACK reads what the other writes, while the tables fill, shrink and grow") {
  std::mt19937 random(GENERATE(1U, 2U));
  our_hpack ours;
  their_hpack theirs;
  for (int block = 0; block < 1000; ++block) {
    while (random() % 40 == 0) {
      const std::size_t size = random() % 4 == 0 ? 0 : random() % 8000;
      ours.limit_encoder(size);
      theirs.limit_decoder(size);
      theirs.limit_encoder(size);
    }
    const field_list fields = random_fields(random);
    if (theirs.decode(ours.encode(fields)) != fields) FAIL("nghttp2 misreads block " << block);
    if (ours.decode(theirs.encode(fields)) != fields) FAIL("we misread block " << block);
  }
}

TEST_CASE("both HPACKs have the same static table, and the same Huffman code for each byte") {
  for (int index = 1; index <= 61; ++index) {
    const std::string block(1, static_cast<char>(0x80 + index));
    const std::optional<field_list> theirs = their_hpack().decode(block);
    REQUIRE(theirs);
    CHECK(our_hpack().decode(block) == theirs);
    CHECK(our_hpack().encode(theirs.value_or(field_list())) == block);
  }
  for (int byte = 0; byte < 256; ++byte) {
    // Enough short codes around it make both sides choose the Huffman code.
    const field_list fields{{"x", std::string(20, 'e') + static_cast<char>(byte) + "e"}};
    const std::string block = our_hpack().encode(fields);
    CHECK(block == their_hpack().encode(fields));
    CHECK(our_hpack().decode(block) == fields);
  }
}

TEST_CASE("both HPACKs judge a block alike wherever it is cut, and whichever bit is flipped") {
  const field_list fields{{":method", "GET"}, {"x-a", "some text"}, {"x-a", "\1\2"}, {"x-a", "some text"}};
  const std::string block = "\x3f\x61" + their_hpack().encode(fields);
  for (std::size_t bit = 0; bit < 8 * block.size(); ++bit) {
    std::string changed = block;
    changed[bit / 8] = static_cast<char>(changed[bit / 8] ^ (1 << (bit % 8)));
    CAPTURE(bit);
    CHECK(our_hpack().decode(changed) == their_hpack().decode(changed));
    CHECK(our_hpack().decode(block.substr(0, bit / 8)) == their_hpack().decode(block.substr(0, bit / 8)));
  }
}

TEST_CASE("a malformed HPACK block is refused") {
  for (const std::string& block : {
           "\x80"s,                           // index zero
           "\xbe"s,                           // past the table
           "\x3f\xe2\x1f"s,                   // a table of 4,097 bytes
           "\x82\x20"s,                       // a new size after a field
           "\xff\xff\xff\xff\xff\x7f"s,       // an index of 35 bits
           "\xff\x80\x80\x80\x80\x80\x00"s,   // an integer that is padded out
           "\x04\x81\x00"s,                   // padding of zeros
           "\x04\x82\x07\xff"s,               // eleven bits of padding
           "\x04\x84\xff\xff\xff\xff"s,       // the code for the end of a string
           "\x04\x7f\xff\xff\xff\x07short"s,  // a length far past the block
       }) {
    CAPTURE(block);
    CHECK_FALSE(our_hpack().decode(block));
    CHECK_FALSE(their_hpack().decode(block));
  }
}

TEST_CASE("a new HPACK entry keeps the name of the one that it pushes out") {
  const std::string first = "\x3f\x21\x40\x04name\x05value";  // in a table of 64 bytes
  CHECK(our_hpack().decode(first + "\x7e\x05other\xbe") ==
        field_list{{"name", "value"}, {"name", "other"}, {"name", "other"}});
  CHECK_FALSE(our_hpack().decode(first + "\x7e\x05other\xbf"));
}

TEST_CASE("HPACK sends a repeated field as one byte, but keeps secrets out of the table") {
  our_hpack ours;
  const auto second_time = [&](const field_list& fields) {
    ours.encode(fields);
    return ours.encode(fields);
  };
  CHECK(second_time({{"x-a", "some text"}}).size() == 1);
  CHECK(second_time({{"cookie", "session=01234567890123456789"}}).size() == 1);
  for (const char* const name : {"authorization", "proxy-authorization", "cookie"}) {
    CHECK((second_time({{name, "pin=1234"}}).front() & 0xf0) == 0x10);
  }
}

}  // namespace
}  // namespace xf::http::testing
