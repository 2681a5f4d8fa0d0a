#include <xfuture/http/event_reader.hpp>

#include <xfuture/core/coroutine.hpp>

#include "http/src/content/field_parameters.hpp"
#include "http/src/content/read_lock.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http {
namespace detail {

struct event_stream {
  using event = event_reader::event;

  event_stream(body events, std::size_t most)
      : source(std::move(events)),
        limit(most),
        charge(source.in_memory() ? account_handle() : access::source_of(source)->account()) {}

  std::size_t held() const noexcept {
    return line.size() + building.data.size() + building.name.size() + building.id.size();
  }

  /// Takes from `unread` until an event is whole.
  std::optional<event> parse() {
    while (!unread.empty()) {
      if (std::exchange(after_cr, false) && unread.view().front() == '\n') {
        unread.remove_prefix(1);
        continue;
      }
      const std::string_view text = unread.view();
      const std::string_view part = text.substr(0, text.find_first_of("\r\n"));
      if (line.size() + part.size() + building.data.size() > limit) {
        throw exception(error_kind::range, "read an event", "it is larger than " + std::to_string(limit) + " bytes");
      }
      charge.require(held() + part.size());
      line += part;
      const bool is_whole = part.size() != text.size();
      after_cr = is_whole && text[part.size()] == '\r';
      unread.remove_prefix(part.size() + 1);
      if (!is_whole) break;
      if (std::exchange(at_start, false) && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (!line.empty()) {
        take_field(std::exchange(line, {}));
      } else if (std::optional<event> whole = dispatch()) {
        charge.set(held());
        return whole;
      }
    }
    return std::nullopt;
  }

  void take_field(std::string_view value) {
    const std::string_view name = take_until(value, ':');
    if (value.starts_with(' ')) value.remove_prefix(1);
    if (name == "data") building.data.append(value).append("\n");
    if (name == "event") building.name = value;
    if (name == "id" && value.find('\0') == std::string_view::npos) building.id = value;
    if (const auto time = parse_decimal(value); time && name == "retry") building.retry.emplace(*time);
  }

  std::optional<event> dispatch() {
    std::string name = std::exchange(building.name, {});
    if (building.data.empty()) return std::nullopt;
    building.data.pop_back();
    return event{name.empty() ? "message" : std::move(name), std::exchange(building.data, {}), building.id,
                 building.retry};
  }

  body source;
  const read_lock lock{source};
  const std::size_t limit;
  memory_charge charge;
  bytes unread;
  std::string line;
  event building;
  bool at_start = true;
  bool after_cr = false;
};

}  // namespace detail

namespace {

xfuture<std::optional<event_reader::event>> read_event(std::shared_ptr<detail::event_stream> stream, permit /*held*/) {
  for (;;) {
    if (std::optional<event_reader::event> found = stream->parse()) co_return found;
    detail::piece more = co_await stream->source.read();
    if (!more) co_return std::nullopt;
    stream->unread = std::move(*more);
  }
}

}  // namespace

event_reader::event_reader(response stream, const event_reader_options& options) {
  if (stream.status() != 200) {
    throw exception(error_kind::protocol, "read events", "the status is " + std::to_string(stream.status()));
  }
  if (!detail::is_of_kind(stream.header("content-type").value_or(""), "text/event-stream")) {
    throw exception(error_kind::protocol, "read events", "the Content-Type is not text/event-stream");
  }
  stream_ = std::make_shared<detail::event_stream>(std::move(stream).body(), options.max_event);
}

xfuture<std::optional<event_reader::event>> event_reader::next() {
  if (stream_ == nullptr) return failed<std::optional<event>>({error_kind::state, "event_reader", "it was moved from"});
  return stream_->lock.run([stream = stream_](permit held) { return read_event(stream, std::move(held)); });
}

}  // namespace xf::http
