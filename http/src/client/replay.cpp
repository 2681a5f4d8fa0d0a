#include <xfuture/core/continuation.hpp>

#include "http/src/client/call.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_replayed_upload = std::size_t{256} * 1024;
constexpr unsigned most_refusals_in_a_row = 10;

struct replays {
  /// Counts the attempt that has failed, and says whether another may follow.
  bool allow_another(const call& failed) noexcept {
    const bool has_body = !failed.message.content_is_spent || (failed.upload && failed.upload->is_whole());
    switch (failed.fate) {
      case request_fate::unknown: break;
      case request_fate::met_dead_connection:
        return is_idempotent(failed.message.method) && !failed.message.content_is_spent &&
               !std::exchange(met_dead_connection, true);
      case request_fate::refused: return has_body && ++refusals_in_a_row < most_refusals_in_a_row;
      case request_fate::past_goaway: refusals_in_a_row = 0; return has_body;
    }
    return false;
  }

  unsigned refusals_in_a_row = 0;
  bool met_dead_connection = false;
};

xfuture<response> send_counting(const call_handle& request, replays so_far) {
  if (request->upload) request->message.content = request->upload->copy();
  request->message.content_is_spent = false;
  return send_once(request).on_error([request, so_far](const xf::error& failure) mutable {
    return so_far.allow_another(*request) ? send_counting(request, so_far) : failed<response>(failure);
  });
}

}  // namespace

xfuture<response> send_with_replay(const call_handle& request) {
  // Only HTTP/2 can say that it has not processed a request of which it has been sent a part.
  outgoing& message = request->message;
  if (message.content.in_memory() || mode_for(message.where, nullptr, request->options()) == http2_mode::off) {
    return send_counting(request, {});
  }
  request->upload.emplace(std::move(message.content), most_replayed_upload);
  return send_counting(request, {}).finally([request] {
    return request->upload ? request->upload->stop() : resolved();
  });
}

}  // namespace xf::http::detail
