"""Measures the CPU time that testbed spends on a request as a reverse proxy, beside nginx and HAProxy.

Each proxy keeps its upstream connections, passes Host on and adds the three X-Forwarded fields. The upstream is an
xfserve on the generator's core.
"""

import json
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from processes import Running, Servers, run_suite, servers_on
from suite import CONNECTIONS, Case, Contender, begin_table, compare, parse_flags, set_up, suite_parser

CASES = {
    "plain": (Case("plain"), "small"),
    "tls": (Case("TLS", tls=True), "small"),
    "large": (Case("64 KiB body"), "large"),
}
MATCHES = {"nginx": ("xfuture", "nginx"), "haproxy": ("xfuture", "HAProxy"), "asio": ("xfuture on Asio", "nginx")}

NGINX_UPSTREAM = "upstream app {{ server 127.0.0.1:{port}; keepalive 1024; keepalive_requests 1000000000; }}"
NGINX_LOCATION = """
location /proxy/ {
  proxy_pass http://app/;
  proxy_http_version 1.1;
  proxy_buffers 8 16k;
  proxy_set_header Connection "";
  proxy_set_header Host $http_host;
  proxy_set_header X-Forwarded-For $remote_addr;
  proxy_set_header X-Forwarded-Proto $scheme;
  proxy_set_header X-Forwarded-Host $http_host;
}"""

HAPROXY_ROUTING = """
  http-reuse always
  option forwardfor
  http-request set-header X-Forwarded-Proto {scheme}
  http-request set-header X-Forwarded-Host %[req.hdr(host)]
  server app 127.0.0.1:{port}
"""


@contextmanager
def upstream(bin_dir: Path, core: int) -> Iterator[int]:
    routes = [{"path": f"/{name}", "respond": {"body": "Hello, World!".rjust(size)}}
              for name, size in (("small", 0), ("large", 65_536))]
    with servers_on(bin_dir, core) as servers:
        file = servers.scratch / "server.json"
        file.write_text(json.dumps({"listeners": [{"address": "127.0.0.1:0"}], "routes": routes}))
        with servers.xfserve(file) as running:
            yield running.port


def contender(name: str, port: int, route: str) -> Contender:
    def haproxy(servers: Servers, tls: bool) -> AbstractContextManager[Running]:
        return servers.haproxy(tls, HAPROXY_ROUTING.format(port=port, scheme="https" if tls else "http"))

    if name == "HAProxy":
        return Contender(name, haproxy, f"/{route}")  # it is spared dropping a prefix
    if name == "nginx":
        nginx = partial(Servers.nginx, location=NGINX_LOCATION, upstream=NGINX_UPSTREAM.format(port=port))
        return Contender(name, nginx, f"/proxy/{route}")
    testbed = partial(Servers.testbed, driver="uring" if name == "xfuture" else "asio",
                      flags=["--upstream", f"http://127.0.0.1:{port}"])
    return Contender(name, testbed, f"/proxy/{route}")


def main() -> None:
    flags = parse_flags(suite_parser("proxy", __doc__, CASES, MATCHES,
                                     "xfuture against nginx, against HAProxy, and on its Asio driver against nginx"))
    with set_up(flags) as (proxies, load), upstream(flags.bin, load.core) as port:
        begin_table(flags, f"The proxy's CPU time for a request, with {CONNECTIONS} connections")
        for match in flags.matches:
            for case, route in (CASES[name] for name in flags.cases):
                a, b = (contender(name, port, route) for name in MATCHES[match])
                print(compare(proxies, load, case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
