"""HTTP/2 with real peers: clients of testbed, servers for xfetch, and both around xfserve's proxy."""

from __future__ import annotations

import json
import os
import random
import re
import subprocess
import unittest
from collections.abc import Iterator
from contextlib import contextmanager

from browser import chromium
from programs import BIN, PATIENCE, ProgramTest, free_port

CONTENT = random.Random(1).randbytes(3_000_000)
TRUST = ("--cacert", "site/server.pem")

# While one request waits, others finish. Then it is aborted, and a WebSocket echoes.
PAGE_SCRIPT = """
const done = arguments[0];
const until = async (name, count) => { while ((await (await fetch('/stats')).json())[name] != count); };
(async () => {
  const leaving = new AbortController();
  for (let count = 0; count < 20; ++count) fetch('/delay/1000000?' + count, {signal: leaving.signal}).catch(() => {});
  await until('running', 20);
  const text = 'é'.repeat(500000);
  const echoed = await (await fetch('/echo', {method: 'POST', body: text})).text();
  leaving.abort();
  await until('cancelled', 20);
  const socket = new WebSocket('wss://' + location.host + '/ws');
  socket.onopen = () => socket.send(text);
  const message = await new Promise((resolve, reject) => { socket.onmessage = resolve; socket.onerror = reject; });
  socket.close(1000);
  const ending = await new Promise(resolve => socket.onclose = resolve);
  return [performance.getEntriesByType('navigation')[0].nextHopProtocol, echoed == text, message.data == text,
          ending.code];
})().then(done, failure => done(String(failure)));
"""


class PlainTest(ProgramTest):
    secure = False

    def setUp(self) -> None:
        super().setUp()
        self.tls = self.make_certificate("server") if self.secure else None
        self.version_flags = ["--http2", *TRUST] if self.secure else ["--http2-prior-knowledge"]
        (self.site / "large.bin").write_bytes(CONTENT)

    @contextmanager
    def served(self) -> Iterator[str]:
        flags = ["--cert", "site/server.pem", "--key", "site/server.key"] if self.secure else []
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--threads", "2", *flags) as server:
            yield server.urls[0]

    def printed_by(self, *command: str) -> bytes:
        outcome = subprocess.run(command, cwd=self.folder, capture_output=True, timeout=PATIENCE)
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return outcome.stdout

    def xfetch(self, *arguments: str) -> bytes:
        return self.printed_by(str(BIN / "xfetch"), "--noproxy", "*", *self.version_flags, *arguments)

    def fields_seen_by_nghttp(self, *arguments: str) -> list[str]:
        printed = self.printed_by("nghttp", "--verbose", "--null-out", *arguments).decode()
        return re.findall(r"recv \(stream_id=\d+\) (.*)", printed)

    def test_curl_uploads_downloads_and_reads_a_refusal(self) -> None:
        with self.served() as url:
            def get(*arguments: str, sent: bytes = b"") -> bytes:
                return self.curl(*self.version_flags, *arguments, sent=sent)

            self.assertEqual(get("--write-out", " %{http_version}", f"{url}/plaintext"), b"Hello, World! 2")
            self.assertEqual(get("--data-binary", "@-", f"{url}/echo", sent=CONTENT), CONTENT)
            self.assertEqual(get("--upload-file", "-", f"{url}/echo", sent=CONTENT), CONTENT)
            seen = json.loads(get("--header", "Cookie: a=1", "--header", "Cookie: b=2", f"{url}/inspect/x"))
            self.assertEqual(seen["cookies"], {"a": "1", "b": "2"})
            self.assertEqual(get("--data-binary", "@-", "--output", os.devnull, "--write-out", "%{http_code}",
                                 f"{url}/inspect/x", sent=CONTENT * 4), b"413")

    def test_nghttp_has_its_padding_continuations_small_windows_and_trailers_served(self) -> None:
        with self.served() as url:
            self.assertEqual(self.printed_by("nghttp", "--padding=200", "--continuation", "--window-bits=12",
                                             "--header-table-size=0", "--data=site/large.bin", f"{url}/echo"), CONTENT)
            seen = self.fields_seen_by_nghttp("--data=site/large.bin", "--trailer=x-sum: 1", f"{url}/echo")
        self.assertEqual((seen[0], seen[-1]), (":status: 200", "x-sum: 1"))

    def test_h2load_has_every_request_answered(self) -> None:
        with self.served() as url:
            printed = self.printed_by("h2load", "--requests=3000", "--clients=4", "--max-concurrent-streams=200",
                                      f"{url}/plaintext", f"{url}/delay/1", f"{url}/bytes/10000")
        self.assertRegex(printed, rb"(?s)protocol: h2.* 3000 succeeded.* 3000 2xx")

    def test_xfetch_talks_to_nghttpd(self) -> None:
        with self.nghttpd("--echo-upload", "--padding=200", "--trailer=x-sum: 1", tls=self.tls) as url:
            head, _, rest = self.xfetch("--include", f"{url}/large.bin").partition(b"\r\n\r\n")
            self.assertRegex(head, rb"^HTTP/2 200 ?\r\n")
            self.assertEqual(rest, CONTENT + b"x-sum: 1\r\n")
            self.assertEqual(self.xfetch("--data-binary", "@site/large.bin", url, url), CONTENT * 2)

    def test_xfetch_talks_to_nginx_which_retires_each_connection_after_two_requests(self) -> None:
        port = free_port()
        url = f"{'https' if self.secure else 'http'}://127.0.0.1:{port}"
        security = "ssl; ssl_certificate site/server.pem; ssl_certificate_key site/server.key" if self.secure else ""
        with self.served() as upstream, self.nginx(f"""server {{
                listen 127.0.0.1:{port} http2 {security};
                root site;
                keepalive_requests 2;
                location /count {{ return 200 "$server_protocol $connection_requests,"; }}
                location /inspect {{ proxy_pass {upstream}; }}
                }}"""):
            self.assertEqual(self.xfetch(*[f"{url}/count"] * 3), b"HTTP/2.0 1,HTTP/2.0 2,HTTP/2.0 1,")
            self.assertEqual(self.xfetch(f"{url}/large.bin"), CONTENT)
            seen = json.loads(self.xfetch("--data-binary", "@site/large.bin", f"{url}/inspect/x"))
            self.assertEqual(seen["body_size"], len(CONTENT))
            if self.secure:
                self.assertEqual(self.xfetch("--http1.1", f"{url}/count"), b"HTTP/1.1 1,")

    def test_trailers_of_nghttpd_reach_nghttp_through_the_proxy(self) -> None:
        proxy: dict[str, object] = {"tls": {"ca": "server.pem"}} if self.secure else {"http2": "prior_knowledge"}
        with self.nghttpd("--echo-upload", "--trailer=grpc-status: 0", tls=self.tls) as upstream:
            proxy["upstreams"] = [upstream]
            with self.serving("xfserve", self.configure(routes=[{"path": "/", "proxy": proxy}])) as front:
                self.assertEqual(self.printed_by("nghttp", "--data=site/large.bin", front.urls[0]), CONTENT)
                seen = self.fields_seen_by_nghttp(f"{front.urls[0]}/large.bin")
        self.assertEqual((seen[0], *seen[-1:]), (":status: 200", "grpc-status: 0"))
        self.assertIn("via: 2 xfuture", seen)


class TlsTest(PlainTest):
    secure = True

    def test_chromium_multiplexes_aborts_and_opens_a_websocket_on_a_stream(self) -> None:
        with chromium(self.folder / "profile") as browser, self.served() as url:
            browser.open_tab(f"{url}/plaintext")
            self.assertEqual(browser.call("POST", "/execute/async", script=PAGE_SCRIPT, args=[]),
                             ["h2", True, True, 1000])
            (handshake,) = browser.events("Network.webSocketHandshakeResponseReceived")
            self.assertEqual(handshake["response"]["status"], 200)


if __name__ == "__main__":
    unittest.main()
