#include "net/src/driver/socket_stream.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <new>

#include "net/internal/native_address.hpp"
#include "net/internal/platform.hpp"

namespace xf::net::detail {
namespace {

constexpr std::size_t largest_read = (std::size_t{64} * 1024) - sizeof(xf::detail::byte_block);
constexpr std::size_t least_bulk_read = largest_read / 2;
constexpr int most_reads_while_lingering = 64;
constexpr clock::duration longest_linger_pause = std::chrono::milliseconds(250);

}  // namespace

stream open_stream(loop_core& owner, connected_socket connection, const stream_limits& limits) {
#ifdef XFUTURE_HAS_URING
  if (owner.driver() == driver::uring) return open_uring_stream(owner, std::move(connection), limits);
#endif
  return open_reactor_stream(owner, std::move(connection), limits);
}

descriptor open_socket(std::string_view action, const address& where) {
  if (where.family() == address_family::none) throw exception(error_kind::argument, action, "the address is empty");
  descriptor made = platform::open_socket(native_address(where).family(), SOCK_STREAM);
  if (!made) error_at(action, where, errno).raise();
  send_without_delay(made.get());
  return made;
}

void send_without_delay(int socket) noexcept {
  const int on = 1;
  ::setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
}

int take_socket_error(int socket) noexcept {
  int number = 0;
  socklen_t size = sizeof(number);
  return ::getsockopt(socket, SOL_SOCKET, SO_ERROR, &number, &size) == 0 ? number : errno;
}

address socket_stream::local() const {
  if (!socket_) refuse_local();
  return native_address::local_end_of(socket());
}

std::uint32_t socket_stream::bytes_in_flight() const noexcept { return platform::unacknowledged_bytes(socket()); }

// Usually through the stack, so that the stream's buffer is only as large as what came. Bulk goes into a block, which
// becomes the stream's buffer without a copy if it is at least half full.
void socket_stream::read_now(std::string_view earlier) noexcept {
  const std::size_t most = reads_little() ? little_read : largest_read;
  std::array<char, largest_read> on_stack;
  xf::detail::byte_buffer block;
  char* start = on_stack.data();
  try {
    if (comes_in_bulk_ && !reads_little() && input_buffer().empty()) start = block.prepare(most);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the stack serves instead
  }
  std::size_t size = earlier.copy(start, most);
  const ssize_t count = ::recv(socket(), start + size, most - size, MSG_DONTWAIT);
  const int number = count < 0 ? errno : 0;
  size += static_cast<std::size_t>(std::max<ssize_t>(count, 0));

  if (size >= least_bulk_read) comes_in_bulk_ = true;
  if (size >= least_bulk_read && start != on_stack.data()) {
    block.commit(size);
    input_buffer() = std::move(block);
    received();
  } else if (size != 0) {
    receive({start, size});
  }
  if (count <= 0 && !releasing()) reading_stopped(-number);
}

void socket_stream::reading_stopped(int result) noexcept {
  if (result == 0) {
    peer_finished();
  } else if (result != -EAGAIN && result != -EINTR) {
    fail(error_at("receive from", peer(), -result));
  }
}

void socket_stream::wrote(std::ptrdiff_t result) noexcept {
  if (result >= 0) {
    sent(static_cast<std::size_t>(result));
  } else {
    writing_failed(error_at("send to", peer(), static_cast<int>(-result)));
  }
}

bool socket_stream::send_file_now(const file_range& range) noexcept {
  const ssize_t result = platform::send_file(socket(), range);
  if (result == -EAGAIN || result == -EINTR) return true;
  const bool filled_the_socket = result > 0 && static_cast<std::size_t>(result) < range.size;
  if (result == 0) {
    fail(error_at("send to", peer(), error_kind::io, "a file became shorter while it was being sent"));
  } else {
    wrote(result);
  }
  return filled_the_socket;
}

void socket_stream::check_broken() noexcept {
  if (const int number = take_socket_error(socket()); number != 0) wrote(-number);
}

void socket_stream::finish_writing() noexcept {
  if (::shutdown(socket(), SHUT_WR) == 0) return writing_finished();
  const int pending = take_socket_error(socket());
  wrote(pending != 0 ? -pending : -EPIPE);
}

void socket_stream::prepare_reset() noexcept {
  resets_ = true;
  if (linger_timer_ != nullptr || (failure() && failure()->code() == std::errc::connection_reset)) return;
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
}

void socket_stream::close_socket() noexcept {
  if (linger_timer_ == nullptr && start_lingering()) return;
  linger_timer_.reset();
  socket_ = descriptor();
  transport_released();
}

// TCP answers bytes that reach a closed socket with a reset, and drops what it had yet to send. So the socket stays
// open for as long as it holds such bytes and the peer may still send. The time limit of the close ends that.
bool socket_stream::start_lingering() noexcept {
  if (resets_ || failure() || input_finished() || !platform::has_unsent_bytes(socket())) return false;
  linger_timer_.reset(new (std::nothrow) linger_timer(*this));
  if (linger_timer_ == nullptr) return false;
  ::shutdown(socket(), SHUT_WR);
  loop().arm(*linger_timer_, linger_timer_->pause);
  return true;
}

// No event tells of an acknowledgement, so it is polled for.
void socket_stream::check_lingering() noexcept {
  ssize_t count = 0;
  for (int reads = 0; reads < most_reads_while_lingering; ++reads) {
    count = platform::discard_input(socket());
    if (count <= 0) break;
  }
  const bool peer_may_send = count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
  if (!peer_may_send || bytes_in_flight() == 0) return close_socket();
  if (count < 0) linger_timer_->pause = std::min(linger_timer_->pause * 2, longest_linger_pause);
  loop().arm(*linger_timer_, linger_timer_->pause);
}

}  // namespace xf::net::detail
