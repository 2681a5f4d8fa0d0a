#include <string>

#include <xfuture/websocket.hpp>

#include "routes.hpp"

namespace testbed {
namespace {

namespace ws = xf::websocket;

xf::xfuture<void> echo_messages(ws::socket peer) {
  while (auto message = co_await peer.receive()) co_await peer.send(std::move(*message));
}

xf::xfuture<void> share_messages(ws::socket peer, const ws::hub& hub, const std::string& topic) {
  const ws::subscription membership = hub.subscribe(topic, peer);
  while (auto message = co_await peer.receive()) hub.publish(topic, std::move(*message));
}

}  // namespace

void add_websocket_routes(xf::http::router& app) {
  const ws::accept_options options{.compression = ws::compression::per_message};
  app.get("/ws", [options](const xf::http::request& req) { return ws::accept(req, echo_messages, options); });
  app.get("/ws/{topic}", [options, hub = ws::hub()](const xf::http::request& req) {
    auto share = [hub, topic = req.param("topic")](ws::socket peer) {
      return share_messages(std::move(peer), hub, topic);
    };
    return ws::accept(req, std::move(share), options);
  });
}

}  // namespace testbed
