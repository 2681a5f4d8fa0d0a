#include "http/internal/access.hpp"
#include "http/src/client/wrappers.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {
namespace {

constexpr unsigned most_refusals_in_a_row = 10;

}  // namespace

// Only HTTP/2 can say that it has not processed a request of which it has been sent a part. A body that is relayed is
// also kept against a dead connection, since it is streamed only because its end had yet to come.
void replay::send() {
  refusals_in_a_row_ = 0;
  met_dead_connection_ = false;
  outgoing& message = call_.message;
  const body_source* const source = access::source_of(message.content);
  if (source != nullptr && (call_.client->mode_for(message.where, nullptr) != http2_mode::off ||
                            (is_idempotent(message.method) && source->home()))) {
    message.content =
        call_.upload.emplace(std::move(message.content), most_replayed_upload, call_.make_account()).copy();
  }
  step::send();
}

bool replay::may_send_again(request_fate fate) noexcept {
  const bool has_body = !call_.message.content_is_spent || (call_.upload && call_.upload->is_whole());
  if (!has_body || fate == request_fate::unknown) return false;
  if (fate == request_fate::met_dead_connection) {
    return is_idempotent(call_.message.method) && !std::exchange(met_dead_connection_, true);
  }
  refusals_in_a_row_ = fate == request_fate::refused ? refusals_in_a_row_ + 1 : 0;
  return refusals_in_a_row_ < most_refusals_in_a_row;
}

void replay::on_failure(const early_ending& ending) {
  if (!may_send_again(ending.fate)) return step::on_failure(ending);
  if (call_.upload) call_.message.content = call_.upload->copy();
  step::send();
}

// An exchange stops only its copy of a recorded body.
bool replay::let_go() noexcept {
  if (!step::let_go()) return false;
  if (call_.upload) producer_ = call_.upload->stop();
  call_.upload.reset();
  return !watch_.wait_for(producer_, call_.loop);
}

}  // namespace xf::http::detail
