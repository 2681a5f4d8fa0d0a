// HPACK and its Huffman code, beside nghttp2's.
#include <vector>

#include "http/src/h2/huffman.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "tests/http/hpack_sides.hpp"

namespace xf::fuzz {
namespace {

using http::testing::field_list;
using http::testing::our_hpack;
using http::testing::their_hpack;

// The buffers are as small as the interface allows, so that the sanitizer sees a byte too many.
void check_huffman(std::string_view input) {
  namespace huffman = http::h2::huffman;
  std::vector<char> code(huffman::encoded_size(input));
  expect(huffman::encode(input, code.data()) == code.data() + code.size());
  std::vector<char> text(huffman::most_decoded(code.size()));
  const char* end = huffman::decode({code.data(), code.size()}, text.data());
  expect(std::string_view(text.data(), end) == input);

  // No text has two codes.
  text = std::vector<char>(huffman::most_decoded(input.size()));
  end = huffman::decode(input, text.data());
  if (end == nullptr) return;
  code = std::vector<char>(input.size());
  expect(std::string_view(code.data(), huffman::encode({text.data(), end}, code.data())) == input);
}

// The input is blocks, each after its size.
void compare_decoders(script input) {
  our_hpack ours;
  their_hpack theirs;
  while (!input.done()) {
    const std::string_view block = input.text();
    const std::optional<field_list> fields = ours.decode(block);
    expect(fields == theirs.decode(block));
    if (!fields) return;
  }
}

// The input is fields, of which some are made long enough to push out the others, and limits for the table.
void cross_encoders(script input) {
  our_hpack ours;
  their_hpack theirs;
  field_list known;
  while (!input.done()) {
    const unsigned choice = input.byte();
    for (unsigned limits = choice / 8 % 4; choice >= 0x80 && limits != 0; --limits) {
      const std::size_t size = std::size_t{input.byte()} * 20;
      ours.limit_encoder(size);
      theirs.limit_decoder(size);
      theirs.limit_encoder(size);
    }
    field_list fields;
    for (unsigned count = choice % 8; count != 0 && !input.done(); --count) {
      const unsigned form = input.byte();
      if (form >= 0x80 && !known.empty()) {
        fields.push_back(known[form % known.size()]);
      } else {
        const std::string_view name = input.text();
        fields.emplace_back(name.empty() ? "x" : name, input.text());
      }
      if (form % 16 == 15) fields.back().second.resize(std::size_t{input.byte()} * 17, static_cast<char>(form));
      known.push_back(fields.back());
    }
    expect(theirs.decode(ours.encode(fields)) == fields);
    expect(ours.decode(theirs.encode(fields)) == fields);
  }
}

}  // namespace

void hpack(std::string_view input) {
  script rest(input);
  const unsigned part = rest.byte() % 3;
  if (part == 0) compare_decoders(rest);
  if (part == 1) cross_encoders(rest);
  if (part == 2 && input.size() > 1) check_huffman(input.substr(1));
}

}  // namespace xf::fuzz
