// The HTTP/2 machine. The first byte chooses the role, and one of three checks.
#include <algorithm>
#include <array>
#include <cstdio>

#include "http/src/h2/stream.hpp"
#include "http/src/message/ascii.hpp"
#include "http/src/message/known_fields.hpp"
#include "tests/fuzz/machine_user.hpp"
#include "tests/http/nghttp2_peer.hpp"

namespace xf::fuzz {
namespace {

namespace h2 = http::h2;
using http::detail::role;
using http::testing::field_list;
using http::testing::nghttp2_peer;

constexpr unsigned first_raw_step = 0x80;
constexpr unsigned first_action_step = 0x90;

std::string greeting_for(role own) {
  return std::string(own == role::server ? h2::client_preface : "").append("\0\0\0\4\0\0\0\0\0", h2::frame_header_size);
}

// A low step is a frame's type, which its flags, its stream and its payload follow. Others are followed by any bytes.
std::string bytes_of_step(unsigned step, script& input) {
  if (step >= first_raw_step) return std::string(input.text());
  h2::frame_header header{0, static_cast<h2::frame_type>(step % 18), static_cast<std::uint8_t>(input.byte()),
                          input.byte()};
  const std::string_view payload = input.text();
  header.length = payload.size();
  std::string frame(h2::frame_header_size, '\0');
  header.write(frame.data());
  return frame.append(payload);
}

// The peer's frames, among the actions of the machine's user.
std::string play(role own, script input, std::size_t piece) {
  machine_user user(driven_machine::version::http2,
                    {.role = own, .limits = {.head_size = 300, .target_size = 100}, .max_streams = 4});
  user.machine.reads_at_once = false;
  std::string arriving = input.byte() != 0xff ? greeting_for(own) : "";
  const auto deliver = [&] {
    for (std::size_t at = 0; at < arriving.size(); at += piece) user.machine.receive(arriving.substr(at, piece));
    arriving.clear();
  };
  while (!input.done()) {
    if (const unsigned step = input.byte(); step < first_action_step) {
      arriving += bytes_of_step(step, input);
    } else {
      deliver();
      user.act(input);
    }
  }
  deliver();
  const std::string events = user.transcript();
  return user.depends_on_cuts ? "" : events + user.output;
}

std::string value_in(const field_list& fields, std::string_view name) {
  const auto found = std::ranges::find(fields, name, &field_list::value_type::first);
  return found != fields.end() ? found->second : "";
}

// As our machine gives it: values are trimmed, a request has one host and one cookie, and trailers frame nothing.
seen_message in_our_terms(const nghttp2_peer::message& theirs) {
  const std::string method = value_in(theirs.fields, ":method");
  const std::string path = value_in(theirs.fields, ":path");
  seen_message ours;
  ours.start = method.empty() ? value_in(theirs.fields, ":status")
                              : method + ' ' + (path.empty() ? value_in(theirs.fields, ":authority") : path);
  std::string cookies;
  for (const auto& [name, untrimmed] : theirs.fields) {
    const std::string_view value = http::detail::trim(untrimmed);
    if (!method.empty() && name == "cookie") {
      cookies.append(cookies.empty() || value.empty() ? "" : "; ").append(value);
    } else if (!method.empty() && (name == "host" || name == ":authority")) {
      if (value_in(ours.fields, "host").empty()) ours.fields.emplace_back("host", value);
    } else if (!name.starts_with(':')) {
      ours.fields.emplace_back(name, value);
    }
  }
  if (!cookies.empty()) ours.fields.emplace_back("cookie", cookies);
  for (const auto& [name, value] : theirs.trailers) {
    const bool is_kept = (http::detail::classify(name) & http::detail::head_only_fields) == 0;
    if (is_kept) ours.trailers.emplace_back(name, http::detail::trim(value));
  }
  ours.body = theirs.body;
  return ours;
}

// nghttp2 leaves out a Content-Length that means nothing.
void expect_equal(const seen_message& ours, const nghttp2_peer::message& theirs) {
  const auto without_length = [](field_list fields) {
    std::erase_if(fields, [](const auto& each) { return each.first == "content-length"; });
    return fields;
  };
  const seen_message expected = in_our_terms(theirs);
  expect(ours.end == seen_message::ending::whole && ours.start == expected.start);
  expect(without_length(ours.fields) == without_length(expected.fields));
  expect(ours.body == expected.body && ours.trailers == expected.trailers);
}

// Faults by RFC 9113 that nghttp2 can let pass: on a stream that it takes for closed, in an extension that it does not
// read, in a setting that the same frame repeats, or before its settings are acknowledged. It also takes a status
// below 100.
constexpr std::array only_our_faults = {"the peer ended the connection",
                                        "a frame on a closed stream",
                                        "a stream that no client can open",
                                        "a stream that was never opened",
                                        "has a lower number",
                                        "padding is longer",
                                        "has the wrong size",
                                        "PRIORITY_UPDATE",
                                        "a frame for the connection names a stream",
                                        "push is not enabled",
                                        "depends on itself",
                                        "a bad size for frames",
                                        "the initial window is too large",
                                        ":status is missing or malformed"};

void expect_known_difference(std::string_view reason) {
  const auto is_named = [&](const char* each) { return reason.find(each) != std::string_view::npos; };
  const bool is_known = std::ranges::any_of(only_our_faults, is_named);
  if (!is_known) std::fprintf(stderr, "only we refuse this: %s\n", std::string(reason).c_str());
  expect(is_known);
}

seen_message* message_on(machine_user& user, std::int32_t id) {
  for (seen_message& each : user.machine.messages) {
    const std::uint32_t own = each.stream != nullptr ? static_cast<h2::stream&>(*each.stream).id : user.sent[&each].id;
    if (std::cmp_equal(own, id)) return &each;
  }
  return nullptr;
}

// Both get the same frames. What nghttp2 takes, we take equally, unless RFC 9113 lets us be stricter.
void compare_with_nghttp2(role own, script input) {
  machine_user user(driven_machine::version::http2, {.role = own});
  nghttp2_peer other(own == role::server);
  for (const char* const method : {"GET", "GET", "HEAD"}) {
    if (own == role::server) break;
    user.machine.ask(method);
    other.ask({{{":method", method}, {":scheme", "http"}, {":authority", "a:1"}, {":path", "/"}}});
  }
  other.send();
  for (std::string frame = greeting_for(own);; frame = bytes_of_step(input.byte() % first_raw_step, input)) {
    user.machine.receive(frame);
    other.receive(frame);
    other.send();
    if (other.has_failed || user.machine->over() || input.done()) break;
  }
  if (other.has_failed) return;
  if (const auto& failure = user.machine->failure()) return expect_known_difference(failure->message());
  if (user.machine->over()) return;
  for (const auto& [id, stream] : other.streams) {
    if (!stream.received.whole) continue;
    const seen_message* const ours = message_on(user, id);
    if (ours == nullptr) {
      // We hold any scheme that starts with "http" to its rules for a path.
      const std::string scheme = value_in(stream.received.fields, ":scheme");
      const bool is_odd = scheme.starts_with("http") && scheme != "http" && scheme != "https";
      if (!is_odd) expect_known_difference(in_our_terms(stream.received).summary());
    } else if (ours->end == seen_message::ending::cut) {
      expect_known_difference(ours->stream->why_reset().message());
    } else if (ours->end != seen_message::ending::malformed) {
      expect_equal(*ours, stream.received);
    }
  }
}

// Both sides keep to the rules, so neither may find a fault, and all that nobody gave up must arrive.
class conversation {
 public:
  explicit conversation(role own)
      : user_(driven_machine::version::http2, {.role = own, .max_streams = 6}), other_(own == role::client) {
    user_.machine.reads_at_once = false;
  }

  void take_step(script& input) {
    const unsigned step = input.byte() % 24;
    const unsigned choice = input.byte();
    const auto id = static_cast<std::int32_t>((choice % 8 * 2) + 1);
    constexpr auto actions = static_cast<unsigned>(machine_user::action::ask_oddly);
    if (step < actions) return user_.act(static_cast<machine_user::action>(step), choice);
    switch (step - actions) {
      case 0: return other_.set(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, choice * choice * 2);
      case 1: return other_.set(NGHTTP2_SETTINGS_HEADER_TABLE_SIZE, choice * 20);
      case 2: return reset(id);
      case 3: return static_cast<void>(nghttp2_submit_ping(other_.session(), NGHTTP2_FLAG_NONE, nullptr));
      case 4:
      case 5: return send_message(id, choice);
      case 6:
      case 7: return deliver_to_them(choice == 0 ? SIZE_MAX : choice * choice);
      default: return deliver_to_us(choice == 0 ? SIZE_MAX : choice * choice);
    }
  }

  void finish() {
    other_.set(NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, h2::initial_window);
    do {
      deliver_to_them(SIZE_MAX);
      deliver_to_us(SIZE_MAX);
      for (seen_message& each : user_.machine.messages) {
        if (each.stream != nullptr) user_.machine.read(each);
      }
      user_.output += user_.machine.send();
    } while (!user_.output.empty());

    for (const auto& [id, theirs] : other_.streams) {
      const seen_message* const ours = message_on(user_, id);
      if (ours == nullptr || user_.sent[ours].given_up || std::ranges::count(resets_, id) != 0) continue;
      if (theirs.sent) expect_equal(*ours, *theirs.sent);
      const machine_user::sent_message& own = user_.sent[ours];
      expect(theirs.received.body == own.body && theirs.received.whole == own.has_ended);
      expect(theirs.received.trailers.empty() != own.has_trailers);
    }
  }

 private:
  void send_message(std::int32_t id, unsigned choice) {
    nghttp2_peer::message message{{{":status", "200"}}, chosen_body(choice)};
    if ((choice & 8) != 0) message.trailers = {{"sum", "1"}};
    if (!user_.machine.serves()) {
      if (other_.streams.contains(id) && !other_.streams[id].sent) other_.answer(id, std::move(message));
      return;
    }
    message.fields = {{":method", "POST"}, {":scheme", "http"}, {":authority", "a"}, {":path", "/"}};
    if (choice % 8 != 0)
      message.fields.emplace_back("priority", "u=" + std::to_string(choice % 4) + ((choice & 4) != 0 ? ",i" : ""));
    other_.ask(std::move(message));
  }

  void reset(std::int32_t id) {
    if (nghttp2_session_find_stream(other_.session(), id) == nullptr) return;
    resets_.push_back(id);
    nghttp2_submit_rst_stream(other_.session(), NGHTTP2_FLAG_NONE, id, NGHTTP2_CANCEL);
  }

  // A frame at a time, since nghttp2 1.52 faults a stream whose window shrinks while it holds an update back.
  void deliver_to_them(std::size_t least) {
    std::string_view rest = user_.output;
    while (!rest.empty() && user_.output.size() - rest.size() < least) {
      const std::size_t size = rest.starts_with(h2::client_preface)
                                   ? h2::client_preface.size()
                                   : h2::frame_header_size + h2::frame_header::read(rest).length;
      other_.receive(rest.substr(0, size));
      rest.remove_prefix(size);
      on_its_way_ += other_.send();
    }
    user_.output.erase(0, user_.output.size() - rest.size());
    if (!other_.complaint.empty()) std::fprintf(stderr, "nghttp2 says: %s\n", other_.complaint.c_str());
    expect(other_.complaint.empty());
  }

  void deliver_to_us(std::size_t most) {
    on_its_way_ += other_.send();
    user_.machine.receive(std::string_view(on_its_way_).substr(0, most));
    on_its_way_.erase(0, most);
    expect(!user_.machine->failure());
  }

  machine_user user_;
  nghttp2_peer other_;
  std::string on_its_way_;
  std::vector<std::int32_t> resets_;
};

}  // namespace

void http2(std::string_view input) {
  script rest(input);
  const unsigned choice = rest.byte();
  const role own = choice % 2 == 0 ? role::client : role::server;
  if (choice / 2 % 3 == 0) {
    expect_same_however_cut(input, [&](std::size_t piece) { return play(own, rest, piece); });
  } else if (choice / 2 % 3 == 1) {
    compare_with_nghttp2(own, rest);
  } else {
    conversation both(own);
    for (int steps = 0; steps < 100 && !rest.done(); ++steps) both.take_step(rest);
    both.finish();
  }
}

}  // namespace xf::fuzz
