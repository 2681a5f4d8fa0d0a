"""Both roles against python3-websockets, and xfserve's websocket route."""

from __future__ import annotations

import asyncio
import os
import random
import ssl
import unittest
from typing import Any

from websockets import client as ws_client, server as ws_server
from websockets.extensions import permessage_deflate

from programs import BIN, PATIENCE, ProgramTest

MESSAGES: list[str | bytes] = [
    "", "héllo € 𝄞", b"\0\xff", "text " * 30_000, random.Random(1).randbytes(70_000), "text " * 9]
# The peer's side of each way to negotiate; None is no compression.
DEFLATE_SETTINGS: list[dict[str, Any] | None] = [
    None, {}, {"server_no_context_takeover": True, "client_no_context_takeover": True},
    {"server_max_window_bits": 9, "client_max_window_bits": 9}]


def socket_url(url: str) -> str:
    return "ws" + url.removeprefix("http")


class InteropTest(ProgramTest, unittest.IsolatedAsyncioTestCase):
    async def exchange(self, peer: Any) -> None:
        for message in MESSAGES:
            await peer.send(message)
            self.assertEqual(await peer.recv(), message)
        await peer.send(["frag", "men", "ts"])
        self.assertEqual(await peer.recv(), "fragments")
        await (await peer.ping(b"there?"))

    async def test_the_server_echoes_under_every_kind_of_compression(self) -> None:
        routes = [{"path": f"/{kind}", "websocket": {"mode": "echo", "compression": kind, "subprotocols": ["b"]}}
                  for kind in ("off", "per_message", "with_context")]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            for route in routes:
                for settings in DEFLATE_SETTINGS:
                    offers = [] if settings is None else [permessage_deflate.ClientPerMessageDeflateFactory(**settings)]
                    async with ws_client.connect(f"{socket_url(server.urls[0])}{route['path']}", compression=None,
                                                 extensions=offers, subprotocols=["a", "b"]) as peer:
                        self.assertEqual(len(peer.extensions), 0 if route["path"] == "/off" else len(offers))
                        self.assertEqual(peer.subprotocol, "b")
                        await self.exchange(peer)
                    self.assertEqual(peer.close_code, 1000)

    async def test_testbed_echoes_over_tls_up_to_its_limit(self) -> None:
        files = self.make_certificate("server")
        trust = ssl.create_default_context(cafile=self.site / files["cert"])
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--cert", f"site/{files['cert']}",
                          "--key", f"site/{files['key']}") as server:
            async with ws_client.connect(socket_url(server.urls[0]) + "/ws", ssl=trust, max_size=None) as peer:
                await self.exchange(peer)
                await peer.send(bytes(16 << 20))
                self.assertEqual(len(await peer.recv()), 16 << 20)
                await peer.send(bytes((16 << 20) + 1))
                await peer.wait_closed()
                self.assertEqual(peer.close_code, 1009)

    async def test_a_conversation_passes_through_the_reverse_proxy(self) -> None:
        with self.serving("testbed", "--listen", "127.0.0.1:0") as upstream:
            with self.serving("testbed", "--listen", "127.0.0.1:0", "--upstream", upstream.urls[0]) as front:
                async with ws_client.connect(socket_url(front.urls[0]) + "/proxy/ws", origin=front.urls[0]) as peer:
                    self.assertEqual(len(peer.extensions), 1)
                    await self.exchange(peer)
                self.assertEqual(peer.close_code, 1000)

    async def test_topics_span_threads_and_a_signal_closes_them_with_1001(self) -> None:
        routes = [{"path": "/chat/", "websocket": {"mode": "topics"}}]
        for prefix, command in (("/ws", ["testbed", "--listen", "127.0.0.1:0", "--threads", "2"]),
                                ("/chat", ["xfserve", self.configure(threads=2, routes=routes)]),
                                ("/chat", ["chat", "127.0.0.1:0"])):
            with self.serving(*command) as server:
                peers = [await ws_client.connect(f"{socket_url(server.urls[0])}{prefix}/{room}") for room in "aaab"]
                for peer in peers:
                    await (await peer.ping())
                for sender, text in ((peers[0], "for a " * 100), (peers[3], "for b")):
                    await sender.send(text)
                self.assertEqual([await peer.recv() for peer in peers], ["for a " * 100] * 3 + ["for b"])
                server.process.terminate()
                for peer in peers:
                    await peer.wait_closed()
                    self.assertEqual(peer.close_code, 1001)
                await asyncio.to_thread(server.process.wait, PATIENCE)

    async def run_client(self, settings: dict[str, Any] | None, *flags: str, tls: ssl.SSLContext | None = None) -> None:
        served = asyncio.get_running_loop().create_future()

        async def serve(peer: Any) -> None:
            try:
                await self.exchange(peer)
                served.set_result((len(peer.extensions), peer.subprotocol))
            except Exception as failure:
                served.set_exception(failure)
            await peer.close(4000, "done")

        extensions = [] if settings is None else [permessage_deflate.ServerPerMessageDeflateFactory(**settings)]
        async with ws_server.serve(serve, "127.0.0.1", 0, compression=None, extensions=extensions, subprotocols=["b"],
                                   ssl=tls) as server:
            url = f"{'wss' if tls else 'ws'}://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
            client = await asyncio.create_subprocess_exec(BIN / "websocket_echo_client", url, "--subprotocol=b", *flags,
                                                          stdout=asyncio.subprocess.PIPE,
                                                          env={**os.environ, "no_proxy": "*"})
            output, _ = await asyncio.wait_for(client.communicate(), PATIENCE)
            self.assertEqual((client.returncode, output), (0, b"4000 done\n"))
            self.assertEqual(await served, (0 if "--compression=off" in flags else len(extensions), "b"))

    async def test_the_client_echoes_under_every_kind_of_compression(self) -> None:
        for kind in ("off", "per_message", "with_context"):
            for settings in DEFLATE_SETTINGS:
                await self.run_client(settings, f"--compression={kind}")

    async def test_the_client_echoes_over_tls(self) -> None:
        cert, key = (self.site / name for name in self.make_certificate("server").values())
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(cert, key)
        await self.run_client({}, "--compression=per_message", f"--cacert={cert}", tls=context)

    def test_a_bad_websocket_route_is_refused_by_its_place(self) -> None:
        cases: list[tuple[dict[str, Any], str]] = [
            ({"mode": "chat"}, '.mode: expected "echo" or "topics"'),
            ({"compression": "yes"}, '.compression: expected "off", "per_message" or "with_context"'),
            ({"origins": ["example.test"]}, ': WebSocket options: the origin "example.test"'),
            ({"ping_timeout": "0s"}, ": WebSocket options: ping_timeout is not positive"),
            ({"max_message": "2GiB"}, ".max_message: "),
            ({"redis": {}}, '.redis: this is only for the mode "topics"'),
            ({"mode": "topics", "redis": {"address": "nowhere"}}, ".redis: ")]
        for members, complaint in cases:
            file = self.configure(routes=[{"path": "/", "websocket": {"mode": "echo", **members}}])
            self.assertIn("routes[0].websocket" + complaint, self.complaint_of("xfserve", "--check", file))


if __name__ == "__main__":
    unittest.main()
