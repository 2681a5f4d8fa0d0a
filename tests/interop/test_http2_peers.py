"""HTTP/2 with Node in both roles, and with an nginx that keeps retiring its connections."""

from __future__ import annotations

import random
import subprocess
import unittest
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

from http_calls import connect
from programs import PATIENCE, ProgramTest, free_port

NODE = ("node", str(Path(__file__).with_name("node_http2.js")))
CLIENTS = 50
REQUESTS = 2500


class PeerTest(ProgramTest):
    @contextmanager
    def proxy_to(self, upstream: str) -> Iterator[str]:
        proxy = {"upstreams": [upstream], "http2": "prior_knowledge"}
        with self.serving("xfserve", self.configure(routes=[{"path": "/", "proxy": proxy}])) as front:
            yield front.urls[0]


class NodeTest(PeerTest):
    @contextmanager
    def node_server(self) -> Iterator[str]:
        with subprocess.Popen([*NODE, "serve"], stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                assert server.stdout is not None
                yield server.stdout.readline().strip()
            finally:
                server.kill()

    def told_by_node(self, url: str) -> str:
        return subprocess.run([*NODE, url], stdout=subprocess.PIPE, encoding="utf-8", check=True,
                              timeout=PATIENCE).stdout

    def test_its_client_streams_both_ways_with_trailers(self) -> None:
        with self.serving("testbed", "--listen", "127.0.0.1:0") as server:
            self.assertEqual(self.told_by_node(server.urls[0]), "hints: \n")

    def test_its_server_echoes_to_xfetch(self) -> None:
        content = random.Random(1).randbytes(1_000_000).hex()
        (self.site / "upload").write_text(content)
        with self.node_server() as url:
            self.assertEqual(self.output_of("xfetch", "--noproxy", "*", "--http2-prior-knowledge", "--data-binary",
                                            "@site/upload", url, url), content * 2)

    def test_its_client_reaches_its_server_through_the_proxy_with_early_hints(self) -> None:
        with self.node_server() as upstream, self.proxy_to(upstream) as url:
            self.assertEqual(self.told_by_node(url), "hints: </a.css>\n")


class GoawayTest(PeerTest):
    def check_that_each_arrives_once(self, per_connection: int, method: str, body: bytes | None) -> None:
        port = free_port()

        # Only a request that nginx passes on has its body read, so it passes each on to itself.
        with self.nginx(f"""log_format seen '$request_uri $content_length';
                server {{
                  listen 127.0.0.1:{port} http2;
                  keepalive_requests {per_connection};
                  client_body_buffer_size 64k;
                  location / {{ proxy_pass http://unix:{self.folder}/inner.sock; }}
                }}
                server {{
                  listen unix:{self.folder}/inner.sock;
                  access_log seen.log seen;
                  return 200 $request_uri;
                }}"""), self.proxy_to(f"http://127.0.0.1:{port}") as url:
            def ask(first: int) -> list[str]:
                outcomes = []
                with closing(connect(url)) as connection:
                    for number in range(first, REQUESTS, CLIENTS):
                        connection.request(method, f"/{number}", body)
                        answer = connection.getresponse()
                        outcomes.append("ok" if answer.read() == f"/{number}".encode() else str(answer.status))
                return outcomes

            with ThreadPoolExecutor(CLIENTS) as clients:
                outcomes = Counter(each for part in clients.map(ask, range(CLIENTS)) for each in part)
        self.assertEqual(outcomes, {"ok": REQUESTS})
        self.assertEqual(Counter((self.folder / "seen.log").read_text().splitlines()),
                         {f"/{number} {len(body) if body else '-'}": 1 for number in range(REQUESTS)})

    def test_every_get_is_answered_at_five_for_each_connection(self) -> None:
        self.check_that_each_arrives_once(5, "GET", None)

    def test_every_post_is_answered_at_a_hundred_for_each_connection(self) -> None:
        self.check_that_each_arrives_once(100, "POST", bytes(20_000))


if __name__ == "__main__":
    unittest.main()
