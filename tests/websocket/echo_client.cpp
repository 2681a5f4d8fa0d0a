// The client for conformance suites: it sends back whatever a server sends, and prints how the socket closed.
#include <cstdio>
#include <string>

#include <CLI/CLI.hpp>
#include <xfuture/websocket.hpp>

namespace ws = xf::websocket;

int main(int argc, char** argv) try {
  std::string url;
  std::string ca_file;
  std::string compression = "off";
  ws::connect_options options;
  CLI::App flags("Echoes a WebSocket server's messages until it closes.", "websocket_echo_client");
  flags.add_option("url", url, "ws://HOST:PORT/PATH, or wss://")->required();
  flags.add_option("--cacert", ca_file, "A PEM file of the certificates to trust");
  flags.add_option("--subprotocol", options.subprotocols, "A subprotocol to offer");
  flags.add_option("--compression", compression)->check(CLI::IsMember({"off", "per_message", "with_context"}));
  CLI11_PARSE(flags, argc, argv);
  if (compression == "per_message") options.compression = ws::compression::per_message;
  if (compression == "with_context") options.compression = ws::compression::with_context;
  if (!ca_file.empty()) options.tls.emplace(xf::tls::client_options{.ca_file = ca_file});

  xf::run([&] {
    const ws::socket peer = ws::connect(url, options).get();
    while (auto message = peer.receive().get()) peer.send(std::move(*message)).wait();
    const ws::close_status status = peer.closed().get();
    static_cast<void>(peer.close().result());
    std::printf("%d %s\n", status.code, status.reason.c_str());
  });
  return 0;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "websocket_echo_client: %s\n", failure.what());
  return 1;
}
