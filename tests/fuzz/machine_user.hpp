#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tests/fuzz/fuzz.hpp"
#include "tests/http/driven_machine.hpp"

namespace xf::fuzz {

using http::testing::driven_machine;
using http::testing::seen_message;

/// A body whose size, from nothing to more than a window, follows from one byte.
std::string chosen_body(unsigned choice);

/// Uses a machine and its streams as a script says, in any way that their interface allows.
class machine_user {
 public:
  enum class action : std::uint8_t {
    send_all,  // a message without a body
    send_head,
    send_interim,
    send_data,
    send_end,
    read,
    write,
    ping,
    break_off,
    cancel,
    release,
    drop_input,
    announce_shutdown,
    go_away,
    // These are for a peer that is only a list of bytes.
    ask_oddly,
    end_input,
    expire_head,
    count
  };

  struct sent_message {
    std::uint32_t id = 0;  // in HTTP/2
    std::string body;
    bool has_head = false;
    bool has_ended = false;
    bool has_trailers = false;
    bool given_up = false;
  };

  machine_user(driven_machine::version spoken, const http::detail::machine_options& options)
      : machine(spoken, options) {}

  /// `choice` picks the stream, and any size or form.
  void act(action what, unsigned choice);
  /// Reads an action and its choice.
  void act(script& input);
  /// All that the machine has reported and written.
  std::string transcript();

  driven_machine machine;
  std::map<const seen_message*, sent_message> sent;
  std::string output;
  /// Whether a small rest of a body is dropped or stopped depends on how much of it comes at once.
  bool depends_on_cuts = false;

 private:
  void begin(seen_message& message, action what, unsigned choice);
  void act_on(seen_message& message, action what, unsigned choice);
  bool may_open() const;
};

}  // namespace xf::fuzz
