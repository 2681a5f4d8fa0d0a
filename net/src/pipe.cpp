#include <cerrno>

#include "net/internal/native_address.hpp"
#include "net/internal/stream_core.hpp"

namespace xf::net {
namespace {

class pipe_end final : public detail::stream_core {
 public:
  pipe_end(detail::loop_core& owner, const detail::stream_limits& limits) noexcept : stream_core(owner, {}, limits) {}

  void join(pipe_end& other) noexcept {
    other_ = &other;
    other.other_ = this;
  }

  address local() const override {
    if (released()) refuse_local();
    return {};
  }

 private:
  void update_reading() noexcept override {
    if (other_ != nullptr && reading()) other_->flush_soon();
  }

  void write_some() noexcept override {
    if (other_ == nullptr) return writing_failed(detail::error_at("send to", peer(), EPIPE));
    if (!other_->reading()) return;
    const std::string_view piece = output().front().substr(0, other_->limits().read_buffer);
    pipe_end& receiver = *other_;
    try {
      receiver.input_buffer().append(piece);
    } catch (...) {
      return receiver.fail(xf::detail::current_error());
    }
    sent(piece.size());
    receiver.received();
  }

  void finish_writing() noexcept override {
    if (other_ != nullptr) other_->peer_finished();
    writing_finished();
  }

  void release_transport(close_mode how) noexcept override {
    if (pipe_end* other = std::exchange(other_, nullptr)) {
      other->other_ = nullptr;
      if (how == close_mode::graceful) {
        other->peer_finished();
      } else {
        other->fail(detail::error_at("receive from", peer(), ECONNRESET));
      }
    }
    transport_released();
  }

  pipe_end* other_ = nullptr;
};

}  // namespace

std::pair<stream, stream> make_pipe(const stream_options& options) {
  detail::loop_core& owner = detail::loop_core::current("make a pipe");
  const detail::stream_limits limits(options);
  auto* left = new pipe_end(owner, limits);
  stream first = detail::adopt_stream(left);
  auto* right = new pipe_end(owner, limits);
  left->join(*right);
  return {std::move(first), detail::adopt_stream(right)};
}

}  // namespace xf::net
