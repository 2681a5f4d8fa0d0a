// The HTTP/1 machine. The first byte chooses the role and the habits of its user. The rest is what the peer sends,
// except that the byte 0xff starts one of the user's actions.
#include "tests/fuzz/machine_user.hpp"

namespace xf::fuzz {
namespace {

class http1_run {
 public:
  http1_run(std::string_view input, std::size_t piece)
      : habits_(static_cast<unsigned char>(input.front())),
        user_(driven_machine::version::http1, {.role = static_cast<http::detail::role>(habits_ % 2 != 0),
                                               .limits = {.head_size = 400, .target_size = 100}}) {
    move_on();
    for (input.remove_prefix(1); !input.empty();) {
      const std::string_view next = input.substr(0, std::min(piece, input.find('\xff')));
      if (next.empty()) {
        script action(input.substr(1, 2));
        user_.act(action);
      }
      user_.machine.receive(next);
      move_on();
      input.remove_prefix(std::min(input.size(), next.empty() ? 3 : next.size()));
    }
    user_.machine.end_input(http::detail::input_end::finished);
  }

  std::string transcript() {
    const std::string events = user_.transcript();
    return user_.depends_on_cuts ? "" : events + user_.output;
  }

 private:
  // Ends each exchange whose input has ended, and begins the next. A client does so before the machine reads on.
  void move_on() {
    using action = machine_user::action;
    std::deque<seen_message>& messages = user_.machine.messages;
    while ((habits_ & 2) == 0) {
      if (!messages.empty() && messages.back().stream != nullptr) {
        if (messages.back().end == seen_message::ending::open) return;
        if (user_.machine.serves()) user_.act(action::send_all, 0);
        messages.back().stream.reset();
      }
      const std::size_t before = messages.size();
      user_.act((habits_ & 4) != 0 ? action::ask_oddly : action::send_all, habits_ / 8 % 3);
      if (messages.size() == before) return;
    }
  }

  const unsigned habits_;
  machine_user user_;
};

// Two readers could disagree on where such a request ends, so no other may follow it.
void check_nothing_follows_bare_line_feeds(std::string_view input) {
  driven_machine server(driven_machine::version::http1, {});
  server.receive(input);
  if (server.messages.empty() || server.messages.front().end != seen_message::ending::whole) return;
  const std::size_t line_feed = input.find('\n');
  if (line_feed == 0 || input[line_feed - 1] != '\r') expect(server->stream_limit() == 0);
}

}  // namespace

void http1(std::string_view input) {
  if (input.empty()) return;
  expect_same_however_cut(input, [&](std::size_t piece) { return http1_run(input, piece).transcript(); });
  check_nothing_follows_bare_line_feeds(input.substr(1));
}

}  // namespace xf::fuzz
