"""curl, Node and nginx as clients of the testbed, over HTTP/1.1 with and without TLS."""

from __future__ import annotations

import json
import os
import random
import resource
import socket
import subprocess
import time
import unittest
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from programs import PATIENCE, ProgramTest, free_port, is_sanitized

UPLOAD = random.Random(1).randbytes(3_000_000)


class PlainTest(ProgramTest):
    def server_flags(self) -> list[str]:
        return []

    @contextmanager
    def served(self) -> Iterator[str]:
        self.certificate = self.site / self.make_certificate("server")["cert"]
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--threads", "2", *self.server_flags()) as server:
            yield server.urls[0]

    def get(self, *arguments: str, sent: bytes = b"") -> bytes:
        return self.curl("--http1.1", "--cacert", str(self.certificate), *arguments, sent=sent)

    def test_curl_reuses_its_connection(self) -> None:
        with self.served() as url:
            printed = self.get("--write-out", " %{num_connects}\n", f"{url}/plaintext", f"{url}/bytes/3", f"{url}/coro")
        self.assertEqual(printed, b"Hello, World! 1\nxxx 0\nHello, World! 0\n")

    def test_curl_is_answered_in_http_1_0(self) -> None:
        with self.served() as url:
            self.assertEqual(self.get("--http1.0", f"{url}/plaintext"), b"Hello, World!")

    def test_curl_uploads_with_a_length_and_in_chunks(self) -> None:
        with self.served() as url:
            self.assertEqual(self.get("--data-binary", "@-", f"{url}/echo", sent=UPLOAD), UPLOAD)
            self.assertEqual(self.get("--upload-file", "-", f"{url}/echo", sent=UPLOAD), UPLOAD)

    def test_curl_reads_the_refusal_of_a_large_upload(self) -> None:
        with self.served() as url:
            for expect in ("Expect: 100-continue", "Expect:"):
                status = self.get("--header", expect, "--data-binary", "@-", "--output", os.devnull,
                                  "--write-out", "%{http_code}", f"{url}/inspect/x", sent=UPLOAD * 4)
                self.assertEqual(status, b"413")

    def test_what_curl_sends_is_what_the_handler_sees(self) -> None:
        with self.served() as url:
            seen = json.loads(self.get("--globoff", "--cookie", "a=1; b=2", "--header", "X-Twice: 1",
                                       "--header", "x-twice: 2", f"{url}/inspect/a+b%20c?q=a+b&ids[]=%C3%A9"))
        self.assertEqual(seen["path"], "/inspect/a+b c")
        self.assertEqual(seen["query"], {"q": ["a b"], "ids[]": ["é"]})
        self.assertEqual(seen["cookies"], {"a": "1", "b": "2"})
        self.assertEqual(seen["headers"]["x-twice"], ["1", "2"])

    def test_node_streams_continues_and_aborts(self) -> None:
        with self.served() as url:
            subprocess.run(["node", str(Path(__file__).with_name("node_client.js")), url], check=True,
                           env={**os.environ, "NODE_EXTRA_CA_CERTS": str(self.certificate)}, timeout=PATIENCE)

    def test_nginx_proxies_to_it_in_both_versions(self) -> None:
        port = free_port()
        with self.served() as url, self.nginx(f"""server {{
                listen 127.0.0.1:{port};
                location /old/ {{ proxy_pass {url}/; }}
                location /new/ {{ proxy_pass {url}/; proxy_http_version 1.1; proxy_request_buffering off; }}
                }}"""):
            for front in (f"http://127.0.0.1:{port}/old", f"http://127.0.0.1:{port}/new"):
                self.assertEqual(self.get(f"{front}/bytes/200000"), b"x" * 200_000)
                seen = json.loads(self.get("--upload-file", "-", f"{front}/inspect/x", sent=UPLOAD))
                self.assertEqual(seen["body_size"], len(UPLOAD))


class TlsTest(PlainTest):
    def server_flags(self) -> list[str]:
        return ["--cert", "site/server.pem", "--key", "site/server.key"]


def cpu_seconds(process_id: int) -> float:
    user, system = Path(f"/proc/{process_id}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


class CrowdTest(ProgramTest):
    @unittest.skipIf(is_sanitized("testbed"), "the sanitizer needs descriptors of its own")
    def test_more_connections_than_descriptors_wait_without_spinning(self) -> None:
        (self.site / "a").write_text("content")
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--root", "site") as server, ExitStack() as opened:
            process = server.process
            assert process.stderr is not None
            resource.prlimit(process.pid, resource.RLIMIT_NOFILE, (40, 40))
            first, *crowd, last = [opened.enter_context(closing(HTTPConnection(server.urls[0][7:], timeout=PATIENCE)))
                                   for _ in range(60)]
            for each in (first, *crowd, last):
                each.connect()
            self.assertIn("new connections must wait", process.stderr.readline())
            last.request("GET", "/plaintext")

            before = cpu_seconds(process.pid)
            time.sleep(0.5)
            self.assertLess(cpu_seconds(process.pid) - before, 0.1)
            first.request("GET", "/static/a")
            self.assertEqual(first.getresponse().status, 500)  # a cache would keep a 404
            self.assertIn("Too many open files", process.stderr.readline())

            for each in crowd:
                each.close()
            self.assertEqual(last.getresponse().read(), b"Hello, World!")
            process.terminate()
            opened.close()
            process.wait(PATIENCE)
            process.stderr.read()  # a slow run has the warning again


class StartTest(ProgramTest):
    def test_a_busy_port_is_one_line(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            self.assertRegex(self.complaint_of("testbed", "--listen", address), f"{address}.*in use")

    def test_a_bad_certificate_is_one_line(self) -> None:
        self.make_certificate("one")
        self.make_certificate("two")
        self.assertIn("site/no.pem", self.complaint_of("testbed", "--cert", "site/no.pem", "--key", "site/one.key"))
        self.assertIn("match", self.complaint_of("testbed", "--cert", "site/one.pem", "--key", "site/two.key"))


if __name__ == "__main__":
    unittest.main()
