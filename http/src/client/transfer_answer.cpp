#include <limits>

#include "http/internal/access.hpp"
#include "http/src/client/transfer.hpp"
#include "http/src/client/tunnel.hpp"

namespace xf::http::detail {
namespace {

constexpr unsigned most_interim_heads = 128;

bool is_redirect(int status) noexcept { return (status >= 301 && status <= 303) || status == 307 || status == 308; }

std::string status_line_of(const incoming_head& head) {
  return std::string(to_string(head.version)) + ' ' + std::to_string(head.status) + ' ' + head.reason.text();
}

}  // namespace

bool transfer::take_head() {
  std::optional<incoming_head> head;
  try {
    head = wire_->read_head(static_cast<bool>(settings_.on_head));
  } catch (const exception&) {
    if (!may_repeat()) throw;
    stage_ = stage::leaving;
    return true;
  }
  if (!head) return false;
  if (settings_.on_head) settings_.on_head(status_line_of(*head), head->fields);
  if (head->status < 200 && !head->starts_tunnel) {
    take_interim(*head);
    return true;
  }
  coarse_timer::disarm();
  if (options().cookies) message_.keep_cookies(*options().cookies, head->fields);
  if (!follows(*head)) begin_body(*head);
  return true;
}

bool transfer::may_repeat() noexcept {
  const request_fate fate = wire_->fate();
  if (fate == request_fate::not_processed) was_sent_ = was_sent_before_;
  needs_new_connection = fate == request_fate::met_dead_connection;
  const bool harmless = fate == request_fate::not_processed || (needs_new_connection && is_idempotent(message_.method));
  return harmless && !message_.content_is_spent && !std::exchange(repeated_, true);
}

void transfer::take_interim(const incoming_head& head) {
  if (++interim_heads_ > most_interim_heads) {
    throw exception(error_kind::protocol, "",
                    "more than " + std::to_string(most_interim_heads) + " interim answers came");
  }
  if (head.status != 100 || sending_ != sending::awaits_continue) return;
  sending_ = sending::under_way;
  coarse_timer::disarm();
}

bool transfer::follows(const incoming_head& head) {
  if (!is_redirect(head.status) || settings_.max_redirects == 0) return false;
  const std::optional<std::string_view> location = head.fields.get("location");
  if (!location) return false;
  phase_ = request_phase::redirecting;
  if (redirects_++ == settings_.max_redirects) {
    throw exception(error_kind::range, "",
                    "there were more than " + std::to_string(settings_.max_redirects) + " redirects");
  }
  redirection_ = {head.status, *location};
  repeated_ = false;
  stage_ = stage::leaving;
  return true;
}

void transfer::begin_body(incoming_head& head) {
  if (head.status == 101 && !headers_access::has_any(message_.fields, known::upgrade)) {
    throw exception(error_kind::protocol, "", "the server switched protocols unasked");
  }
  phase_ = request_phase::receiving;
  if (sending_ == sending::awaits_continue) sending_ = head.status < 300 ? sending::under_way : sending::over;
  if (options().decompress) download_.decode(head);
  download_.limit = settings_.buffered ? settings_.max_buffered_body : std::numeric_limits<std::uint64_t>::max();
  if (download_.decodes()) download_.limit = std::min(download_.limit, options().max_decoded_body);
  download_.check_size(head.size.value_or(0));

  answer_.emplace(head.status, std::move(head.fields), head.starts_tunnel ? tunnel_body(wire_->take_tunnel()) : body());
  access::set_source(*answer_, message_.where.text(), head.version);
  if (head.starts_tunnel) return succeed();
  stage_ = stage::reading_body;
  if (settings_.buffered) return;

  // A body that has come with its head needs no stream. A fault in it shows again when it is read.
  incoming_piece first;
  try {
    if (head.size) first = download_.next(*wire_).value_or(incoming_piece());
  } catch (const exception&) {
    first = {};
  }
  if (first.last) trailers_ = wire_->take_trailers();
  if (!first.last || !trailers_.empty()) return stream_body(head, std::move(first));
  answer_->body() = std::move(first.data);
  succeed();
}

void transfer::stream_body(const incoming_head& head, incoming_piece first) {
  streamed_ = new incoming_body(loop_, *this, head.size, {std::numeric_limits<std::uint64_t>::max(), {}});
  response answer = *std::exchange(answer_, std::nullopt);
  answer.body() = access::adopt(streamed_);
  access::set_buffer_limit(answer.body(), settings_.max_buffered_body);
  streamed_->append(std::move(first.data));
  if (first.last) succeed();
  std::exchange(operation_, nullptr)->resolve(std::move(answer));
}

bool transfer::take_body() {
  if (streamed_ != nullptr && !streamed_->wanted()) return false;
  std::optional<incoming_piece> next = download_.next(*wire_);
  if (!next) {
    if (!coarse_timer::armed()) allow_silence(settings_.body_timeout);
    return false;
  }
  coarse_timer::disarm();
  if (streamed_ == nullptr) {
    keep(std::move(next->data));
    if (!next->last) return true;
    answer_->body() = joined_pieces_.empty() ? std::move(only_piece_) : joined_pieces_.take();
    succeed();
    return true;
  }
  streamed_->append(std::move(next->data));
  if (next->last) {
    trailers_ = wire_->take_trailers();
    succeed();
  } else {
    streamed_->hand_over();
  }
  return true;
}

// It reserves nothing by the announced size, which costs a peer nothing to claim.
void transfer::keep(bytes data) {
  if (data.empty()) return;
  if (only_piece_.empty() && joined_pieces_.empty()) {
    only_piece_ = std::move(data);
    return;
  }
  joined_pieces_.append(only_piece_.view());
  joined_pieces_.append(data.view());
  only_piece_ = {};
}

void transfer::succeed() noexcept {
  ending_ = future_state::resolved;
  stage_ = stage::leaving;
}

void transfer::on_body_dropped() noexcept {
  streamed_ = nullptr;
  if (ending_ == future_state::pending) {
    ending_ = future_state::cancelled;
    stage_ = stage::leaving;
  }
  advance();
}

}  // namespace xf::http::detail
