#include "tests/fuzz/machine_user.hpp"

#include <algorithm>
#include <array>

#include "http/src/h2/stream.hpp"

namespace xf::fuzz {

using http::detail::after_head;

std::string chosen_body(unsigned choice) {
  constexpr std::array<std::size_t, 16> sizes = {0,   1,   2,   3,    5,     8,     13,    40,
                                                 100, 300, 900, 2049, 16384, 16385, 33000, 70000};
  std::string body(sizes.at(choice / 16), static_cast<char>('a' + (choice % 16)));
  if (!body.empty()) body.back() = '.';
  return body;
}

void machine_user::act(script& input) {
  const auto what = static_cast<action>(input.byte() % static_cast<unsigned>(action::count));
  act(what, input.byte());
}

bool machine_user::may_open() const {
  const auto is_held = [](const seen_message& each) { return each.stream != nullptr; };
  return std::cmp_less(std::ranges::count_if(machine.messages, is_held), machine->stream_limit());
}

void machine_user::act(action what, unsigned choice) {
  using http::detail::input_end;
  if (what == action::write) {
    output += machine.send(choice == 0 ? std::size_t{1} << 30 : (choice - 1) * 200);
  } else if (what == action::ping) {
    machine->ping();
  } else if (what == action::announce_shutdown) {
    if (machine.serves()) machine->announce_shutdown();
  } else if (what == action::go_away) {
    machine->go_away();
  } else if (what == action::end_input) {
    machine.end_input(choice % 2 == 0 ? input_end::finished : input_end::broken);
  } else if (what == action::expire_head) {
    if (machine->in_head()) machine->expire_head();
  } else if (!machine.serves() && (what <= action::send_head || what == action::ask_oddly)) {
    if (may_open()) begin(machine.open(), what, choice);
  } else if (!machine.messages.empty()) {
    seen_message& message = machine.messages[machine.messages.size() - 1 - (choice % 16 % machine.messages.size())];
    if (message.stream != nullptr) act_on(message, what, choice);
  }
  machine.settle();
}

void machine_user::begin(seen_message& message, action what, unsigned choice) {
  http::headers fields{{"X-Choice", std::to_string(choice)}};
  if (choice >= 0xf0) fields.add("X-Long", std::string(17000, '#'));
  http::detail::outgoing_head head{
      .fields = fields, .status = 200, .method = "POST", .authority = "a:1", .target = "/"};
  if (what == action::send_head) head.follows = after_head::body;
  if (what == action::send_interim) head.follows = after_head::another_head;
  if (what == action::send_interim) head.status = 103;
  if (what == action::ask_oddly) {
    head.method = std::array{"HEAD", "CONNECT", "GET"}.at(choice % 3);
    if (head.method == "CONNECT") head.target = head.authority;
    if (head.method == "GET") fields = {{"Connection", "Upgrade"}, {"Upgrade", "websocket"}};
  }
  if (!message.stream->takes_head(head)) return;
  try {
    message.stream->send_head(head);
  } catch (const exception&) {
    return expect(what == action::ask_oddly && head.method == "GET");
  }
  sent_message& own = sent[&message];
  own.has_head = what != action::send_interim;
  own.has_ended = head.follows == after_head::nothing;
  if (machine->multiplexes()) own.id = static_cast<http::h2::stream&>(*message.stream).id;
}

void machine_user::act_on(seen_message& message, action what, unsigned choice) {
  sent_message& own = sent[&message];
  if (machine->multiplexes()) own.id = static_cast<http::h2::stream&>(*message.stream).id;
  if (what <= action::send_interim) {
    if (machine.serves() && !own.has_head) begin(message, what, choice);
  } else if (what <= action::send_end) {
    if (!own.has_head || own.has_ended) return;
    const std::string data = chosen_body(choice);
    own.body += data;
    if (what == action::send_data) return message.stream->send_data(data);
    own.has_ended = true;
    own.has_trailers = (choice & 8) != 0;
    message.stream->send_end(data, own.has_trailers ? http::headers{{"Sum", "1"}} : http::headers{});
  } else if (what == action::read) {
    machine.read(message);
  } else if (what <= action::drop_input) {
    own.given_up = true;
    if (what == action::break_off && own.has_head) {
      own.has_ended = true;
      message.stream->break_off();
    }
    if (what == action::cancel) message.stream->cancel();
    if (what == action::release) message.stream.reset();
    if (what != action::drop_input) return;
    const std::uint64_t most = std::array<std::uint64_t, 4>{0, 0, 20, UINT64_MAX}.at(choice / 64);
    depends_on_cuts = depends_on_cuts || most == 20;
    message.stream->drop_input(most);
  }
}

std::string machine_user::transcript() {
  output += machine.send();
  return machine.summary() + std::to_string(machine.pongs) + std::to_string(static_cast<int>(machine->ending()));
}

}  // namespace xf::fuzz
