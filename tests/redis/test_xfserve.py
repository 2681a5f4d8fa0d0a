"""Two xfserve processes that share topics and a rate limit through a real Redis."""

from __future__ import annotations

import asyncio
import os
import re
import subprocess
import time
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from websockets.client import connect

from programs import PATIENCE, ProgramTest, Server, free_port

PASSWORD = "open sesame"
CHANNEL = "xfuture:/chat/a"


class RedisTest(ProgramTest, unittest.IsolatedAsyncioTestCase):
    def setUp(self) -> None:
        super().setUp()
        self.port = free_port()
        (self.site / "password").write_text(PASSWORD + "\n")

    def site_with(self, **redis: object) -> str:
        settings = {"address": f"localhost:{self.port}", "password_file": "password", **redis}
        route = {"path": "/chat/", "websocket": {"mode": "topics", "redis": settings}}
        return self.configure(threads=2, routes=[route])

    def ask(self, *command: str) -> list[str]:
        return subprocess.run(["redis-cli", "-s", "site/redis.sock", "-a", PASSWORD, *command], cwd=self.folder,
                              capture_output=True, text=True, timeout=PATIENCE).stdout.split()

    def await_answer(self, command: list[str], answer: list[str]) -> None:
        deadline = time.monotonic() + PATIENCE
        while self.ask(*command) != answer:
            self.assertLess(time.monotonic(), deadline, f"Redis never answered {answer} to {command}")
            time.sleep(0.01)

    def await_subscribers(self, count: int) -> None:
        self.await_answer(["PUBSUB", "NUMSUB", CHANNEL], [CHANNEL, str(count)])

    @contextmanager
    def redis(self, *flags: str) -> Iterator[None]:
        """Yields once Redis answers, and then kills it."""
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--unixsocket", "site/redis.sock",
                   "--requirepass", PASSWORD, "--save", "", *flags]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL) as process:
            try:
                self.await_answer(["PING"], ["PONG"])
                yield
            finally:
                process.kill()

    async def join(self, server: Server) -> Any:
        return await connect("ws" + server.urls[0].removeprefix("http") + "/chat/a")

    async def check_shared(self, first: Any, second: Any) -> None:
        messages: list[str | bytes] = ["", b"binary that reads as text", "é" * 100_000, *map(str, range(100))]
        for sender in (first, second):
            for message in messages:
                await sender.send(message)
            for peer in (first, second):
                self.assertEqual([await peer.recv() for _ in messages], messages)

    def next_log_line(self, server: Server) -> str:
        assert server.process.stderr is not None
        return server.process.stderr.readline()

    async def test_neither_another_host_nor_an_encoded_slash_reaches_the_channel_of_a_guarded_route(self) -> None:
        topics = {"mode": "topics", "redis": {"address": f"localhost:{self.port}", "password_file": "password"}}
        routes = [{"path": "/chat/", "websocket": topics},
                  {"path": "/chat/staff/", "websocket": topics, "middleware": {"allow": {"from": ["10.0.0.0/8"]}}},
                  {"hosts": ["shop.test"], "path": "/chat/", "websocket": topics}]
        with self.redis(), self.serving("xfserve", self.configure(routes=routes), quiet=False) as server:
            port = int(server.urls[0].split(":")[-1])
            for url in ("ws://other.test/chat/staff%2Fa", "ws://shop.test/chat/staff/a"):
                async with connect(url, host="127.0.0.1", port=port):
                    self.await_answer(["EVAL", "return #redis.call('PUBSUB', 'CHANNELS', '*staff*')", "0"], ["1"])
                    self.assertNotIn("xfuture:/chat/staff/a", self.ask("PUBSUB", "CHANNELS"))
                self.await_answer(["PUBSUB", "CHANNELS", "*staff*"], [])

    async def test_two_processes_share_a_topic_and_do_so_again_after_redis_is_killed(self) -> None:
        file = self.site_with()
        with self.serving("xfserve", file) as one, self.serving("xfserve", file) as other:
            with self.redis():
                first, second = await self.join(one), await self.join(other)
                self.await_subscribers(2)
                await self.check_shared(first, second)

            for server in (one, other):
                self.assertIn(f"topics are local until Redis at localhost:{self.port} is back",
                              self.next_log_line(server))
            await first.send("alone")
            self.assertEqual(await first.recv(), "alone")

            with self.redis():
                self.await_subscribers(2)
                for server in (one, other):
                    self.assertIn("is back", self.next_log_line(server))
                self.ask("PUBLISH", CHANNEL, "from outside")
                self.assertEqual(await first.recv(), "from outside")
                # What was published just before Redis came back may have waited for it.
                while await second.recv() != "from outside":
                    pass
                await self.check_shared(first, second)
                await second.close()
                self.await_subscribers(1)
                await first.close()
                for server in (one, other):
                    server.process.terminate()
                    server.process.wait(PATIENCE)

    async def test_redis_is_reached_over_tls_and_over_a_unix_socket(self) -> None:
        files = self.make_certificate("redis")
        secure = self.site_with(address=f"127.0.0.1:{self.port}", username="default", tls={"ca": files["cert"]})
        with (self.redis("--port", "0", "--tls-port", str(self.port), "--tls-auth-clients", "no", "--tls-cert-file",
                         f"site/{files['cert']}", "--tls-key-file", f"site/{files['key']}"),
              self.serving("xfserve", secure) as one,
              self.serving("xfserve", self.site_with(address="unix:redis.sock")) as other):
            first, second = await self.join(one), await self.join(other)
            self.await_subscribers(2)
            await self.check_shared(first, second)
            await asyncio.gather(first.close(), second.close())

    async def test_a_wrong_password_is_logged_once_and_topics_stay_local(self) -> None:
        (self.site / "password").write_text("wrong")
        with self.redis(), self.serving("xfserve", self.site_with()) as server:
            peer = await self.join(server)
            self.assertIn("WRONGPASS", self.next_log_line(server))
            await peer.send("still here")
            self.assertEqual(await peer.recv(), "still here")
            await peer.close()

    async def test_a_password_that_redis_repeats_in_its_error_is_not_logged(self) -> None:
        with self.redis("--rename-command", "AUTH", "", "--requirepass", ""):
            with self.serving("xfserve", self.site_with()) as server:
                peer = await self.join(server)
                self.assertRegex(self.next_log_line(server), "unknown command 'AUTH'$")
                await peer.close()

    async def test_the_acl_in_the_docs_allows_all_that_a_hub_does_and_no_more(self) -> None:
        page = (Path(__file__).resolve().parents[2] / "docs/reference/websocket.md").read_text(encoding="utf-8")
        [rule] = re.findall("^ACL SETUSER .*", page, re.MULTILINE)
        words = [word.replace("PASSWORD", PASSWORD) for word in rule.split()]
        file = self.site_with(username=words[2], timeout="2s")
        with self.redis():
            self.assertEqual(self.ask(*words), ["OK"])
            self.ask("CONFIG", "RESETSTAT")
            with self.serving("xfserve", file) as one, self.serving("xfserve", file) as other:
                first, second = await self.join(one), await self.join(other)
                self.await_subscribers(2)
                await self.check_shared(first, second)
                await asyncio.gather(first.close(), second.close())
                deadline = time.monotonic() + PATIENCE
                for command in (word[1:] for word in words if word.startswith("+")):
                    while not any(line.startswith(f"cmdstat_{command}:") for line in self.ask("INFO", "commandstats")):
                        self.assertLess(time.monotonic(), deadline, f"the hub never sent {command}")
                        time.sleep(0.05)
                self.assertEqual(self.ask("ACL", "LOG"), [])

    async def test_reloads_keep_one_hub_with_its_connections_also_while_redis_is_down(self) -> None:
        with self.serving("xfserve", self.site_with()) as server:
            with self.redis():
                peers = [await self.join(server)]
                self.await_subscribers(1)
                for _ in range(10):
                    self.assertIn("reloaded", server.reload())
                    peers.append(await self.join(server))
                self.await_answer(["PUBLISH", CHANNEL, "from outside"], ["1"])
                self.assertEqual([await peer.recv() for peer in peers], ["from outside"] * 11)
                self.assertLess(len(os.listdir(f"/proc/{server.process.pid}/task")), 10)
            self.assertIn("topics are local", self.next_log_line(server))
            self.assertIn("reloaded", server.reload())
            peers.append(await self.join(server))
            await peers[-1].send("local")
            self.assertEqual([await asyncio.wait_for(peer.recv(), PATIENCE) for peer in peers], ["local"] * 12)
            await asyncio.gather(*(peer.close() for peer in peers))

    async def test_a_kept_hub_takes_a_new_password_and_a_new_prefix_but_not_from_a_bad_file(self) -> None:
        (self.site / "password").write_text("wrong")
        with self.redis(), self.serving("xfserve", self.site_with(timeout="2s")) as server:
            peer = await self.join(server)
            self.assertIn("WRONGPASS", self.next_log_line(server))
            (self.site / "password").write_text(PASSWORD)
            self.assertIn("reloaded", server.reload())
            self.await_subscribers(1)
            self.assertIn("is back", self.next_log_line(server))

            self.site_with(prefix="other:")
            self.assertIn("reloaded", server.reload())
            self.await_answer(["PUBSUB", "CHANNELS"], ["other:/chat/a"])
            file = self.site / "server.json"
            file.write_text(file.read_text().replace("other:", "refused:")[:-1] + ', "middleware": 7}')
            self.assertIn("not reloaded", server.reload())
            self.assertEqual(self.ask("PUBLISH", "other:/chat/a", "still here"), ["1"])
            self.assertEqual(await peer.recv(), "still here")
            await peer.close()

    def limited_site(self) -> str:
        redis = {"address": f"127.0.0.1:{self.port}", "password_file": "password"}
        limit = {"rate_limit": {"requests": 3, "period": "1h", "redis": redis, "store_timeout": "30s"}}
        return self.configure(threads=2, routes=[{"path": path, "respond": {"body": "ok"}, "middleware": limit}
                                                 for path in ("/a", "/b")])

    def statuses(self, path: str, *servers: Server) -> list[int]:
        return [int(self.curl("-o", os.devnull, "-w", "%{http_code}", server.urls[0] + path)) for server in servers]

    def test_two_processes_share_each_routes_rate_limit_and_count_alone_once_redis_is_killed(self) -> None:
        file = self.limited_site()
        with self.serving("xfserve", file) as one, self.serving("xfserve", file) as other:
            with self.redis():
                self.assertEqual(self.statuses("/a", one, other, one, other), [200, 200, 200, 429])
                self.assertIn("reloaded", one.reload())
                self.assertEqual(self.statuses("/a", one), [429])
                self.assertEqual(self.statuses("/b", other), [200])
            self.assertEqual(self.statuses("/b", other, other, other), [200, 200, 429])
            self.assertIn("a rate limit counts in this process alone", self.next_log_line(other))

    def test_a_rate_limit_refuses_a_url_without_showing_it(self) -> None:
        limit = {"requests": 1, "redis": {"address": "redis://:sesame@localhost"}}
        file = self.configure(middleware={"rate_limit": limit}, routes=[{"path": "/", "respond": {"body": "ok"}}])
        complaint = self.complaint_of("xfserve", "--check", file)
        self.assertIn("middleware.rate_limit.redis: the address is a URL", complaint)
        self.assertNotIn("sesame", complaint)

    async def test_a_redis_that_has_gone_silent_is_noticed(self) -> None:
        with self.redis(), self.serving("xfserve", self.site_with(timeout="200ms")) as server:
            self.ask("CLIENT", "PAUSE", "60000", "ALL")
            peer = await self.join(server)
            self.assertIn("it did not answer in time", self.next_log_line(server))
            await peer.close()


if __name__ == "__main__":
    unittest.main()
