"""The reverse proxy in testbed and xfserve, and the example forward_proxy, between real programs."""

from __future__ import annotations

import http.client
import json
import os
import re
import socket
import subprocess
import threading
import unittest
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest, Server, free_port

MEBIBYTE = 1 << 20
BLOCK = os.urandom(MEBIBYTE)


def connect(url: str) -> http.client.HTTPConnection:
    return http.client.HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)


def peak_mebibytes(server: Server) -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{server.process.pid}/status").read_text())
    assert found is not None
    return int(found[1]) // 1024


def is_sanitized(server: Server) -> bool:
    """A sanitizer holds freed memory back, and maps terabytes for its own records."""
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[0]) > 1 << 28


class ReverseProxyTest(ProgramTest):
    @contextmanager
    def proxied_testbed(self) -> Iterator[Server]:
        with self.serving("testbed", "--listen", "127.0.0.1:0") as upstream:
            with self.serving("testbed", "--listen", "127.0.0.1:0", "--upstream", upstream.urls[0]) as front:
                yield front

    def test_curl_reaches_the_upstream_less_the_prefix(self) -> None:
        with self.proxied_testbed() as front:
            seen = json.loads(self.curl("-H", "Connection: x-secret", "-H", "X-Secret: 1", "--data-binary", "@-",
                                        front.urls[0] + "/proxy/inspect/a%2fb?c=d+e", sent=BLOCK * 2))
        self.assertEqual((seen["target"], seen["body_size"]), ("/inspect/a%2fb?c=d+e", 2 * MEBIBYTE))
        self.assertEqual(seen["headers"]["x-forwarded-for"], ["127.0.0.1"])
        self.assertFalse({"connection", "x-secret"} & set(seen["headers"]))

    def test_a_gibibyte_passes_each_way_in_flat_memory_while_the_reader_stalls(self) -> None:
        with self.proxied_testbed() as front, closing(connect(front.urls[0])) as client:
            blocks = 128 if is_sanitized(front) else 1024
            before = peak_mebibytes(front)
            client.putrequest("POST", "/proxy/echo")
            client.putheader("Content-Length", str(blocks * MEBIBYTE))
            client.endheaders()
            sent = 0

            def send_until(limit: int) -> None:
                nonlocal sent
                while sent < limit:
                    sent += client.sock.send(memoryview(BLOCK)[sent % MEBIBYTE:])

            # Nobody reads yet, so the pressure has to come back through the echo, which is a slow reader too.
            client.sock.settimeout(0.5)
            with self.assertRaises(socket.timeout):
                send_until(blocks * MEBIBYTE)
            client.sock.settimeout(PATIENCE)
            sender = threading.Thread(target=send_until, args=[blocks * MEBIBYTE])
            sender.start()
            answer = client.getresponse()
            sums = Counter(zlib.crc32(answer.read(MEBIBYTE)) for _ in range(blocks))
            sender.join()
            self.assertEqual((sums, answer.read()), ({zlib.crc32(BLOCK): blocks}, b""))
            if not is_sanitized(front):
                self.assertLess(peak_mebibytes(front) - before, 48)

    def test_no_idempotent_request_fails_when_one_of_two_upstreams_is_killed(self) -> None:
        with ExitStack() as stack:
            survivor = stack.enter_context(self.serving("testbed", "--listen", "127.0.0.1:0"))
            victim = stack.enter_context(subprocess.Popen([BIN / "testbed", "--listen", "127.0.0.1:0"],
                                                          stdout=subprocess.PIPE, text=True))
            stack.callback(victim.kill)
            assert victim.stdout is not None
            upstreams = [victim.stdout.readline().split()[-1], survivor.urls[0]]
            file = self.configure(threads=2, routes=[{"path": "/api/", "proxy": {"upstreams": upstreams}}])
            front = stack.enter_context(self.serving("xfserve", file))
            outcomes: list[tuple[int, bool]] = []

            def load(kills: bool) -> None:
                with closing(connect(front.urls[0])) as client:
                    for count in range(120):
                        if kills and count == 40:
                            victim.kill()
                        if count % 2 == 0:
                            client.request("GET", "/api/delay/2")
                        else:
                            client.request("PUT", "/api/inspect/x", iter([b"a", b"bc"]))
                        answer = client.getresponse()
                        text = answer.read()
                        outcomes.append((answer.status, text == b"done" or b'"body_size":3' in text))

            clients = [threading.Thread(target=load, args=[index == 0]) for index in range(16)]
            for each in clients:
                each.start()
            for each in clients:
                each.join()
            self.assertEqual(Counter(outcomes), {(200, True): 16 * 120})
            assert front.process.stderr is not None
            front.process.terminate()
            self.assertRegex(front.process.stderr.read(), r"^(.*trying another upstream.*\n)+$")

    def test_xfserve_reaches_nginx_over_tls_and_a_unix_socket(self) -> None:
        files = self.make_certificate("own")
        port = free_port()
        content = f"""server {{
          listen 127.0.0.1:{port} ssl;
          listen unix:{self.site}/app.sock;
          ssl_certificate site/{files["cert"]};
          ssl_certificate_key site/{files["key"]};
          return 200 "$scheme $request_uri $http_host $http_x_forwarded_for";
        }}"""
        file = self.configure(routes=[
            {"path": "/secure/", "proxy": {"upstreams": [f"https://127.0.0.1:{port}/v1"], "host": "upstream",
                                           "tls": {"ca": files["cert"]}, "timeouts": {"connect": "30s"}}},
            {"path": "/", "proxy": {"upstreams": ["unix:app.sock"], "trusted_peers": ["127.0.0.1"],
                                    "balance": "fewest_in_flight"}}])
        with self.nginx(content), self.serving("xfserve", file) as front:
            claims = ("-H", "Host: shop.test", "-H", "X-Forwarded-For: 192.0.2.1")
            self.assertEqual(self.curl(*claims, front.urls[0] + "/secure/a?b").decode(),
                             f"https /v1/a?b 127.0.0.1:{port} 127.0.0.1")
            self.assertEqual(self.curl(*claims, front.urls[0] + "/a"), b"http /a shop.test 192.0.2.1, 127.0.0.1")


class ForwardProxyTest(ProgramTest):
    def test_curl_goes_through_it_in_the_absolute_form_and_by_connect(self) -> None:
        cert, key = (f"site/{name}" for name in self.make_certificate("own").values())
        with ExitStack() as stack:
            plain = stack.enter_context(self.serving("testbed", "--listen", "127.0.0.1:0"))
            secure = stack.enter_context(self.serving("testbed", "--listen", "127.0.0.1:0", "--cert", cert,
                                                      "--key", key))
            proxy = stack.enter_context(self.serving("forward_proxy", "127.0.0.1:0"))
            through = ("--noproxy", "", "--proxy", proxy.urls[0])

            seen = json.loads(self.curl(*through, "-H", "Connection: x-secret", "-H", "X-Secret: 1", "-d", "abc",
                                        plain.urls[0] + "/inspect/x?y"))
            self.assertEqual((seen["target"], seen["body_size"]), ("/inspect/x?y", 3))
            self.assertEqual(seen["headers"]["via"], ["1.1 forward_proxy"])
            self.assertFalse({"proxy-connection", "x-secret"} & set(seen["headers"]))
            self.assertEqual(self.curl(*through, "--cacert", cert, secure.urls[0] + "/bytes/3000000"), b"x" * 3_000_000)

            deaf = stack.enter_context(socket.socket())
            deaf.bind(("127.0.0.1", 0))
            self.assertIn(b"Connection refused", self.curl(*through, f"http://127.0.0.1:{deaf.getsockname()[1]}/"))
            self.assertIn(b"this is a proxy", self.curl(proxy.urls[0]))

    def test_help_and_one_line_errors(self) -> None:
        self.assertTrue(self.output_of("forward_proxy", "--help").startswith("usage: forward_proxy"))
        self.assertIn("see --help", self.complaint_of("forward_proxy", "--port"))
        self.assertIn("no port", self.complaint_of("forward_proxy", "3128"))


if __name__ == "__main__":
    unittest.main()
