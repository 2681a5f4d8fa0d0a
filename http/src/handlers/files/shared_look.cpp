#include "http/src/handlers/files/shared_look.hpp"

#include <array>
#include <functional>

#include <xfuture/core/coroutine.hpp>
#include <xfuture/core/loop.hpp>

#include "core/internal/loop_core.hpp"
#include "http/internal/access.hpp"
#include "http/internal/offloaded_work.hpp"
#include "http/src/handlers/files/file_body.hpp"
#include "http/src/handlers/router/filter.hpp"
#include "http/src/message/field_lines.hpp"

namespace xf::http::detail {
namespace {

using xf::detail::byte_buffer;

constexpr std::size_t usual_question_size = 200;

/// What a thread knows of the questions that have one hash.
struct recent_question {
  std::size_t hash = 0;
  clock::time_point turn;    // when it was last asked
  bool was_crowded = false;  // several shared its last look
  bool is_open = false;      // a look is about to begin, and the next two are its own
  byte_buffer text;
  xfuture<response> answer;
};

// All that the answer depends on. Nothing if it may have several ranges, and so cannot be copied.
byte_buffer question_of(const file_handler* asked_of, const request_data& asked, bool varies_by_coding) {
  byte_buffer text;
  text.prepare(usual_question_size);
  const std::array numbers = {reinterpret_cast<std::uintptr_t>(asked_of), std::uintptr_t{asked.raw_mounted}};
  text.append({reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)});
  text.append(asked.method);
  text.append(" ");
  text.append(asked.target);
  text.append("\n");
  for (std::string_view rest = headers_access::wire(asked.fields); !rest.empty();) {
    const std::string_view line = take_line(rest);
    if (is_line_of(line, "range")) return {};
    const bool is_condition = equals_ignoring_case(line.substr(0, 3), "if-");
    if (is_condition || (varies_by_coding && is_line_of(line, "accept-encoding"))) text.append(line);
  }
  return text;
}

xfuture<response> look_soon(const file_handler& handler, request asked, recent_question& place) {
  try {
    const offloaded_work shown;
    co_await yield();
  } catch (...) {  // NOLINT(bugprone-empty-catch): those who wait still want their file
  }
  place.is_open = false;
  place.text.clear();
  place.answer = {};
  xfuture<response> answer = as_future(handler.look(asked));
  co_return co_await std::move(answer);
}

class copied_reply final : public xf::detail::follower<response> {
 public:
  explicit copied_reply(xfuture<response> shared) : source(std::move(shared)) {}

  xfuture<response> source;

 private:
  void source_ended() noexcept override {
    if (!xf::detail::has_value(source)) return xf::detail::forward_ending(source, out_);
    try {
      const response& original = source.get();
      response copy(original.status(), original.headers(), copy_of_unread(original.body()));
      // Error hooks and error pages know a 404 of ours by this mark.
      access::mark_plain_error(copy, access::is_plain_error(original));
      out_.resolve(std::move(copy));
    } catch (...) {
      out_.fail(xf::detail::current_error());
    }
  }
};

}  // namespace

reply file_handler::look_together(request& asked, bool varies_by_coding) const {
  const xf::detail::loop_core* const loop = xf::detail::this_thread.loop;
  if (loop == nullptr) return look(asked);
  byte_buffer text = question_of(this, access::data_of(asked), varies_by_coding);
  if (text.empty()) return look(asked);

  static thread_local std::array<recent_question, 256> recent;
  const std::size_t hash = std::hash<std::string_view>()(text.view());
  recent_question& place = recent[hash % recent.size()];
  if (place.is_open) {
    if (place.text.view() != text.view()) return look(asked);
    place.was_crowded = true;
    auto* const joining = new copied_reply(place.answer);
    return joining->follow(joining->source, xf::detail::cancellation::shield);
  }

  // Waiting costs a little, so only a request that is likely to have company does.
  const bool is_repeated = std::exchange(place.hash, hash) == hash;
  const clock::time_point turn = loop->now();
  const bool is_same_turn = std::exchange(place.turn, turn) == turn;
  const bool was_crowded = std::exchange(place.was_crowded, false);
  if (!is_repeated || !(is_same_turn || was_crowded)) return look(asked);

  // It comes first, since the look needs someone to wait for it, whose caller keeps this handler alive.
  auto leading = std::make_unique<copied_reply>(xfuture<response>());
  place.is_open = true;
  try {
    leading->source = look_soon(*this, std::move(asked), place);
  } catch (...) {
    place.is_open = false;
    throw;
  }
  if (place.is_open) {
    place.text = std::move(text);
    place.answer = leading->source;
  }
  copied_reply* const started = leading.release();
  return started->follow(started->source, xf::detail::cancellation::shield);
}

}  // namespace xf::http::detail
