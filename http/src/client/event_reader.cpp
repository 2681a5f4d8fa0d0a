#include <xfuture/http/event_reader.hpp>

#include <atomic>

#include <xfuture/core/coroutine.hpp>

#include "http/internal/access.hpp"
#include "http/src/message/ascii.hpp"

namespace xf::http {
namespace detail {

struct event_stream {
  using event = event_reader::event;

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
      line += part;
      const bool is_whole = part.size() != text.size();
      after_cr = is_whole && text[part.size()] == '\r';
      unread.remove_prefix(part.size() + 1);
      if (!is_whole) break;
      if (std::exchange(at_start, false) && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
      if (!line.empty()) {
        take_field(std::exchange(line, {}));
      } else if (std::optional<event> whole = dispatch()) {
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
  std::size_t limit = 0;
  bytes unread;
  std::string line;
  event building;
  bool at_start = true;
  bool after_cr = false;
  std::atomic<bool> busy{false};
};

}  // namespace detail

namespace {

xfuture<std::optional<event_reader::event>> read_event(std::shared_ptr<detail::event_stream> stream) {
  if (stream->busy.exchange(true)) detail::overlapping_read().raise();
  const auto free_again = [](detail::event_stream* read) { read->busy.store(false); };
  const std::unique_ptr<detail::event_stream, decltype(free_again)> turn(stream.get(), free_again);
  for (;;) {
    if (std::optional<event_reader::event> found = stream->parse()) co_return found;
    detail::piece more = co_await stream->source.read();
    if (!more) co_return std::nullopt;
    stream->unread = std::move(*more);
  }
}

}  // namespace

event_reader::event_reader(response stream, const event_reader_options& options)
    : stream_(std::make_shared<detail::event_stream>()) {
  std::string_view type = stream.header("content-type").value_or("");
  if (stream.status() != 200) {
    throw exception(error_kind::protocol, "read events", "the status is " + std::to_string(stream.status()));
  }
  if (!detail::equals_ignoring_case(detail::trim(detail::take_until(type, ';')), "text/event-stream")) {
    throw exception(error_kind::protocol, "read events", "the Content-Type is not text/event-stream");
  }
  stream_->source = std::move(stream).body();
  stream_->limit = options.max_event;
}

xfuture<std::optional<event_reader::event>> event_reader::next() {
  if (stream_ == nullptr) return failed<std::optional<event>>({error_kind::state, "event_reader", "it was moved from"});
  return detail::start_near(detail::access::source_of(stream_->source),
                            [stream = stream_] { return read_event(stream); });
}

}  // namespace xf::http
