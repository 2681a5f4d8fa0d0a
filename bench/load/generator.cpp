#include "bench/load/generator.hpp"

#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace load {
namespace {

constexpr std::uint64_t send_tag = std::uint64_t{1} << 32;

void check(int status, const char* operation) {
  if (status < 0) throw std::system_error(-status, std::generic_category(), operation);
}

}  // namespace

generator::generator(std::deque<connection>& connections, workload work)
    : connections_(connections), work_(std::move(work)) {
  for (unsigned i = 0; i < work_.depth; ++i) batch_ += work_.request;

  check(io_uring_queue_init(4096, &ring_, IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN), "set up io_uring");
  io_uring_buf_reg registration{.ring_addr = reinterpret_cast<std::uintptr_t>(buffers_->ring.data()),
                                .ring_entries = buffer_count};
  check(io_uring_register_buf_ring(&ring_, &registration, 0), "register buffers");
  for (unsigned buffer = 0; buffer < buffer_count; ++buffer) provide(buffer);

  for (unsigned index = 0; index < connections_.size(); ++index) {
    arm_receive(index);
    send_batch(index);
  }
}

generator::~generator() { io_uring_queue_exit(&ring_); }

std::uint64_t generator::run_for(std::chrono::duration<double> span) {
  answered_ = 0;
  const auto end = std::chrono::steady_clock::now() + span;
  while (std::chrono::steady_clock::now() < end) {
    __kernel_timespec patience{.tv_sec = 3, .tv_nsec = 0};
    io_uring_cqe* event = nullptr;
    const int status = io_uring_submit_and_wait_timeout(&ring_, &event, 1, &patience, nullptr);
    if (status != -EINTR) check(status, "wait for answers");

    unsigned head = 0;
    unsigned seen = 0;
    io_uring_for_each_cqe(&ring_, head, event) {
      handle(*event);
      ++seen;
    }
    io_uring_cq_advance(&ring_, seen);
  }
  return answered_;
}

io_uring_sqe* generator::next_entry() {
  if (io_uring_sq_space_left(&ring_) == 0) check(io_uring_submit(&ring_), "submit");
  return io_uring_get_sqe(&ring_);
}

void generator::provide(unsigned buffer) {
  auto* const ring = reinterpret_cast<io_uring_buf_ring*>(buffers_->ring.data());
  io_uring_buf_ring_add(ring, buffers_->storage[buffer].data(), buffer_size, static_cast<std::uint16_t>(buffer),
                        buffer_count - 1, 0);
  io_uring_buf_ring_advance(ring, 1);
}

void generator::arm_receive(unsigned index) {
  io_uring_sqe* const entry = next_entry();
  io_uring_prep_recv_multishot(entry, connections_[index].descriptor(), nullptr, 0, 0);
  entry->flags |= IOSQE_BUFFER_SELECT;
  entry->buf_group = 0;
  entry->user_data = index;
}

void generator::send_batch(unsigned index) {
  connection& peer = connections_[index];
  const std::string_view wire = peer.seal(batch_);
  io_uring_sqe* const entry = next_entry();
  io_uring_prep_send(entry, peer.descriptor(), wire.data(), wire.size(), MSG_NOSIGNAL | MSG_WAITALL);
  entry->flags |= IOSQE_CQE_SKIP_SUCCESS;
  entry->user_data = send_tag | index;
}

void generator::handle(const io_uring_cqe& event) {
  if ((event.user_data & send_tag) != 0) throw std::runtime_error("a send failed");
  const auto index = static_cast<unsigned>(event.user_data);
  if ((event.flags & IORING_CQE_F_MORE) == 0) arm_receive(index);
  if (event.res == -ENOBUFS) return;
  check(event.res, "receive");
  if (event.res == 0) throw std::runtime_error("the server closed a connection");

  connection& peer = connections_[index];
  const unsigned buffer = event.flags >> IORING_CQE_BUFFER_SHIFT;
  peer.unseal({buffers_->storage[buffer].data(), static_cast<std::size_t>(event.res)});
  provide(buffer);
  if (peer.received().size() < work_.answer_size * work_.depth) return;

  check_batch(peer.received());
  peer.received().clear();
  answered_ += work_.depth;
  send_batch(index);
}

void generator::check_batch(std::string_view answers) const {
  if (answers.size() != work_.answer_size * work_.depth) throw std::runtime_error("an answer differs in length");
  for (; !answers.empty(); answers.remove_prefix(work_.answer_size)) {
    const std::string_view answer = answers.substr(0, work_.answer_size);
    if (!answer.starts_with(work_.beginning) || !answer.ends_with(work_.ending)) {
      throw std::runtime_error("an answer differs from the first: " + std::string(answer.substr(0, answer.find('\r'))));
    }
  }
}

}  // namespace load
