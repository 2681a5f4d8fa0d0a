"""What SIGHUP changes in a running xfserve, and what it keeps."""

from __future__ import annotations

import socket
import ssl
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from http_calls import connect, fetch
from programs import ANY_PORT, PATIENCE, ProgramTest

RELOADED = "xfserve: reloaded site/server.json\n"


def saying(body: object) -> dict[str, object]:
    return {"path": "/", "respond": {"body": str(body)}}


def proxy_to(url: str) -> dict[str, object]:
    return {"path": "/proxy/", "proxy": {"upstreams": [url]}}


def join_topic(url: str) -> socket.socket:
    connection = connect(url)
    connection.request("GET", "/topic", headers={"Connection": "Upgrade", "Upgrade": "websocket",
                                                 "Sec-WebSocket-Key": "A" * 22 + "==", "Sec-WebSocket-Version": "13"})
    assert connection.getresponse().status == 101
    return connection.sock


class Reloads(ProgramTest):
    def test_twenty_reloads_under_load_lose_no_request(self) -> None:
        (self.site / "file").write_text("file" * 10_000)
        listeners = [ANY_PORT, {**ANY_PORT, "tls": self.make_certificate("own")}]
        routes: list[object] = [{"path": "/metrics", "operations": "metrics"}, {"path": "/in/", "files": {"root": "."}}]
        finished = threading.Event()
        seen = [-1] * 6

        def write(version: int) -> str:
            return self.configure(threads=2, listeners=listeners, middleware={"access_log": {"file": "log"}},
                                  routes=[*routes, proxy_to(upstream.urls[0]), saying(version)])

        def load(client: int) -> int:
            count = 0
            with closing(connect(server.urls[client % 2])) as connection:
                connection.auto_open = 0  # so that a dropped connection is an error
                connection.connect()
                while not finished.is_set():
                    bodies = []
                    for target in ("/", "/in/file", "/proxy/"):
                        connection.request("GET", target)
                        bodies.append(connection.getresponse().read())
                    self.assertGreaterEqual(int(bodies[0]), seen[client])
                    self.assertTrue(bodies[1:] == [b"file" * 10_000, b"hello\n"], bodies[2])
                    seen[client] = int(bodies[0])
                    count += 3
                    if client >= 4:
                        connection.close()
                        connection.connect()
            return count

        with self.serving("hello", "127.0.0.1:0") as upstream, self.serving("xfserve", write(0), listeners=2) as server:
            with ThreadPoolExecutor(len(seen)) as pool:
                clients = [pool.submit(load, client) for client in range(len(seen))]
                try:
                    for version in range(21):
                        if version > 0:
                            write(version)
                            self.assertEqual(server.reload(), RELOADED)
                        deadline = time.monotonic() + PATIENCE
                        while min(seen) < version and not any(client.done() for client in clients):
                            self.assertLess(time.monotonic(), deadline)
                            time.sleep(0.005)
                finally:
                    finished.set()
            sent = sum(client.result() for client in clients)
        self.assertEqual(seen, [20] * len(seen))
        self.assertEqual((self.site / "log").read_text().count('HTTP/1.1" 200 '), sent)

    def test_a_bad_file_is_explained_and_changes_nothing(self) -> None:
        listeners = [{**ANY_PORT, "tls": self.make_certificate("old")}]
        with self.serving("xfserve", self.configure(listeners=listeners, routes=[saying("old")])) as server:
            self.configure(listeners=[{**ANY_PORT, "tls": self.make_certificate("new")}], routes=[saying("new"), 7])
            self.assertEqual(server.reload(), "xfserve: not reloaded: site/server.json: routes[1]: "
                                              "expected an object, but found 7\n")
            (self.site / "server.json").unlink()
            self.assertIn("No such file", server.reload())
            self.assertEqual(fetch(server.urls[0], ca_file=self.site / "old.pem").body, b"old")

    def test_certificates_secrets_and_the_log_are_opened_again(self) -> None:
        (self.site / "token").write_text("old")
        file = self.configure(listeners=[{**ANY_PORT, "tls": self.make_certificate("own")}], routes=[saying("ok")],
                              middleware={"bearer_auth": {"tokens": {"a": {"file": "token"}}},
                                          "access_log": {"file": "log"}})
        with self.serving("xfserve", file) as server:
            self.make_certificate("own")
            (self.site / "token").write_text("new")
            (self.site / "log").rename(self.site / "log.1")
            self.assertRaises(ssl.SSLError, fetch, server.urls[0], ca_file=self.site / "own.pem")
            self.assertEqual(server.reload(), RELOADED)
            for token, status in (("old", 401), ("new", 200)):
                self.assertEqual(fetch(server.urls[0], ca_file=self.site / "own.pem",
                                       headers={"Authorization": "Bearer " + token}).status, status)
        self.assertEqual([(self.site / name).read_text().count("\n") for name in ("log.1", "log")], [0, 2])

    def test_a_change_of_threads_is_named_and_the_rest_is_applied(self) -> None:
        with self.serving("xfserve", self.configure()) as server:
            self.configure(threads=2, routes=[saying("new")])
            warning = "xfserve: site/server.json: threads: this change needs an upgrade or a restart\n"
            self.assertEqual([server.reload(), server.next_error()], [warning, RELOADED])
            self.assertEqual(fetch(server.urls[0]).body, b"new")

    def test_counters_limits_topics_and_a_self_signed_certificate_last(self) -> None:
        limit = {"requests": 1, "period": "1h"}
        members: dict[str, object] = {"listeners": [ANY_PORT, {**ANY_PORT, "tls": "self-signed"}], "routes": [
            {"path": "/metrics", "operations": "metrics"}, {"path": "/topic", "websocket": {"mode": "topics"}},
            {"path": "/", "respond": {}, "middleware": {"rate_limit": limit}}]}
        with self.serving("xfserve", self.configure(**members), listeners=2) as server:
            url, secure = server.urls[0], ("127.0.0.1", int(server.urls[1].split(":")[-1]))
            certificate = ssl.get_server_certificate(secure)
            self.assertEqual(fetch(url).status, 200)
            with join_topic(url) as earlier:
                self.assertEqual(server.reload(), RELOADED)
                with join_topic(url) as later:
                    later.sendall(b"\x81\x82\0\0\0\0hi")
                    self.assertEqual(earlier.recv(4), b"\x81\x02hi")
            self.assertEqual(ssl.get_server_certificate(secure), certificate)
            self.assertIn(b'route="/",status="200"} 1\n', fetch(url, "/metrics").body)
            self.assertEqual(fetch(url).status, 429)
            limit["requests"] = 2
            self.configure(**members)
            self.assertEqual((server.reload(), fetch(url).status), (RELOADED, 200))

    def test_no_reload_splits_a_topic(self) -> None:
        def topics(**options: object) -> list[dict[str, object]]:
            return [{"path": "/topic", "websocket": {"mode": "topics", **options}}]

        with self.serving("xfserve", self.configure(routes=topics())) as server, join_topic(server.urls[0]) as earlier:
            for routes in ([], topics()):
                self.configure(routes=routes)
                self.assertEqual(server.reload(), RELOADED)
            with join_topic(server.urls[0]) as later:
                later.sendall(b"\x81\x82\0\0\0\0hi")
                self.assertEqual(earlier.recv(4), b"\x81\x02hi")
            self.configure(routes=topics(max_backlog="1MiB"))
            self.assertEqual(server.reload(), RELOADED)
            self.assertEqual(earlier.recv(99), b"\x88\x19" + (1001).to_bytes(2, "big") + b"the topics have changed")
            earlier.close()

    def test_responses_under_way_outlive_their_routes(self) -> None:
        content = bytes(range(256)) * 2**16  # more than the sockets can hold
        (self.site / "large").write_bytes(content)
        with socket.create_server(("127.0.0.1", 0)) as upstream:
            upstream.settimeout(PATIENCE)
            file = self.configure(routes=[{"path": "/", "files": {"root": "."}},
                                          proxy_to(f"http://127.0.0.1:{upstream.getsockname()[1]}")])
            with self.serving("xfserve", file) as server:
                with closing(connect(server.urls[0])) as download, closing(connect(server.urls[0])) as proxied:
                    download.request("GET", "/large")
                    proxied.request("GET", "/proxy/")
                    with upstream.accept()[0] as origin:
                        origin.recv(4096)
                        origin.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n1")
                        begun = [download.getresponse(), proxied.getresponse()]
                        self.configure()
                        self.assertEqual((server.reload(), fetch(server.urls[0], "/large").status), (RELOADED, 404))
                        origin.sendall(b"2")
                        self.assertTrue([response.read() for response in begun] == [content, b"12"])


if __name__ == "__main__":
    unittest.main()
