// The order in which an HTTP/2 server sends its answers (RFC 9218).
#include "tests/http/h2_frames.hpp"

namespace xf::http::testing {
namespace {

// A request for each Priority field, or for none where it is empty. Each has three frames of an answer waiting.
class waiting_answers {
 public:
  explicit waiting_answers(const std::vector<std::string>& priorities, std::uint32_t window = 1 << 20) {
    server.receive(client_greeting(setting(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, window)) +
                   frame(NGHTTP2_WINDOW_UPDATE, 0, 0, word(1 << 30)));
    for (const std::string& each : priorities) add(each, 3 * h2::largest_frame);
  }

  void add(const std::string& priority, std::size_t size) {
    const auto id = static_cast<std::int32_t>((2 * server.messages.size()) + 1);
    server.receive(
        head_of(id, request_fields("GET", "/", priority.empty() ? field_list() : field_list{{"priority", priority}})));
    server.messages.back().stream->send_head({.fields = no_fields, .follows = detail::after_head::body, .status = 200});
    server.messages.back().stream->send_end(std::string(size, 'x'), {});
  }

  // The stream of each of the next DATA frames.
  std::string order(std::size_t frames = 1000) {
    std::string ids;
    for_each_frame(server.send(frames * h2::largest_frame), [&](h2::frame_header header, std::string_view /*payload*/) {
      if (header.type == h2::frame_type::data) ids += std::to_string(header.stream_id);
    });
    return ids;
  }

  driven_machine server{http2, as_server};
};

TEST_CASE("the more urgent answer goes first") {
  CHECK(waiting_answers({"u=7", "u=3", "u=0", "u=4"}).order() == "555333777111");
  CHECK(waiting_answers({"u=4", "", "u=2, i"}).order() == "555333111");
}

TEST_CASE("equally urgent answers go one after another, unless they are incremental or state nothing") {
  CHECK(waiting_answers({"u=3", "u=3", "i=?0"}).order() == "111333555");
  CHECK(waiting_answers({"i", "u=3, i", "i=?1;a=b"}).order() == "135135135");
  CHECK(waiting_answers({"", "", ""}).order() == "135135135");
  CHECK(waiting_answers({"u=3", "u=3", "i", "i"}).order() == "151715373537");
}

TEST_CASE("what a priority says in error leaves the default") {
  for (const std::string odd : {"u=8", "u=-1", "u=a", "u", "x=0", "uu=0", ",;="}) {
    CAPTURE(odd);
    CHECK(waiting_answers({"u=4", "u=3", odd, "u=3"}).order() == "333555777111");
  }
}

TEST_CASE("PRIORITY_UPDATE moves an answer that is under way, and PRIORITY does not") {
  waiting_answers answers({"u=3", "u=3", "u=3"});
  CHECK(answers.order(1) == "1");
  answers.server.receive(frame(NGHTTP2_PRIORITY, 0, 3, word(1U << 31) + "\xff") +
                         frame(NGHTTP2_PRIORITY_UPDATE, 0, 0, word(5) + "u=0"));
  CHECK(answers.order(2) == "55");
  answers.server.receive(frame(NGHTTP2_PRIORITY_UPDATE, 0, 0, word(5) + "u=3") +
                         frame(NGHTTP2_PRIORITY_UPDATE, 0, 0, word(1) + "u=6"));
  CHECK(answers.order() == "333511");
}

TEST_CASE("an urgent answer without a window holds up no other") {
  waiting_answers answers({"u=0", "u=7"}, h2::largest_frame);
  answers.server.receive(frame(NGHTTP2_WINDOW_UPDATE, 0, 3, word(1 << 20)));
  CHECK(answers.order(3) == "133");
  answers.server.receive(frame(NGHTTP2_WINDOW_UPDATE, 0, 1, word(1 << 20)));
  CHECK(answers.order() == "113");
}

TEST_CASE("a small answer waits one turn behind large ones") {
  waiting_answers answers({});
  answers.add("", 1'000'000);
  answers.add("", 1'000'000);
  CHECK(answers.order(4) == "1313");
  answers.add("", 10);
  CHECK(answers.order(4) == "13513");
}

}  // namespace
}  // namespace xf::http::testing
