// The parsers that take their input in pieces.
#include <xfuture/http/event_reader.hpp>

#include "http/src/content/multipart_parser.hpp"
#include "http/src/h1/body_decoder.hpp"
#include "http/src/h1/head_parser.hpp"
#include "tests/fuzz/fuzz.hpp"
#include "websocket/src/frame/reader.hpp"

namespace xf::fuzz {
namespace {

namespace h1 = http::h1;

// Low, so that short inputs reach them.
constexpr std::size_t head_limit = 600;
constexpr std::size_t message_limit = 2000;

template <class... Numbers>
std::string listed(Numbers... numbers) {
  return ((std::to_string(numbers) + ' ') + ...);
}

// Setting a field checks it again, so a parser cannot pass what the API would refuse.
std::string described(const http::headers& fields) {
  http::headers again;
  std::string text;
  for (const auto [name, value] : fields) {
    again.add(name, value);
    text.append(name).append(1, '\0').append(value).append(1, '\0');
  }
  return text;
}

template <class Head>
std::string described(const Head& head) {
  http::headers fields;
  http::detail::headers_access::append(fields, head.fields);
  expect(!head.body.has_body() || head.body.kind != h1::framing_kind::length || fields.contains("content-length"));
  expect(head.body.kind != h1::framing_kind::chunked || fields.contains("transfer-encoding"));
  expect(head.size <= head_limit);
  return listed(head.size, static_cast<int>(head.body.kind), head.body.length, head.keep_alive) + described(fields);
}

// `parse` gets more and more of the input, until it gives a verdict.
template <class Head, class Parse>
std::string read_head(std::string_view input, std::size_t piece, Parse parse) {
  for (std::size_t end = piece;; end += piece) {
    const exact_copy arrived(input.substr(0, end));
    Head head;
    const h1::verdict verdict = parse(arrived.view(), head);
    if (verdict.complete()) return described(head);
    if (verdict.refused()) return "refused";
    expect(arrived.view().size() <= head_limit);
    if (end >= input.size()) return "incomplete";
  }
}

// `take` gets each piece, after what it has left of those before, and tells whether it wants more.
template <class Take>
void feed(std::string_view input, std::size_t piece, Take take) {
  std::string left;
  for (std::size_t at = 0; at < input.size(); at += piece) {
    const exact_copy arrived(left.append(input.substr(at, piece)));
    std::string_view rest = arrived.view();
    if (!take(rest)) return;
    left = rest;
  }
}

std::string read_frames(std::string_view input, std::size_t piece, websocket::detail::frame_reader reader) {
  using kind = websocket::detail::frame_event::kind;
  std::string seen;
  feed(input, piece, [&](std::string_view& rest) {
    for (;;) {
      const websocket::detail::frame_event event = reader.read(rest);
      if (event.what == kind::violation) seen += "violation";
      if (event.what == kind::violation) return false;
      expect(event.consumed <= rest.size());
      rest.remove_prefix(event.consumed);
      if (event.what == kind::none) return true;
      seen.append(listed(static_cast<int>(event.what), event.code)).append(event.payload.view());
      if (event.what == kind::close) return false;
      if (event.what != kind::message) continue;
      const websocket::message& whole = *event.message;
      expect(whole.view().size() <= message_limit);
      seen += whole.view();
    }
  });
  return seen;
}

}  // namespace

void request_head(std::string_view input) {
  expect_same_however_cut(input, [&](std::size_t piece) {
    h1::head_parser parser;
    return read_head<h1::request_head>(input, piece, [&](std::string_view arrived, h1::request_head& head) {
      return parser.parse(arrived, {.head_size = head_limit, .target_size = head_limit / 3}, head);
    });
  });
}

void response_head(std::string_view input) {
  for (const std::string_view method : {"GET", "HEAD", "CONNECT"}) {
    expect_same_however_cut(input, [&](std::size_t piece) {
      h1::head_parser parser;
      return read_head<h1::response_head>(input, piece, [&](std::string_view arrived, h1::response_head& head) {
        return parser.parse(arrived, method, head_limit, head);
      });
    });
  }
}

void chunks(std::string_view input) {
  expect_same_however_cut(input, [&](std::size_t piece) {
    h1::body_decoder decoder(h1::framing::chunked(), head_limit);
    std::string seen;
    std::size_t consumed = 0;
    feed(input, piece, [&](std::string_view& rest) {
      h1::body_step step;
      do {
        step = decoder.step(rest);
        seen += step.data;
        consumed += step.consumed;
        rest.remove_prefix(step.consumed);
      } while (step.event == h1::body_event::data);
      if (step.event == h1::body_event::end) seen += listed(consumed) + described(decoder.take_trailers());
      if (step.event == h1::body_event::refused) seen += "refused";
      return step.event == h1::body_event::need_more;
    });
    return seen;
  });
}

// The boundary is whatever follows the first two hyphens, so that every test's body is a seed.
void multipart(std::string_view input) {
  using http::detail::multipart_event;
  using http::detail::multipart_parser;
  std::string_view boundary = input.substr(std::min(input.size(), input.find("--") + 2));
  boundary = boundary.substr(0, boundary.find_first_of("\r\n"));
  if (!multipart_parser::is_boundary(boundary)) return;
  expect_same_however_cut(input, [&](std::size_t piece) {
    multipart_parser parser(boundary, 8);
    std::string seen;
    feed(input, piece, [&](std::string_view& rest) {
      for (;;) {
        const http::detail::multipart_step step = parser.step(rest);
        if (step.event == multipart_event::refused) seen += "refused";
        if (step.event == multipart_event::refused) return false;
        if (step.event == multipart_event::head) seen += described(parser.take_head());
        if (step.event == multipart_event::part_end) seen += "end";
        seen += step.data;
        rest.remove_prefix(step.consumed);
        if (step.event == multipart_event::need_more) return true;
      }
    });
    return seen + listed(parser.finished());
  });
}

void events(std::string_view input) {
  expect_same_however_cut(input, [&](std::size_t piece) {
    http::response stream(200);
    stream.headers().set("Content-Type", "text/event-stream");
    stream.body() = http::body::from_reader([rest = input, piece]() mutable {
      const std::string_view next = rest.substr(0, piece);
      rest.remove_prefix(next.size());
      return resolved(next.empty() ? std::nullopt : std::optional(bytes(next)));
    });
    http::event_reader reader(std::move(stream), {.max_event = head_limit});
    for (std::string seen;;) {
      const auto next = reader.next();
      if (!next.result()) return seen + "too large";
      const auto& event = next.get();
      if (!event) return seen;
      expect(event->data.size() <= head_limit && event->name.find_first_of("\r\n") == std::string::npos);
      seen += event->name + '\n' + event->id + '\n' + event->data + listed(event->retry ? event->retry->count() : -1);
    }
  });
}

void frames(std::string_view input) {
  using websocket::detail::role;
  for (const role own : {role::server, role::client}) {
    for (const bool deflate : {false, true}) {
      expect_same_however_cut(input, [&](std::size_t piece) {
        return read_frames(input, piece, {own, message_limit, {.agreed = deflate, .receiver_keeps_context = deflate}});
      });
    }
  }
}

}  // namespace xf::fuzz
