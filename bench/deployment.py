"""Measures the CPU time that xfserve spends on a request as people deploy it, beside nginx and HAProxy.

Each server speaks TLS, gets the eight fields that a browser sends, logs each request to a file, gives it an id and adds
four security fields to the answer. nginx buffers its log and keeps files open. HAProxy cannot buffer a log file.
"""

import http.client
import json
import os
import ssl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import proxy
import report
from http2 import CONNECTIONS, STREAMS, H2load
from processes import PATIENCE_SECONDS, BenchError, Running, Servers, run_suite
from suite import Case, Contender, Generator, begin_table, compare, parse_flags, set_up, suite_parser

BROWSER_FIELDS = {
    "user-agent": "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/126.0.0.0 "
                  "Safari/537.36",
    "accept": "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8",
    "accept-encoding": "gzip, deflate, br, zstd",
    "accept-language": "en-US,en;q=0.9",
    "referer": "https://www.example.com/articles/index.html",
    "cookie": "session=5f2b8c1e9a7d4036b1c8e2f4a6d90b37; theme=dark",
    "sec-fetch-mode": "navigate",
    "sec-fetch-site": "same-origin",
}
SECURITY_FIELDS = {
    "Content-Security-Policy": "frame-ancestors 'self'; object-src 'none'; base-uri 'self'",
    "Referrer-Policy": "strict-origin-when-cross-origin",
    "X-Content-Type-Options": "nosniff",
    "Strict-Transport-Security": "max-age=31536000",
}
HELLO = b"Hello, World!"
BODIES = {"/plaintext": HELLO, "/static/page.html": HELLO.rjust(4096), "/proxy/small": HELLO, "/small": HELLO}

NGINX_LOG_FORMAT = """log_format full '$remote_addr - - [$time_local] "$request" $status $body_bytes_sent '
    '"$http_referer" "$http_user_agent" $request_time "$request_id"';"""
NGINX_SERVER = """
access_log {log} full buffer=64k flush=50ms;
open_file_cache max=100;
add_header X-Request-Id $request_id;
{security}
location = /plaintext {{ default_type text/plain; return 200 "Hello, World!"; }}
location /static/ {{ alias {root}/; default_type text/html; }}
"""
HAPROXY_ROUTING = """
  log fd@{log} format raw local0
  log-format '%ci - - [%tr] %{{+Q}}r %ST %B %hr %Ta "%ID"'
  capture request header Referer len 200
  capture request header User-Agent len 200
  unique-id-format %[uuid()]
  unique-id-header X-Request-Id
  http-response set-header X-Request-Id %[unique-id]
{security}"""


@dataclass(frozen=True)
class Work:
    case: Case
    path: str
    middleware: str = "usual"  # or "none", or "all"
    peer: str = "nginx"


FIELD_FLAGS = tuple(f"--header={name}: {value}" for name, value in BROWSER_FIELDS.items())
HTTP2 = Case("", depth=STREAMS, tls=True, flags=FIELD_FLAGS)
HTTP1 = Case("", tls=True, flags=(*FIELD_FLAGS, "--h1"))
# With these, no two requests that come together are for the same file.
OTHER_FILES = [f"/static/page-{number}.html" for number in range(63)]
WORKS = {
    "h2": Work(replace(HTTP2, name="deployed, HTTP/2"), "/plaintext"),
    "h1": Work(replace(HTTP1, name="deployed, HTTP/1.1"), "/plaintext"),
    "file": Work(replace(HTTP2, name="deployed, 4 KiB file"), "/static/page.html"),
    "file-h1": Work(replace(HTTP1, name="deployed, 4 KiB file, HTTP/1.1"), "/static/page.html"),
    "files": Work(replace(HTTP2, name="deployed, 64 files of 4 KiB, 1 connection",
                          flags=(*FIELD_FLAGS, "--clients=1", *OTHER_FILES)), "/static/page.html"),
    "all": Work(replace(HTTP2, name="seven middleware, HTTP/2"), "/plaintext", "all"),
    "proxy": Work(replace(HTTP2, name="deployed proxy"), "/proxy/small"),
    "proxy-haproxy": Work(replace(HTTP2, name="deployed proxy"), "/proxy/small", peer="HAProxy"),
    "bare-h2": Work(replace(HTTP2, name="no middleware, HTTP/2"), "/plaintext", "none"),
    "bare-h1": Work(replace(HTTP1, name="no middleware, HTTP/1.1"), "/plaintext", "none"),
    "bare-file": Work(replace(HTTP2, name="no middleware, 4 KiB file"), "/static/page.html", "none"),
}
HEADLINE = ("h2", "h1", "file", "all", "proxy", "proxy-haproxy")


@dataclass(frozen=True)
class Logging(Running):
    log: Path


class CheckedLoad(H2load):
    """Refuses a run in which a server that logs has not written a line for each request."""

    def measure(self, server: Running, path: str, case: Case) -> report.Sample:
        sample, answered = self.run(server, path, case)
        if isinstance(server, Logging):
            await_lines(server.log, answered)
            os.truncate(server.log, 0)
        return sample


def await_lines(log: Path, count: int, holding: str = "\n") -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (found := log.read_bytes().count(holding.encode())) < count:
        if time.monotonic() > deadline:
            raise BenchError(f"{log.name} has {found} lines for {count} requests")
        time.sleep(0.03)


def checked(server: Running, log: Path, path: str) -> Logging:
    """Makes sure that the server does all of the work."""
    trusting = ssl.create_default_context(cafile=log.with_name("cert.pem"))
    trusting.check_hostname = False
    client = http.client.HTTPSConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS, context=trusting)
    client.request("GET", path, headers=BROWSER_FIELDS)
    answer = client.getresponse()
    request_id = answer.getheader("X-Request-Id", "")
    has_fields = all(answer.getheader(name) == value for name, value in SECURITY_FIELDS.items())
    if answer.read() != BODIES[path] or not has_fields or len(request_id) < 32:
        raise BenchError(f"the server of {log.name} gave another answer for {path}: {answer.getheaders()}")
    client.close()
    for logged in (request_id, path, BROWSER_FIELDS["user-agent"], BROWSER_FIELDS["referer"]):
        await_lines(log, 1, logged)
    return Logging(server.pid, server.port, log)


def fresh_log(servers: Servers, name: str) -> Path:
    log = servers.scratch / f"{name}.log"
    log.write_bytes(b"")
    return log


@contextmanager
def xfserve(servers: Servers, _tls: bool, work: Work, upstream_port: int) -> Iterator[Running]:
    log, file = fresh_log(servers, "xfserve"), servers.scratch / "deployed.json"
    routes = [{"path": "/plaintext", "respond": {"body": HELLO.decode()}},
              {"path": "/static/", "files": {"root": "www"}},
              {"path": "/proxy/", "proxy": {"upstreams": [f"http://127.0.0.1:{upstream_port}"]}}]
    middleware: dict[str, object] = {}
    if work.middleware != "none":
        middleware |= {"access_log": {"file": str(log)}, "request_ids": {}, "security_headers": {}}
    if work.middleware == "all":
        routes.append({"path": "/metrics", "operations": "metrics"})
        middleware |= {"rate_limit": {"requests": 100_000_000}, "deadline": {"limit": "30s"}, "compression": {}}
    listener = {"address": "127.0.0.1:0", "tls": {"cert": "cert.pem", "key": "key.pem"}}
    file.write_text(json.dumps({"listeners": [listener], "middleware": middleware, "routes": routes}))
    with servers.xfserve(file) as running:
        yield checked(running, log, work.path) if middleware else running


@contextmanager
def nginx(servers: Servers, tls: bool, work: Work, upstream_port: int) -> Iterator[Running]:
    log = fresh_log(servers, "nginx")
    security = "\n".join(f'add_header {name} "{value}";' for name, value in SECURITY_FIELDS.items())
    passing = proxy.NGINX_LOCATION.replace("}", "  proxy_set_header X-Request-Id $request_id;\n}")
    server = NGINX_SERVER.format(log=log, security=security, root=servers.scratch / "www") + passing
    with servers.nginx(tls, server, proxy.NGINX_UPSTREAM.format(port=upstream_port) + NGINX_LOG_FORMAT) as running:
        yield checked(running, log, work.path)


@contextmanager
def haproxy(servers: Servers, tls: bool, work: Work, upstream_port: int) -> Iterator[Running]:
    log = fresh_log(servers, "haproxy")
    security = "\n".join(f'  http-response set-header {name} "{value}"' for name, value in SECURITY_FIELDS.items())
    with log.open("ab") as appending:
        routing = (HAPROXY_ROUTING.format(log=appending.fileno(), security=security)
                   + proxy.HAPROXY_ROUTING.format(port=upstream_port, scheme="https"))
        with servers.haproxy(tls, routing, [appending.fileno()]) as running:
            yield checked(running, log, work.path)


def rows(servers: Servers, load: Generator, pairs: int, names: Sequence[str]) -> Iterator[report.Row]:
    (servers.scratch / "www").mkdir(exist_ok=True)
    for path in ("/static/page.html", *OTHER_FILES):
        (servers.scratch / "www" / Path(path).name).write_bytes(BODIES["/static/page.html"])
    with proxy.upstream(servers.bin_dir, load.core) as port:
        for work in (WORKS[name] for name in names):
            # HAProxy is spared dropping a prefix.
            start, peers = (haproxy, replace(work, path="/small")) if work.peer == "HAProxy" else (nginx, work)
            yield compare(servers, CheckedLoad(load), work.case,
                          Contender("xfserve", partial(xfserve, work=work, upstream_port=port), work.path),
                          Contender(work.peer, partial(start, work=peers, upstream_port=port), peers.path), pairs)


def main() -> None:
    flags = parse_flags(suite_parser("deployment", __doc__, WORKS))
    with set_up(flags) as (servers, load):
        begin_table(flags, f"The server's CPU time for a request, with {CONNECTIONS} connections, of {STREAMS} streams "
                           "in HTTP/2. The peer always has its log, ids and fields on")
        for row in rows(servers, load, flags.pairs, flags.cases):
            print(row, flush=True)


if __name__ == "__main__":
    run_suite(main)
