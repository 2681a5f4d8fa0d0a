// The least that libh2o needs to answer /plaintext as testbed does: one thread, no log, and no copy of the body.
#include <h2o.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <CLI/CLI.hpp>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>

namespace {

int answer(h2o_handler_t* /*handler*/, h2o_req_t* request) {
  static constexpr std::string_view text = "Hello, World!";
  static h2o_generator_t no_generator{};
  h2o_iovec_t body = h2o_iovec_init(text.data(), text.size());
  request->res.status = 200;
  request->res.reason = "OK";
  request->res.content_length = text.size();
  h2o_add_header(&request->pool, &request->res.headers, H2O_TOKEN_CONTENT_TYPE, nullptr, H2O_STRLIT("text/plain"));
  h2o_start_response(request, &no_generator);
  h2o_send(request, &body, 1, H2O_SEND_STATE_FINAL);
  return 0;
}

void accept_one(h2o_socket_t* listener, const char* error) {
  if (error != nullptr) return;
  if (h2o_socket_t* client = h2o_evloop_socket_accept(listener)) {
    h2o_accept(static_cast<h2o_accept_ctx_t*>(listener->data), client);
  }
}

SSL_CTX* make_tls_context(const std::string& cert, const std::string& key) {
  SSL_CTX* const context = SSL_CTX_new(TLS_server_method());
  if (context == nullptr || SSL_CTX_use_certificate_chain_file(context, cert.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_set1_groups_list(context, "X25519:P-256") != 1) {
    throw std::runtime_error("cannot use the certificate " + cert + " with the key " + key);
  }
  h2o_ssl_register_alpn_protocols(context, h2o_http2_alpn_protocols);
  return context;
}

struct listening_socket {
  int descriptor;
  unsigned port;
};

listening_socket listen_on_loopback() {
  sockaddr_in address{.sin_family = AF_INET, .sin_port = 0, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  auto* const generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  const int descriptor = socket(AF_INET, SOCK_STREAM, 0);
  if (descriptor < 0 || bind(descriptor, generic, size) != 0 || listen(descriptor, SOMAXCONN) != 0 ||
      getsockname(descriptor, generic, &size) != 0) {
    throw std::system_error(errno, std::generic_category(), "listen on 127.0.0.1");
  }
  return {.descriptor = descriptor, .port = ntohs(address.sin_port)};
}

[[noreturn]] void serve(SSL_CTX* tls) {
  h2o_globalconf_t config{};
  h2o_config_init(&config);
  config.server_name = {};  // no Server header to write
  h2o_hostconf_t* const host = h2o_config_register_host(&config, h2o_iovec_init(H2O_STRLIT("default")), 65535);
  h2o_create_handler(h2o_config_register_path(host, "/plaintext", 0), sizeof(h2o_handler_t))->on_req = answer;

  h2o_context_t context{};
  h2o_context_init(&context, h2o_evloop_create(), &config);
  h2o_accept_ctx_t acceptor{.ctx = &context, .hosts = config.hosts, .ssl_ctx = tls};

  const auto [descriptor, port] = listen_on_loopback();
  h2o_socket_t* const listener = h2o_evloop_socket_create(context.loop, descriptor, H2O_SOCKET_FLAG_DONT_READ);
  listener->data = &acceptor;
  h2o_socket_read_start(listener, accept_one);
  std::printf("listening on %s://127.0.0.1:%u\n", tls != nullptr ? "https" : "http", port);
  std::fflush(stdout);

  while (h2o_evloop_run(context.loop, INT32_MAX) == 0 || errno == EINTR) {
  }
  throw std::system_error(errno, std::generic_category(), "run the loop");
}

}  // namespace

int main(int argc, char** argv) try {
  std::string cert;
  std::string key;
  CLI::App app("Answers /plaintext with libh2o, on a free port of 127.0.0.1.");
  CLI::Option* const cert_flag = app.add_option("--cert", cert, "Serve TLS with this PEM certificate");
  cert_flag->needs(app.add_option("--key", key, "The certificate's PEM key")->needs(cert_flag));
  CLI11_PARSE(app, argc, argv);
  std::signal(SIGPIPE, SIG_IGN);
  serve(cert.empty() ? nullptr : make_tls_context(cert, key));
} catch (const std::exception& failure) {
  std::fprintf(stderr, "h2o_peer: %s\n", failure.what());
  return 1;
}
