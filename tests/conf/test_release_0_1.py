"""The files of release 0.1 still load, and mean what they did. Those in release_0_1/ must never change."""

from __future__ import annotations

import base64
import re
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from configurations import SECRET, ConfigurationTest
from http_calls import fetch

FILES = Path(__file__).resolve().parent / "release_0_1"
UPGRADE = {"Connection": "Upgrade", "Upgrade": "websocket", "Sec-WebSocket-Version": "13",
           "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA=="}


class OldFiles(ConfigurationTest):
    @contextmanager
    def running(self, name: str, upstream: str = "") -> Iterator[list[str]]:
        """Yields its URLs. Only its addresses change, and it neither asks Redis nor delays its shutdown."""
        text = (FILES / name).read_text(encoding="utf-8").replace('"shutdown_delay": "5s",', "")
        text = re.sub(r', "redis": \{.*?\}', "", text)
        text = re.sub(r"http://127.0.0.1:900\d", upstream or "http://" + self.refusing_address(), text)
        text, listeners = re.subn(r'"address": ".*?"', '"address": "127.0.0.1:0"', text)
        with self.serving("xfserve", self.install(text), listeners=listeners) as server:
            yield server.urls

    @contextmanager
    def upstream(self) -> Iterator[str]:
        """It answers with the target that it got, in Location."""
        route = {"path": "/", "redirect": {"to": "/got{target}"}}
        with self.serving("xfserve", self.configure(routes=[route])) as server:
            yield server.urls[0]

    def test_each_passes_the_check_without_a_warning(self) -> None:
        files = sorted(FILES.glob("*.json"))
        self.assertEqual(len(files), 7)
        for file in files:
            with self.subTest(file.name):
                self.check(self.install(file.read_text(encoding="utf-8")))

    def test_the_demo(self) -> None:
        with self.running("demo.json") as (plain, secure):
            self.assertEqual([fetch(url, "/health").body for url in (plain, secure)], [b"ok\n"] * 2)
            page = fetch(plain, "/any/path")
            self.assertEqual((page.body, page.headers["Content-Type"]), (SECRET.encode(), "text/html; charset=utf-8"))
            self.assertEqual(fetch(plain, "/chat/lobby", headers=UPGRADE).status, 101)

    def test_the_site(self) -> None:
        with self.running("site.json") as (url, _):
            moved, page = fetch(url, "/old-page"), fetch(url, "/orders/7", headers={"Accept": "text/html"})
            self.assertEqual((moved.status, moved.headers["Location"]), (308, "/"))
            self.assertEqual((page.body, page.headers["Cache-Control"], page.headers["X-Content-Type-Options"]),
                             (SECRET.encode(), "no-cache", "nosniff"))

    def test_the_gateway(self) -> None:
        with self.upstream() as upstream, self.running("gateway.json", upstream) as [url]:
            fields = fetch(url, "/api/users?page=2", headers={"Origin": "https://app.example"}).headers
            self.assertEqual((fields["Location"], fields["Access-Control-Allow-Origin"]),
                             ("/got/users?page=2", "https://app.example"))
            self.assertIn("X-Request-Id", fields)
            self.assertEqual([fetch(url, path).status for path in ("/health", "/ready", "/metrics", "/other")],
                             [200, 200, 401, 404])
            self.assertEqual(fetch(url, "/metrics", headers={"Authorization": "Bearer change-me"}).status, 200)

    def test_the_file_for_systemd(self) -> None:
        with self.running("systemd.json") as [url]:
            self.assertEqual([fetch(url, path).body for path in ("/health", "/")], [b"ok\n", b"xfserve is running\n"])

    def test_the_manual(self) -> None:
        with self.upstream() as upstream, self.running("manual.json", upstream) as (url, secure):
            (self.site / "www/a.txt").write_text("file")
            self.assertEqual(fetch(secure, "/a.txt", ca_file=self.site / "example.pem").body, b"file")
            self.assertEqual([fetch(url, path).headers["Location"] for path in ("/api", "/old/a")], ["/got/", "/"])
            self.assertEqual(fetch(url, "/old/", "POST", headers={"Content-Length": str(2**20 + 1)}).status, 413)
        with self.running("manual_routes.json") as [url]:
            (self.site / "private/a.txt").touch()
            for user, status in {"admin": 200, "backup": 200, "other": 401}.items():
                login = {"Authorization": "Basic " + base64.b64encode(f"{user}:{SECRET}".encode()).decode()}
                self.assertEqual(fetch(url, "/private/a.txt", headers=login).status, status)


if __name__ == "__main__":
    unittest.main()
