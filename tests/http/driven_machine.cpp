#include "tests/http/driven_machine.hpp"

#include <algorithm>
#include <array>
#include <stdexcept>

#include "http/src/h1/machine.hpp"
#include "http/src/h2/machine.hpp"
#include "http/src/message/ascii.hpp"
#include "tests/support/exact_copy.hpp"

namespace xf::http::testing {
namespace {

using detail::event_kind;
using ending = seen_message::ending;

void insist(bool holds, const char* rule) {
  if (!holds) throw std::logic_error(rule);
}

// The lines are written out as they are, so they must hold nothing that iterating would hide.
field_list checked(const headers& fields) {
  headers again;
  field_list all;
  for (const auto [name, value] : fields) {
    again.add(name, value);
    insist(value.empty() || (!detail::is_blank(value.front()) && !detail::is_blank(value.back())),
           "values are trimmed");
    all.emplace_back(name, value);
  }
  const std::string_view lines = detail::headers_access::wire(fields);
  insist(std::ranges::count(lines, '\r') == std::ssize(all) && std::ranges::count(lines, '\n') == std::ssize(all),
         "each field has one line");
  return all;
}

std::string in_brackets(const field_list& fields) {
  std::string text;
  for (const auto& [name, value] : fields) text.append("[").append(name).append("=").append(value).append("]");
  return text;
}

void note_head(seen_message& message, const detail::incoming_head& head, bool is_request) {
  insist(message.start.empty(), "a message has one final head");
  if (is_request) detail::check_request_line(head.method, head.target, head.fields.get("host").value_or(""));
  insist(is_request || (head.status >= 100 && head.status <= 999), "a status has three digits");
  if (!is_request && head.status < 200 && !head.starts_tunnel) {
    message.interim += std::to_string(head.status) + in_brackets(checked(head.fields)) + ' ';
    return;
  }
  message.start = is_request ? std::string(head.method).append(" ").append(head.target) : std::to_string(head.status);
  message.fields = checked(head.fields);
  message.length = head.length;
}

std::unique_ptr<detail::machine> make_machine(driven_machine::version spoken, const detail::machine_options& options) {
  if (spoken == driven_machine::version::http1) return std::make_unique<h1::machine>(options);
  return std::make_unique<h2::machine>(options);
}

}  // namespace

std::string seen_message::summary() const {
  constexpr std::array names = {"open", "whole", "malformed", "cut"};
  std::string text = interim;
  for (const std::string& part : {start + in_brackets(fields), body, in_brackets(trailers)}) {
    if (!part.empty()) text.append(part).append(" ");
  }
  return text + names.at(static_cast<std::size_t>(end));
}

driven_machine::driven_machine(version spoken, const detail::machine_options& options)
    : options_(options), machine_(make_machine(spoken, options_)) {}

void driven_machine::receive(std::string_view input) {
  if (end_ == detail::input_end::open) input_.append(input);
  settle();
}

void driven_machine::end_input(detail::input_end how) {
  end_ = std::max(end_, how);
  settle();
}

void driven_machine::settle() {
  const xf::test::exact_copy arrived(input_);
  std::string_view rest = arrived.view();
  detail::message_event event;
  do {
    const std::size_t used = machine_->next(rest, end_, event);
    insist(used <= rest.size(), "it consumes only what there is");
    if (event.kind > event_kind::paused) note(event);
    rest.remove_prefix(used);
  } while (event.kind > event_kind::paused);
  input_.erase(0, input_.size() - rest.size());
}

void driven_machine::note(detail::message_event& event) {
  if (event.kind == event_kind::pong) {
    ++pongs;
    return;
  }
  if (event.stream->user == nullptr) {
    insist(serves() && (event.kind == event_kind::head || event.kind == event_kind::malformed),
           "a request comes first");
    event.stream->user = &messages.emplace_back();
    messages.back().stream.reset(event.stream);
  }
  seen_message& message = *static_cast<seen_message*>(event.stream->user);
  insist(message.stream.get() == event.stream, "a stream that was let go has no events");
  if (event.kind == event_kind::update) return;
  if (event.kind == event_kind::cut) {
    insist(message.end != ending::whole, "a whole message stays whole");
    if (message.end == ending::open) message.end = ending::cut;
    return;
  }

  insist(message.end == ending::open, "nothing follows the end");
  if (event.kind == event_kind::malformed) {
    insist(event.fault.refused() && event.fault.status >= 400, "a malformed message has a verdict");
    message.refusal = event.fault.status;
    message.end = ending::malformed;
    return;
  }
  if (event.kind == event_kind::head) note_head(message, event.head, serves());
  if (event.kind == event_kind::end) message.trailers = checked(event.head.fields);
  if (event.kind == event_kind::data) {
    insist(!message.start.empty() && !event.data.empty(), "data follows a head, and is not empty");
    message.body.append(event.data);
    message.unread += event.data.size();
    insist(message.body.size() <= message.length.value_or(UINT64_MAX), "a body is no longer than announced");
    if (reads_at_once) read(message);
  }
  if (!event.last && event.kind != event_kind::end) return;
  insist(!message.start.empty(), "a whole message has a head");
  insist(message.body.size() == message.length.value_or(message.body.size()), "a whole body has its length");
  message.end = ending::whole;
}

std::string driven_machine::send(std::size_t room) {
  machine_->set_room(room);
  std::uint64_t before = 0;
  do {
    before = machine_->written();
    machine_->write_queued();
    settle();
  } while (machine_->written() != before);

  net::detail::send_queue queue;
  machine_->move_output(queue);
  std::string output;
  for (; !queue.empty(); queue.consume(queue.front().size())) output.append(queue.front());
  return output;
}

seen_message& driven_machine::open() {
  seen_message& message = messages.emplace_back();
  message.stream = machine_->open_stream();
  message.stream->user = &message;
  return message;
}

seen_message& driven_machine::ask(std::string_view method, const headers& fields) {
  seen_message& message = open();
  message.stream->send_head(
      {.fields = fields, .method = method, .authority = "a:1", .target = method == "CONNECT" ? "a:1" : "/"});
  return message;
}

void driven_machine::read(seen_message& message) { message.stream->open_window(std::exchange(message.unread, 0)); }

std::string driven_machine::summary() const {
  std::string text;
  for (const seen_message& message : messages) text.append(text.empty() ? "" : " | ").append(message.summary());
  return text;
}

}  // namespace xf::http::testing
