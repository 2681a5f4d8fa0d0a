#include "bench/load/connection.hpp"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <stdexcept>
#include <system_error>
#include <utility>

namespace load {
namespace {

constexpr std::size_t largest_record = 16384;
constexpr std::size_t largest_answer = std::size_t{64} << 20;

[[noreturn]] void throw_errno(const std::string& operation) {
  throw std::system_error(errno, std::generic_category(), operation);
}

}  // namespace

tls_context make_tls_context(bool wanted) {
  if (!wanted) return nullptr;
  tls_context context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1 ||
      SSL_CTX_set1_groups_list(context.get(), "X25519:P-256:P-384") != 1) {
    throw std::runtime_error("cannot set up TLS");
  }
  return context;
}

connection::owned_socket::owned_socket() : descriptor(socket(AF_INET, SOCK_STREAM, 0)) {
  if (descriptor < 0) throw_errno("open a socket");
}

connection::owned_socket::~owned_socket() { close(descriptor); }

connection::connection(std::uint16_t port, SSL_CTX* tls, SSL_SESSION* ticket) {
  const int on = 1;
  const timeval patience{.tv_sec = 3, .tv_usec = 0};
  const linger reset{.l_onoff = 1, .l_linger = 0};  // or closed connections would hold their ports for a minute
  setsockopt(descriptor(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
  setsockopt(descriptor(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
  setsockopt(descriptor(), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);

  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  if (connect(descriptor(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
    throw_errno("connect to 127.0.0.1:" + std::to_string(port));
  }
  if (tls != nullptr) shake_hands(tls, ticket);
}

void connection::shake_hands(SSL_CTX* tls, SSL_SESSION* ticket) {
  session_.reset(SSL_new(tls));
  if (!session_) throw std::runtime_error("cannot make a TLS session");
  SSL_set_session(session_.get(), ticket);
  SSL_set_bio(session_.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  for (int status = SSL_connect(session_.get()); status != 1; status = SSL_connect(session_.get())) {
    if (SSL_get_error(session_.get(), status) != SSL_ERROR_WANT_READ) throw std::runtime_error("TLS handshake failed");
    send_now({});
    receive_now();
  }
}

std::string_view connection::seal(std::string_view plain) {
  if (!session_) return plain;
  if (!plain.empty() && SSL_write(session_.get(), plain.data(), static_cast<int>(plain.size())) <= 0) {
    throw std::runtime_error("the TLS session failed");
  }
  BIO* const wire = SSL_get_wbio(session_.get());
  sealed_.resize(BIO_ctrl_pending(wire));
  BIO_read(wire, sealed_.data(), static_cast<int>(sealed_.size()));
  return sealed_;
}

void connection::unseal(std::string_view wire) {
  if (!session_) {
    received_ += wire;
    return;
  }
  BIO* const input = SSL_get_rbio(session_.get());
  BIO_write(input, wire.data(), static_cast<int>(wire.size()));
  if (SSL_is_init_finished(session_.get()) == 0) return;

  std::array<char, largest_record> plain;
  while (BIO_ctrl_pending(input) > 0) {
    const int size = SSL_read(session_.get(), plain.data(), plain.size());
    if (size <= 0) return;
    received_.append(plain.data(), size);
  }
}

std::string connection::exchange(std::string_view request, std::string_view ending) {
  if (!request.empty()) send_now(request);
  while (!received_.ends_with(ending)) {
    if (received_.size() > largest_answer) throw std::runtime_error("the answer does not end as expected");
    receive_now();
  }
  return std::exchange(received_, {});
}

void connection::send_now(std::string_view plain) {
  const std::string_view wire = seal(plain);
  if (send(descriptor(), wire.data(), wire.size(), MSG_NOSIGNAL) != std::ssize(wire)) throw_errno("send");
}

void connection::receive_now() {
  std::array<char, largest_record> wire;
  const ssize_t size = recv(descriptor(), wire.data(), wire.size(), 0);
  if (size <= 0) {
    throw std::runtime_error("the expected answer did not come, after \"" + received_.substr(0, received_.find('\r')) +
                             '"');
  }
  unseal({wire.data(), static_cast<std::size_t>(size)});
}

}  // namespace load
