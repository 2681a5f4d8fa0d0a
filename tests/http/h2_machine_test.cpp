// The HTTP/2 machine in both roles: with its input cut at every byte, and in conversation with nghttp2.
#include "tests/http/h2_frames.hpp"
#include "tests/http/nghttp2_peer.hpp"

namespace xf::http::testing {
namespace {

using namespace std::string_literals;

std::string with_resets(driven_machine& machine) {
  std::string text = machine.summary();
  for_each_frame(machine.send(), [&](h2::frame_header header, std::string_view payload) {
    const auto code_at = [&](std::size_t place) {
      return std::string(name_of(static_cast<h2::error_code>(h2::read_number<4>(payload.substr(place)))));
    };
    if (header.type == h2::frame_type::rst_stream)
      text += ", resets " + std::to_string(header.stream_id) + ' ' + code_at(0);
    if (header.type == h2::frame_type::goaway) text += ", goes away " + code_at(4);
  });
  return text;
}

std::string served_in_http2(const std::string& frames, const detail::machine_options& options = as_server) {
  return read_at_every_cut(http2, options, client_greeting() + frames, [](driven_machine&) {}, with_resets);
}

std::string answered_in_http2(const std::string& frames, std::string_view method = "GET") {
  const auto ask = [&](driven_machine& client) {
    if (client.messages.empty()) client.ask(method);
  };
  return read_at_every_cut(http2, as_client, server_greeting() + frames, ask, with_resets);
}

std::string data_of(std::int32_t id, std::string_view data, bool ends = true) {
  return frame(NGHTTP2_DATA, ends ? NGHTTP2_FLAG_END_STREAM : 0, id, data);
}

const field_list posting = request_fields("POST", "/");
const field_list agreeing = {{":status", "200"}};

TEST_CASE("an HTTP/2 server reads requests that are padded, continued and mixed with other frames") {
  const std::string block =
      our_hpack().encode(request_fields("POST", "/a", {{"cookie", "a=1"}, {"x", " b\t"}, {"cookie", "c=2"}}));
  const std::string input = frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_PADDED | NGHTTP2_FLAG_PRIORITY, 1,
                                  "\2" + word(0) + "\7" + block.substr(0, 9) + "\0\0"s) +
                            frame(NGHTTP2_CONTINUATION, 0, 1) +
                            frame(NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, 1, block.substr(9)) +
                            head_of(5, posting, false) + frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\3one\0\0\0"s) +
                            frame(NGHTTP2_PING, 0, 0, "12345678") + data_of(5, "two", false) +
                            frame(0x77, 0xff, 1, "unknown") + frame(NGHTTP2_PRIORITY, 0, 9, word(1) + "\7") +
                            frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(1)) + head_of(1, {{"sum", "3"}, {"host", "b"}}) +
                            frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED | NGHTTP2_FLAG_END_STREAM, 5, "\1\0"s);
  CHECK(served_in_http2(input) == "POST /a[host=a][x=b][cookie=a=1; c=2] one [sum=3] whole | POST /[host=a] two whole");
}

TEST_CASE("a malformed HTTP/2 request costs only its stream") {
  const std::string next = head_of(3, posting);
  for (const field_list& fields : std::vector<field_list>{
           request_fields("GET", "/", {{"X", "a"}}),
           request_fields("GET", "/", {{"x", "a\nb"}}),
           request_fields("GET", "/", {{"", "a"}}),
           request_fields("GET", "/", {{"te", "gzip"}}),
           request_fields("GET", "/", {{"connection", "close"}}),
           request_fields("GET", "/", {{"content-length", "1"}}),
           request_fields("GET", "/", {{":path", "/"}}),
           request_fields("GET", "/", {{":status", "200"}}),
           request_fields("GET", "/", {{":protocol", "websocket"}}),
           request_fields("GET", "/a b"),
           request_fields("G T", "/"),
           request_fields("CONNECT", "/"),
           {{":method", "GET"}, {":scheme", "http"}, {":path", "/"}},
           {{":method", "GET"}, {":scheme", "http"}, {":authority", "a"}, {"x", "a"}, {":path", "/"}},
       }) {
    CAPTURE(fields);
    CHECK(served_in_http2(head_of(1, fields) + next) == "POST /[host=a] whole, resets 1 PROTOCOL_ERROR");
  }

  const std::string counted = head_of(1, request_fields("PUT", "/", {{"content-length", "2"}}), false);
  for (const std::string& rest :
       {data_of(1, "abc"), data_of(1, ""), head_of(1, {{"sum", "1"}}), head_of(1, {{":path", "/"}})}) {
    CHECK(served_in_http2(counted + rest + next) ==
          "PUT /[host=a][content-length=2] cut | POST /[host=a] whole, resets 1 PROTOCOL_ERROR");
  }
  CHECK(served_in_http2(counted + data_of(1, "a") + next) ==
        "PUT /[host=a][content-length=2] cut | POST /[host=a] whole, resets 1 PROTOCOL_ERROR");
  // None of a last frame that is too short is given, however it arrives.
  CHECK(served_in_http2(head_of(1, request_fields("PUT", "/", {{"content-length", "4"}}), false) + data_of(1, "ab")) ==
        "PUT /[host=a][content-length=4] cut, resets 1 PROTOCOL_ERROR");
  CHECK(served_in_http2(head_of(1, posting) + next + data_of(3, "a"), {.max_streams = 1}) ==
        "POST /[host=a] whole, resets 3 REFUSED_STREAM");
}

TEST_CASE("no mixture of good, bad and missing pseudo-fields costs more than its stream") {
  const std::vector<std::pair<std::string, std::vector<std::string>>> choices = {{":method", {"GET", "CONNECT", "a b"}},
                                                                                 {":authority", {"a:1", "a b"}},
                                                                                 {":scheme", {"http"}},
                                                                                 {":path", {"/", "a b"}},
                                                                                 {":protocol", {"websocket"}},
                                                                                 {"host", {"b"}}};
  std::vector<field_list> heads(1);
  for (const auto& [name, values] : choices) {
    for (field_list head : std::vector(heads)) {
      head.emplace_back(name, "");
      for (const std::string& value : values) {
        head.back().second = value;
        heads.push_back(head);
      }
    }
  }
  for (const field_list& fields : heads) {
    CAPTURE(fields);
    CHECK(served_in_http2(head_of(1, fields) + head_of(3, request_fields("POST", "/"))).find("POST /[host=a] whole") !=
          std::string::npos);
  }
}

TEST_CASE("whatever follows the end of an HTTP/2 request finds its stream closed") {
  for (const std::string& late : {head_of(1, posting), head_of(1, {{"sum", "1"}}), data_of(1, "a")}) {
    CHECK(served_in_http2(head_of(1, posting) + late) == "POST /[host=a] whole, resets 1 STREAM_CLOSED");
  }
}

TEST_CASE("a fault in HTTP/2's framing ends the connection, and cuts its messages") {
  const std::vector<example> examples = {
      {data_of(0, "a"), "PROTOCOL_ERROR"},
      {data_of(5, "a"), "PROTOCOL_ERROR"},
      {head_of(2, posting), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_DATA, NGHTTP2_FLAG_PADDED, 1, "\2a"), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_HEADERS, 0, 1) + frame(NGHTTP2_PING, 0, 0, "12345678"), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, 1), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_PUSH_PROMISE, NGHTTP2_FLAG_END_HEADERS, 1, word(2)), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(0)), "PROTOCOL_ERROR"},
      {frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(INT32_MAX)), "FLOW_CONTROL_ERROR"},
      {server_greeting(setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, 1U << 31)), "FLOW_CONTROL_ERROR"},
      {frame(NGHTTP2_PING, 0, 0, "short"), "FRAME_SIZE_ERROR"},
      {frame(NGHTTP2_RST_STREAM, 0, 1), "FRAME_SIZE_ERROR"},
      {data_of(1, std::string(16385, 'x')).substr(0, 20), "FRAME_SIZE_ERROR"},
      {test::head_frames(1, "\xbe", true), "COMPRESSION_ERROR"},
  };
  for (const auto& [input, code] : examples) {
    CAPTURE(input);
    CHECK(served_in_http2(head_of(1, posting, false) + input) == "POST /[host=a] cut, goes away " + code);
    CHECK(answered_in_http2(head_of(1, agreeing, false) + input) == "200 cut, goes away " + code);
  }
}

TEST_CASE("an HTTP/2 client reads each kind of answer") {
  const field_list counted = {{":status", "200"}, {"content-length", "2"}};
  CHECK(answered_in_http2(head_of(1, {{":status", "103"}, {"link", "a "}}, false) + head_of(1, counted, false) +
                          data_of(1, "ok", false) + head_of(1, {{"sum", "2"}})) ==
        "103[link=a] 200[content-length=2] ok [sum=2] whole");
  CHECK(answered_in_http2(head_of(1, counted), "HEAD") == "200[content-length=2] whole");
  CHECK(answered_in_http2(head_of(1, counted, false) + data_of(1, "tunnel", false), "CONNECT") ==
        "200[content-length=2] tunnel open");
  for (const std::string& input :
       {head_of(1, counted), head_of(1, {{":status", "103"}}), data_of(1, "early"),
        head_of(1, {{":status", "101"}}, false), head_of(1, {{":status", "2000"}}), head_of(1, {{"x", "no status"}})}) {
    CHECK(answered_in_http2(input) == "cut, resets 1 PROTOCOL_ERROR");
  }
}

TEST_CASE("an HTTP/2 client learns which of its requests were not processed") {
  using detail::reset_cause;
  driven_machine client(http2, as_client);
  for (int count = 0; count < 5; ++count) client.ask();
  client.receive(server_greeting() + frame(NGHTTP2_RST_STREAM, 0, 1, word(NGHTTP2_REFUSED_STREAM)) +
                 frame(NGHTTP2_RST_STREAM, 0, 3, word(NGHTTP2_HTTP_1_1_REQUIRED)) +
                 frame(NGHTTP2_RST_STREAM, 0, 5, word(NGHTTP2_CANCEL)) +
                 frame(NGHTTP2_GOAWAY, 0, 0, word(7) + word(0)));
  std::vector<reset_cause> causes;
  for (const seen_message& each : client.messages) causes.push_back(each.stream->cause());
  CHECK(causes == std::vector{reset_cause::refused, reset_cause::needs_http1, reset_cause::reset, reset_cause::none,
                              reset_cause::past_goaway});
  CHECK(client->stream_limit() == 0);
  CHECK_FALSE(client->over());
  client.receive(head_of(7, agreeing));
  CHECK(client->over());
}

TEST_CASE("the limit on an HTTP/2 head holds for one field of more than 64 KiB") {
  const bool serves = GENERATE(true, false);
  const auto ending_with = [&](std::size_t size) {
    driven_machine machine(http2, {.role = serves ? as_server.role : as_client.role, .limits = {.head_size = 200'000}});
    field_list fields = serves ? posting : agreeing;
    fields.emplace_back("x", std::string(size, 'x'));
    if (!serves) machine.ask();
    machine.receive((serves ? client_greeting() : server_greeting()) +
                    test::head_frames(1, our_hpack().encode(fields), true));
    CHECK_FALSE(machine->over());
    const seen_message& seen = machine.messages.at(0);
    return seen.refusal != 0 ? static_cast<std::size_t>(seen.refusal) : seen.fields.back().second.size();
  };
  CHECK(ending_with(199'900) == 199'900);
  CHECK(ending_with(200'000) == 431);
}

TEST_CASE("large messages pass both ways between the HTTP/2 machine and nghttp2, whatever its windows") {
  const bool serves = GENERATE(true, false);
  const std::uint32_t window = GENERATE(100U, 65'535U, 10'000'000U);
  std::string content;
  while (content.size() < 300'000) content += std::to_string(content.size());
  const headers large{{"X-Large", std::string(40'000, '#')}};
  driven_machine ours(http2, serves ? as_server : as_client);
  nghttp2_peer theirs(!serves);
  theirs.set(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window);
  theirs.set(NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, 100);
  const auto converse = [&] {
    for (bool moved = true; moved;) {
      const std::string output = ours.send();
      theirs.receive(output);
      const std::string input = theirs.send();
      ours.receive(input);
      moved = !output.empty() || !input.empty();
    }
  };

  if (serves) theirs.ask({posting, content, {{"sum", "theirs"}}});
  converse();
  detail::message_stream& stream = *(serves ? ours.messages.at(0) : ours.open()).stream;
  stream.send_head({large, detail::after_head::body, content.size(), true, 200, {}, false, "POST", "a", "/"});
  stream.send_end(content, {{"Sum", "ours"}});
  converse();
  if (!serves) theirs.answer(1, {agreeing, content, {{"sum", "theirs"}}});
  converse();

  CHECK(theirs.complaint.empty());
  const nghttp2_peer::message& received = theirs.streams[1].received;
  CHECK((received.whole && received.body == content));
  CHECK(received.fields.back().second.size() == 40'000);
  CHECK(received.trailers == field_list{{"sum", "ours"}});
  CHECK((ours.summary() == (serves ? "POST /[host=a] " : "200 ") + content + " [sum=theirs] whole"));
  CHECK(stream.closed());
}

}  // namespace
}  // namespace xf::http::testing
