#include "http/src/client/wrappers.hpp"
#include "http/src/message/semantics.hpp"

namespace xf::http::detail {
namespace {

constexpr std::size_t most_replayed_upload = std::size_t{256} * 1024;
constexpr unsigned most_refusals_in_a_row = 10;

}  // namespace

// Only HTTP/2 can say that it has not processed a request of which it has been sent a part.
void replay::send() {
  refusals_in_a_row_ = 0;
  met_dead_connection_ = false;
  body& content = call_.message.content;
  if (!content.in_memory() && mode_for(call_.message.where, nullptr, call_.options()) != http2_mode::off) {
    content = call_.upload.emplace(std::move(content), most_replayed_upload).copy();
  }
  step::send();
}

bool replay::may_send_again(request_fate fate) noexcept {
  const outgoing& message = call_.message;
  if (fate == request_fate::met_dead_connection) {
    return is_idempotent(message.method) && !message.content_is_spent && !std::exchange(met_dead_connection_, true);
  }
  if (fate == request_fate::unknown) return false;
  refusals_in_a_row_ = fate == request_fate::refused ? refusals_in_a_row_ + 1 : 0;
  const bool has_body = !message.content_is_spent || (call_.upload && call_.upload->is_whole());
  return has_body && refusals_in_a_row_ < most_refusals_in_a_row;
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

void replay::on_producer_ended() noexcept {
  resume([] {});
}

}  // namespace xf::http::detail
