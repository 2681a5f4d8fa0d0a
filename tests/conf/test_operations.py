"""xfserve's middleware, operations routes and kinds of listener."""

from __future__ import annotations

import base64
import gzip
import json
import os
import shutil
import socket
import subprocess
import time
import unittest
from contextlib import closing
from pathlib import Path

from http_calls import connect, fetch
from programs import ANY_PORT, BIN, PATIENCE, ProgramTest

CONF = Path(__file__).resolve().parents[2] / "conf"
TEXT = {"path": "/", "respond": {"body": "text " * 300}}


def basic(name: str, password: str) -> dict[str, str]:
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def operations(*names: str) -> list[object]:
    return [{"path": "/" + name, "operations": name} for name in names]


class Middleware(ProgramTest):
    def logged(self) -> list[tuple[str, int]]:
        lines = map(json.loads, (self.site / "log").read_text().splitlines())
        return [(line["client"], line["status"]) for line in lines]

    def test_middleware_runs_in_its_own_order_whatever_the_file_has(self) -> None:
        middleware = {"compression": {}, "bearer_auth": {"tokens": {"a": "token"}, "realm": "mine"},
                      "rate_limit": {"requests": 1, "period": "1h", "burst": 2}, "cors": {"origins": ["https://app"]},
                      "security_headers": {"referrer_policy": "no-referrer"}, "request_ids": {},
                      "access_log": {"format": "json", "file": "log"},
                      "trust_proxies": {"trusted_peers": ["127.0.0.1"]}}
        page = {"Origin": "https://app", "X-Forwarded-For": "192.0.2.1", "Accept-Encoding": "gzip"}
        with self.serving("xfserve", self.configure(middleware=middleware, routes=[TEXT])) as server:
            url = server.urls[0]
            fetch(url, method="OPTIONS", headers={**page, "Access-Control-Request-Method": "PUT"})
            refused = fetch(url, headers=page).headers
            self.assertEqual([refused[name] for name in ("WWW-Authenticate", "Access-Control-Allow-Origin",
                                                         "Referrer-Policy")],
                             ['Bearer realm="mine"', "https://app", "no-referrer"])
            self.assertIn("X-Request-Id", refused)
            page["Authorization"] = "Bearer token"
            self.assertEqual(gzip.decompress(fetch(url, headers=page).body), b"text " * 300)
            fetch(url, headers=page)
            fetch(url, headers={**page, "X-Forwarded-For": "192.0.2.2"})
        self.assertEqual(self.logged(), [("192.0.2.1", status) for status in (204, 401, 200, 429)]
                         + [("192.0.2.2", 200)])

    def test_a_route_has_its_own_middleware_and_limit_under_any_spelling(self) -> None:
        (self.site / "www/private").mkdir(parents=True)
        (self.site / "www/private/a").write_text("hidden")
        (self.site / "password").write_text("é 1 \r\n \r\n", encoding="utf-8-sig")
        os.environ["XFUTURE_PASSWORD"] = "two"
        guard = {"basic_auth": {"users": {"a": {"file": "password"}, "b": {"env": "XFUTURE_PASSWORD"}, "c": "three"}}}
        routes = [{"path": "/private/", "files": {"root": "www/private"}, "middleware": guard},
                  {"path": "/", "files": {"root": "www", "listing": True}},
                  {"path": "/large", "respond": {}, "max_body": 8, "middleware": {"request_ids": {}}}]
        with self.serving("xfserve", self.configure(routes=routes, limits={"max_body": 2})) as server:
            url = server.urls[0]
            for name, password in (("a", "é 1"), ("b", "two"), ("c", "three")):
                self.assertEqual(fetch(url, "/private/a", headers=basic(name, password)).body, b"hidden")
            self.assertEqual(fetch(url, "/private/a", headers=basic("a", "two")).status, 401)
            self.assertEqual(fetch(url, "/private", headers=basic("b", "two")).headers["Location"], "./private/")
            self.assertEqual(fetch(url).status, 200)
            for target in ("/private/a", "/%70rivate/a", "//private/a", "/./private/a", "/private%2Fa",
                           "/x/../private/a"):
                self.assertIn(fetch(url, target).status, (400, 401, 404), target)
            self.assertEqual([fetch(url, "/large", "POST", b"x" * size).status for size in (8, 9)], [200, 413])

    def test_a_stuck_upstream_meets_the_concurrency_limit_and_the_deadline(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as silent:
            silent.settimeout(PATIENCE)
            proxy = {"upstreams": [f"http://127.0.0.1:{silent.getsockname()[1]}"]}
            routes = [{"path": "/one", "proxy": proxy, "middleware": {"concurrency_limit": {"max_running": 1}}},
                      {"path": "/brief", "proxy": proxy, "middleware": {"deadline": {"limit": "10ms"}}}]
            with self.serving("xfserve", self.configure(routes=routes)) as server:
                with closing(connect(server.urls[0])) as first:
                    first.request("GET", "/one")
                    self.addCleanup(silent.accept()[0].close)
                    self.assertEqual([fetch(server.urls[0], to).status for to in ("/one", "/brief")], [503, 503])

    def test_a_listener_takes_the_client_from_the_proxy_protocol(self) -> None:
        file = self.configure(listeners=[{**ANY_PORT, "proxy_protocol_from": ["127.0.0.0/8"]}],
                              middleware={"access_log": {"format": "json", "file": "log"}})
        with self.serving("xfserve", file) as server, closing(connect(server.urls[0])) as connection:
            connection.send(b"PROXY TCP4 192.0.2.7 192.0.2.8 1000 80\r\n")
            connection.request("GET", "/")
            connection.getresponse().read()
        self.assertEqual(self.logged(), [("192.0.2.7", 404)])


class Operations(ProgramTest):
    def test_promtool_accepts_the_metrics(self) -> None:
        routes = [*operations("metrics"), {"path": '/a"\\é', "respond": {}, "middleware": {"request_ids": {}}},
                  {"path": "/b/", "respond": {"status": 418}, "middleware": {"request_ids": {}}}]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            for target in ("/a%22%5C%C3%A9", "/b/1", "/b/2", "/absent"):
                fetch(server.urls[0], target)
            page = fetch(server.urls[0], "/metrics").body.decode()
        for labels, count in (('"/a%22%5C%C3%A9",status="200"', 1), ('"/b",status="418"', 2), ('"",status="404"', 1)):
            self.assertIn(f'http_requests_total{{method="GET",route={labels}}} {count}\n', page)
        verdict = subprocess.run(["promtool", "check", "metrics"], input=page, capture_output=True, encoding="utf-8")
        self.assertEqual((verdict.returncode, verdict.stdout + verdict.stderr), (0, ""))

    def test_the_task_dump_shows_every_loop(self) -> None:
        with self.serving("xfserve", self.configure(threads=3, routes=operations("tasks"))) as server:
            self.assertEqual(len(json.loads(fetch(server.urls[0], "/tasks?format=json").body)), 3)

    def test_readiness_fails_first_while_requests_are_still_served(self) -> None:
        file = self.configure(timeouts={"shutdown_delay": "1h"}, routes=[*operations("live", "ready"), TEXT])
        with self.serving("xfserve", file) as server:
            self.assertEqual(fetch(server.urls[0], "/ready").status, 200)
            self.assertEqual(server.reload(), "xfserve: reloaded site/server.json\n")
            server.process.terminate()
            deadline = time.monotonic() + PATIENCE
            while fetch(server.urls[0], "/ready").status == 200:
                self.assertLess(time.monotonic(), deadline)
            self.assertIn("the server is shutting down", server.reload())
            self.assertEqual([fetch(server.urls[0], to).status for to in ("/ready", "/live", "/")], [503, 200, 200])


class Listeners(ProgramTest):
    def test_ipv6_is_served(self) -> None:
        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("there is no IPv6 loopback")
        with self.serving("xfserve", self.configure(listeners=[{"address": "[::1]:0"}], routes=[TEXT])) as server:
            self.assertEqual(fetch(server.urls[0]).status, 200)

    def test_tls_chooses_a_certificate_by_name_and_asks_for_the_clients(self) -> None:
        security = {**self.make_certificate("first"), "client_ca": self.make_certificate("client")["cert"],
                    "more_certificates": [self.make_certificate("second", "DNS:second.test")]}
        file = self.configure(http2=False, listeners=[{**ANY_PORT, "tls": security}], routes=[TEXT])
        with self.serving("xfserve", file) as server:
            where = server.urls[0].removeprefix("https://")
            self.assertEqual(self.curl("--connect-to", f"::{where}", "--cacert", "site/second.pem", "--cert",
                                       "site/client.pem", "--key", "site/client.key", "--output", os.devnull,
                                       "--write-out", "%{http_code} %{http_version}", "https://second.test"),
                             b"200 1.1")
            self.assertRaises(OSError, fetch, server.urls[0])

    def test_the_sample_for_systemd_serves_a_passed_socket_across_a_restart(self) -> None:
        self.assertIn("systemd passed no socket", self.complaint_of("xfserve", str(CONF / "systemd/server.json")))
        shutil.copy(CONF / "systemd/server.json", self.site)
        [name] = [line.split("=")[1] for line in (CONF / "systemd/xfserve.socket").read_text().splitlines()
                  if line.startswith("FileDescriptorName=")]
        script = f'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES={name} exec "$0" site/server.json 3<&0 </dev/null'
        with socket.create_server(("127.0.0.1", 0)) as held:
            for _ in range(2):
                with closing(connect(f"http://127.0.0.1:{held.getsockname()[1]}")) as early:
                    early.request("GET", "/health")
                    with subprocess.Popen(["sh", "-c", script, BIN / "xfserve"], cwd=self.folder, stdin=held.fileno(),
                                          stdout=subprocess.DEVNULL) as process:
                        try:
                            self.assertEqual(early.getresponse().read(), b"ok\n")
                        finally:
                            process.terminate()
                    self.assertEqual(process.returncode, 0)


if __name__ == "__main__":
    unittest.main()
