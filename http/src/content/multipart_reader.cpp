#include <xfuture/core/coroutine.hpp>
#include <xfuture/http/error.hpp>
#include <xfuture/http/forms.hpp>

#include "http/src/content/field_parameters.hpp"
#include "http/src/content/form_part.hpp"
#include "http/src/content/gathered_parts.hpp"
#include "http/src/content/multipart_parser.hpp"
#include "http/src/content/read_lock.hpp"

namespace xf::http {
namespace detail {

/// What a reader and its parts share. Only whoever holds the lock touches it, apart from `gathered`.
struct multipart_stream {
  multipart_stream(body content, std::string_view boundary, std::size_t max_parts, account_handle account)
      : buffer_limit(access::buffer_limit_of(content)),
        input(std::move(content)),
        lock(input),
        parser(boundary, max_parts),
        charge(std::move(account)) {}

  /// The next event in what has come. Sets `data` for that event, and throws for a refusal.
  multipart_event step(bytes& data) {
    const multipart_step made = parser.step(unread.view());
    if (made.event == multipart_event::refused) throw error(made.status, made.data);
    // A small piece is copied, so that a kept field does not hold on to all that came with it.
    const bool is_shared = made.data.size() > multipart_parser::longest_head;
    data = is_shared ? unread.slice(made.consumed - made.data.size(), made.data.size()) : bytes(made.data);
    unread.remove_prefix(made.consumed);
    return made.event;
  }

  /// Resolves with false at the end of a whole form.
  xfuture<bool> refill() {
    charge.require(parser.memory());
    piece next = co_await input.read();
    if (!next && !parser.finished()) throw error(400, "the form ended before its last boundary");
    if (next) unread = std::move(*next);
    charge.set(parser.memory() + unread.size());
    co_return next.has_value();
  }

  const std::size_t buffer_limit;
  body input;
  const read_lock lock;
  multipart_parser parser;
  memory_charge charge;
  gathered_parts gathered;
  bytes unread;
  std::uint64_t calls_of_next = 0;
};

namespace {

class part_source final : public counted_source {
 public:
  explicit part_source(std::shared_ptr<multipart_stream> stream) noexcept
      : stream_(std::move(stream)), born_in_call_(stream_->calls_of_next) {}

 private:
  xfuture<piece> read() override {
    return stream_->lock.run(
        [this, self = counted<body_source>(this)](permit held) { return pull(self, std::move(held)); });
  }

  xfuture<piece> pull(counted<body_source> /*self*/, permit /*held*/) {
    if (!ended_ && born_in_call_ != stream_->calls_of_next) {
      throw exception(error_kind::state, "read a part of a form", "the reader has gone on to the next");
    }
    while (!ended_) {
      bytes data;
      const multipart_event event = stream_->step(data);
      if (event == multipart_event::data) co_return data;
      ended_ = event == multipart_event::part_end;
      if (!ended_) co_await stream_->refill();
    }
    co_return std::nullopt;
  }

  std::optional<std::uint64_t> size() const noexcept override { return std::nullopt; }
  std::optional<loop_handle> home() const noexcept override { return stream_->lock.home(); }
  account_handle account() const noexcept override { return stream_->charge.account(); }
  bytes give_gathered(bytes whole, memory_charge charge) override {
    return stream_->gathered.add(std::move(whole), std::move(charge));
  }
  void note_use(body_use use) noexcept override {
    if (body_source* source = access::source_of(stream_->input)) source->note_use(use);
  }

  const std::shared_ptr<multipart_stream> stream_;
  const std::uint64_t born_in_call_;
  bool ended_ = false;
};

xfuture<std::optional<form_part>> next_part(std::shared_ptr<multipart_stream> stream, permit /*held*/) {
  ++stream->calls_of_next;
  stream->gathered.release_dropped();
  for (bytes skipped;;) {
    const multipart_event event = stream->step(skipped);
    if (event == multipart_event::head) break;
    if (event != multipart_event::need_more) continue;
    const bool has_more = co_await stream->refill();
    if (!has_more) co_return std::nullopt;
  }
  form_part part = part_with_head(stream->parser.take_head());
  part.body = access::adopt(new part_source(stream));
  access::set_client_limit(part.body, stream->buffer_limit);
  co_return part;
}

std::string boundary_of(const request& incoming) {
  if (!is_multipart(incoming)) throw error(415, "the body is not multipart/form-data");
  const std::optional<field_parameters> parameters = field_parameters::parse(*incoming.header("content-type"));
  const std::optional<std::string> boundary = parameters ? parameters->find("boundary") : std::nullopt;
  if (!boundary || !multipart_parser::is_boundary(*boundary)) {
    throw error(400, "the Content-Type does not have one boundary of 1 to 200 characters");
  }
  return *boundary;
}

}  // namespace
}  // namespace detail

bool is_multipart(const request& incoming) {
  return detail::is_of_kind(incoming.header("content-type").value_or(""), "multipart/form-data");
}

multipart_reader::multipart_reader(request& incoming) {
  const std::string boundary = detail::boundary_of(incoming);
  decode_body(incoming);
  stream_ = std::make_shared<detail::multipart_stream>(std::move(incoming.body()), boundary,
                                                       detail::access::data_of(incoming).max_form_parts,
                                                       detail::access::account_of(incoming));
}

xfuture<std::optional<form_part>> multipart_reader::next() {
  if (stream_ == nullptr) throw exception(error_kind::state, "multipart_reader", "it was moved from");
  return stream_->lock.run([stream = stream_](permit held) { return detail::next_part(stream, std::move(held)); });
}

}  // namespace xf::http
