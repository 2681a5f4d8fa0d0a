// A chat with any number of rooms. Open http://127.0.0.1:8080/#ROOM in two tabs.
#include <cstdio>
#include <string>

#include <xfuture/websocket.hpp>

using xf::xfuture;
namespace http = xf::http;
namespace ws = xf::websocket;

constexpr std::string_view page = R"html(<!doctype html>
<meta charset="utf-8"><title>Chat</title><link rel="icon" href="data:,">
<ul id="lines"></ul>
<form id="form"><input id="text" aria-label="Message" autofocus required disabled> <button>Send</button></form>
<script>
  const socket = new WebSocket(`ws://${location.host}/chat/${encodeURIComponent(location.hash.slice(1) || "lobby")}`);
  const show = (line) => { lines.appendChild(document.createElement("li")).textContent = line; };
  socket.onopen = () => { text.disabled = false; text.focus(); };
  socket.onmessage = (event) => show(event.data);
  socket.onclose = (event) => { text.disabled = true; show(`closed: ${event.code} ${event.reason}`); };
  form.onsubmit = (event) => { event.preventDefault(); socket.send(text.value); text.value = ""; };
</script>
)html";

int main(int argc, char** argv) {
  const std::string address = argc > 1 ? argv[1] : "127.0.0.1:8080";
  if (address.starts_with('-') || argc > 2) {
    std::fputs("usage: chat [HOST:PORT]\n", address == "--help" ? stdout : stderr);
    return address == "--help" ? 0 : 1;
  }

  http::router app;
  app.get("/", [] { return http::html(page); });

  ws::hub hub;  // topics, across all workers
  app.get("/chat/{room}", [hub](http::request req) {
    std::string room = req.param<std::string>("room");
    return ws::accept(req, [hub, room](ws::socket peer) -> xfuture<void> {
      auto subscription = hub.subscribe(room, peer);
      while (auto message = co_await peer.receive()) hub.publish(room, *message);
    });
  });
  return http::serve(app, {.listen = address, .threads = 2});
}
