// The frame machine, with no I/O.
#include <random>

#include "tests/support/allocations.hpp"
#include "tests/websocket/frames.hpp"

namespace xf::websocket::test {
namespace {

using namespace std::string_literals;
using detail::frame_event;
using detail::frame_reader;

constexpr detail::deflate_settings alone{.agreed = true};
constexpr detail::deflate_settings with_context{true, true, true};

role opposite(role own) { return own == role::server ? role::client : role::server; }

// What a reader makes of pieces that arrive one after another.
std::string events_of(frame_reader reader, const strings& pieces) {
  std::string seen;
  std::string input;
  for (const std::string& piece : pieces) {
    input += piece;
    for (bool more = true; more;) {
      constexpr std::size_t step = 300;
      const frame_event event = reader.read(input, step);
      input.erase(0, event.consumed);
      switch (event.what) {
        case frame_event::kind::none: more = event.inflated >= step; break;
        case frame_event::kind::ping: seen += "ping " + event.payload.text() + ";"; break;
        case frame_event::kind::pong: seen += "pong;"; break;
        case frame_event::kind::close: return seen + "close " + std::to_string(event.code) + " " + event.payload.text();
        case frame_event::kind::violation: return seen + std::to_string(event.code);
        case frame_event::kind::message: {
          const message& whole = *event.message;
          seen += (whole.is_text() ? "text " : "binary ") + whole.data().text() + ";";
        }
      }
    }
  }
  return seen;
}

using examples = std::vector<std::pair<std::string, std::string>>;

void check_at_every_cut(role own, std::size_t limit, detail::deflate_settings deflate, const examples& cases) {
  for (const auto& [input, expected] : cases) {
    CAPTURE(input, expected);
    strings single_bytes;
    for (const char each : input) single_bytes.emplace_back(1, each);
    CHECK(events_of({own, limit, deflate}, single_bytes) == expected);
    int differing_cuts = 0;
    for (std::size_t cut = 0; cut <= std::min<std::size_t>(input.size(), 300); ++cut) {
      if (events_of({own, limit, deflate}, {input.substr(0, cut), input.substr(cut)}) != expected) ++differing_cuts;
    }
    CHECK(differing_cuts == 0);
  }
}

TEST_CASE("frames give the same events however they are cut, and each violation has its code") {
  const role own = each_role();
  const auto f = [&](int first_byte, std::string_view payload) { return frame(opposite(own), first_byte, payload); };
  const std::string masked = own == role::server ? "\x80" : "\0"s;
  const auto raw = [&](int length_byte, const std::string& length) {
    return "\x82"s + static_cast<char>(masked[0] | length_byte) + length + "keys";
  };
  const std::string longest(125, 'p');
  check_at_every_cut(
      own, 200, {},
      {{f(text_frame, "") + f(binary_frame, "\xFF\0"s) + f(text_frame, "héllo, wörld: €𝄞"),
        "text ;binary \xFF\0;text héllo, wörld: €𝄞;"s},
       {f(first_text, "a") + f(ping_frame, "p") + f(middle, "") + f(pong_frame, "x") + f(last, "b"),
        "ping p;pong;text ab;"},
       {f(first_text, "\xE2") + f(middle, "\x82") + f(last, "\xAC"), "text €;"},
       {f(text_frame, longest + "q") + f(ping_frame, longest), "text " + longest + "q;ping " + longest + ";"},
       {f(close_frame, ""), "close 1005 "},
       {f(first_text, "a") + f(close_frame, close_payload(4999, "bÿe")), "close 4999 bÿe"},
       {frame(own, text_frame, "a"), "1002"},
       {f(text_frame | deflated, "a"), "1002"},
       {f(text_frame | 0x20, "a"), "1002"},
       {f(ping_frame | 0x10, ""), "1002"},
       {f(0x83, ""), "1002"},
       {f(0x8B, ""), "1002"},
       {f(0x09, ""), "1002"},
       {f(ping_frame, longest + "q"), "1002"},
       {f(last, "a"), "1002"},
       {f(first_text, "a") + f(text_frame, "b"), "1002"},
       {raw(126, "\0\x7D"s), "1002"},
       {raw(127, "\0\0\0\0\0\0\xFF\xFF"s), "1002"},
       {raw(127, "\x80\0\0\0\0\0\0\0"s), "1002"},
       {f(close_frame, "\x03"), "1002"},
       {f(close_frame, close_payload(1000, "\xFF")), "1007"},
       {f(text_frame, "\xE2\x82"), "1007"},
       {f(first_text, "\xED\xA0"), "1007"},
       {f(text_frame, "\xF4\x90 and more").substr(0, own == role::server ? 8 : 4), "1007"},
       {f(binary_frame, std::string(200, 'x')), "binary " + std::string(200, 'x') + ";"},
       {header(opposite(own), binary_frame, 201), "1009"},
       {header(opposite(own), binary_frame, std::uint64_t{1} << 32), "1009"},
       {f(first_text, longest) + header(opposite(own), last, 76), "1009"}});

  for (const int code : {0, 999, 1004, 1005, 1006, 1015, 2999, 5000, 65535}) {
    CHECK(events_of({own, 200, {}}, {f(close_frame, close_payload(code))}) == "1002");
  }
}

TEST_CASE("compressed messages are inflated in every form that a peer may send") {
  const role own = each_role();
  const auto f = [&](int first_byte, std::string_view payload) { return frame(opposite(own), first_byte, payload); };
  const int whole = text_frame | deflated;
  const std::string hello = deflate_text("Hello");
  const std::string final_block = static_cast<char>(hello[0] | 1) + hello.substr(1);
  const std::string same_again("\xF2\x00\x11\x00\x00", 5);
  const std::string full(1000, 'x');
  const examples either = {
      {f(whole, hello) + f(text_frame, "plain") + f(whole, hello), "text Hello;text plain;text Hello;"},
      {f(first_text | deflated, hello.substr(0, 3)) + f(ping_frame, "") + f(last, hello.substr(3)),
       "ping ;text Hello;"},
      {f(whole, final_block + '\0') + f(whole, final_block) + f(whole, hello), "text Hello;text Hello;text Hello;"},
      {f(whole, "") + f(whole, "\0"s) + f(whole, hello), "text ;text ;text Hello;"},
      {f(whole, deflate_text(full)), "text " + full + ";"},
      {f(binary_frame | deflated, deflate_text(noise(1000))), "binary " + noise(1000) + ";"},
      {f(whole, deflate_text(full + "x")), "1009"},
      {header(opposite(own), whole, 2000), "1009"},
      {f(whole, deflate_text("\xC0\x80")), "1007"},
      {f(whole, "\x07"), "1007"},
      {f(binary_frame | deflated, deflate_text(noise(100)).substr(0, 50)), "1007"},
      {f(first_text | deflated, hello) + f(last | deflated, ""), "1002"},
      {f(ping_frame | deflated, ""), "1002"}};
  check_at_every_cut(own, 1000, alone, either);
  check_at_every_cut(own, 1000, with_context, either);
  check_at_every_cut(own, 1000, alone, {{f(whole, hello) + f(whole, same_again), "text Hello;1007"}});
  check_at_every_cut(own, 1000, with_context,
                     {{f(whole, hello) + f(whole, same_again), "text Hello;text Hello;"},
                      {f(whole, final_block + '\0') + f(whole, same_again), "text Hello;text Hello;"}});
}

TEST_CASE("a compression bomb is refused while it inflates") {
  const std::string bomb = deflate_text(std::string(std::size_t{8} << 20, '\0'));
  const std::string start = frame(role::server, binary_frame | deflated, bomb).substr(0, bomb.size() / 8);
  CHECK(events_of({role::client, 100'000, alone}, {start}) == "1009");
}

// By decoding, which shares nothing with the product's table.
bool decodes(std::string_view text) {
  for (std::size_t at = 0; at < text.size();) {
    const auto lead = static_cast<unsigned char>(text[at++]);
    const int size = std::countl_one(lead);
    if (size == 0) continue;
    if (size == 1 || size > 4) return false;
    unsigned point = lead & (0x7FU >> size);
    for (int count = 1; count < size; ++count) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return false;
      point = (point << 6U) | (static_cast<unsigned>(text[at++]) & 0x3FU);
    }
    const unsigned least = size == 2 ? 0x80 : size == 3 ? 0x800 : 0x10000;
    if (point < least || point > 0x10FFFF || (point >= 0xD800 && point <= 0xDFFF)) return false;
  }
  return true;
}

TEST_CASE("UTF-8 is judged as a decoder judges it, wherever it stands in a text") {
  int disagreements = 0;
  for (int pair = 0; pair < 65536; ++pair) {
    const std::string start{static_cast<char>(pair >> 8), static_cast<char>(pair)};
    for (const char* rest : {"", "\x80", "\xBF\x80"}) {
      const std::string text = std::string(static_cast<std::size_t>(pair % 19), 'a') + start + rest +
                               std::string(static_cast<std::size_t>(pair % 3) * 17, 'z');
      if (detail::is_utf8(text) != decodes(text)) ++disagreements;
    }
  }
  for (std::size_t at = 0; at <= 400; ++at) {
    for (const char* odd : {"é", "\xC3", "\x80"}) {
      const std::string text = std::string(400, 'a').insert(at, odd);
      if (detail::is_utf8(text) != decodes(text)) ++disagreements;
    }
  }
  CHECK(disagreements == 0);
  CHECK_FALSE(detail::is_utf8(std::string(15, 'a') + "\xC3" + std::string(16, 'a') + "\xA9"));
  CHECK(thrown_kind([] { message::text("\xFF"); }) == "argument");
}

std::string drain(net::detail::send_queue& queue) {
  std::string all;
  while (!queue.empty()) {
    const std::string_view piece = queue.front();
    all += piece;
    queue.consume(piece.size());
  }
  return all;
}

TEST_CASE("a server's frames have the shortest form of their length") {
  detail::frame_writer writer(role::server, {});
  net::detail::send_queue queue;
  for (const std::size_t size : {0, 125, 126, 2048, 2049, 65535, 65536}) {
    writer.write(queue, message::binary(noise(size)));
    CHECK((drain(queue) == frame(role::server, binary_frame, noise(size))));
    CHECK((detail::frame_writer::shared_frame(message::binary(noise(size)), 0).text() ==
           frame(role::server, binary_frame, noise(size))));
  }
}

TEST_CASE("what one role writes the other reads, under every agreement") {
  const role own = each_role();
  std::minstd_rand random(11);
  for (const detail::deflate_settings deflate :
       {detail::deflate_settings(), alone, with_context, {true, true, true, 9}, {true, false, false, 8}}) {
    detail::frame_writer writer(own, deflate);
    net::detail::send_queue queue;
    std::string expected;
    for (int count = 0; count < 40; ++count) {
      const std::size_t size = random() % (count % 8 == 0 ? 150'000 : 300);
      const std::string data = count % 3 == 0 ? noise(size) : std::string(size, 'a');
      writer.write(queue, count % 3 == 0 ? message::binary(data) : message::text(data));
      expected += (count % 3 == 0 ? "binary " : "text ") + data + ";";
    }
    const std::string wire = drain(queue);
    CHECK((wire.size() < expected.size() * 3 / 4) == (deflate.agreed && deflate.sender_window_bits != 8));
    strings pieces;
    for (std::size_t at = 0; at < wire.size(); at += pieces.back().size())
      pieces.push_back(wire.substr(at, random() % 3000));
    CHECK((events_of({opposite(own), 150'000, deflate}, pieces) == expected));
  }
}

TEST_CASE("between messages the machine holds no buffer and no compressor, unless it keeps their context") {
  const auto kept_by = [](detail::deflate_settings deflate) {
    const allocation_counter allocations;
    detail::frame_writer writer(role::client, deflate);
    frame_reader reader(role::server, 10'000, deflate);
    {
      net::detail::send_queue queue;
      writer.write(queue, message::text(std::string(5000, 'a')));
      reader.read(drain(queue));
    }
    return allocations.kept();
  };
  kept_by(alone);  // which makes the state that the thread shares
  CHECK(kept_by(alone) == 0);
  CHECK(kept_by(with_context) > 0);
}

}  // namespace
}  // namespace xf::websocket::test
