// The Boost.Beast echo server that the benchmark compares with: one thread, callbacks and a concrete executor, which is
// its fastest form, and its suggested timeouts.
#include <cstdio>
#include <memory>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/websocket.hpp>

namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
using asio::ip::tcp;
using executor = asio::io_context::executor_type;
using tcp_socket = asio::basic_stream_socket<tcp, executor>;
using tcp_acceptor = asio::basic_socket_acceptor<tcp, executor>;

struct session {
  explicit session(tcp_socket accepted) : peer(std::move(accepted)) {}

  beast::websocket::stream<tcp_socket> peer;
  beast::flat_buffer message;
};

void echo(std::unique_ptr<session> owned) {
  session& reading = *owned;
  reading.message.clear();
  reading.peer.async_read(reading.message, [own = std::move(owned)](beast::error_code failure, std::size_t) mutable {
    if (failure) return;
    session& writing = *own;
    writing.peer.text(writing.peer.got_text());
    writing.peer.async_write(writing.message.data(),
                             [kept = std::move(own)](beast::error_code fault, std::size_t) mutable {
                               if (!fault) echo(std::move(kept));
                             });
  });
}

void accept_all(tcp_acceptor& acceptor) {
  acceptor.async_accept([&acceptor](beast::error_code failure, tcp_socket accepted) {
    if (failure) throw beast::system_error(failure);
    accepted.set_option(tcp::no_delay(true));
    auto owned = std::make_unique<session>(std::move(accepted));
    auto& peer = owned->peer;
    peer.auto_fragment(false);
    peer.set_option(beast::websocket::stream_base::timeout::suggested(beast::role_type::server));
    peer.async_accept([own = std::move(owned)](beast::error_code fault) mutable {
      if (!fault) echo(std::move(own));
    });
    accept_all(acceptor);
  });
}

}  // namespace

int main() try {
  asio::io_context context(BOOST_ASIO_CONCURRENCY_HINT_UNSAFE);
  tcp_acceptor acceptor(context, {asio::ip::address_v4::loopback(), 0});
  std::printf("listening on http://127.0.0.1:%u\n", unsigned{acceptor.local_endpoint().port()});
  std::fflush(stdout);
  accept_all(acceptor);
  context.run();
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "beast_peer: %s\n", failure.what());
  return 1;
}
