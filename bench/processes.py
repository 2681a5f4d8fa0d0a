"""Starts and stops the servers that the benchmark measures. Each has one thread, on one core, on 127.0.0.1."""

from __future__ import annotations

import json
import os
import re
import resource
import select
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path

PATIENCE_SECONDS = 10

NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 2048; }}
http {{
  access_log off;
  server_tokens off;
  keepalive_requests 1000000000;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  ssl_protocols TLSv1.3;
  ssl_ecdh_curve X25519:prime256v1;
  ssl_certificate cert.pem;
  ssl_certificate_key key.pem;
  {upstream}
  server {{
    listen 127.0.0.1:{port} {ssl};
    {location}
  }}
}}
"""
NGINX_PLAINTEXT = 'location = /plaintext { default_type text/plain; return 200 "Hello, World!"; }'

HAPROXY_CONFIG = """
global
  nbthread 1
  maxconn 1000
listen measured
  mode http
  timeout connect 5s
  timeout client 60s
  timeout server 60s
  bind fd@{descriptor} {ssl}
{routing}"""


class BenchError(Exception):
    """A failure that one line explains."""


@dataclass(frozen=True)
class Running:
    pid: int
    port: int


class Servers:
    """Runs the programs in `bin_dir` on `core`, and keeps their files in `scratch`."""

    def __init__(self, bin_dir: Path, scratch: Path, core: int) -> None:
        self.bin_dir = bin_dir
        self.scratch = scratch
        self._core = core
        self._tls_flags = ["--cert", str(scratch / "cert.pem"), "--key", str(scratch / "key.pem")]
        made = subprocess.run(
            ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "1",
             "-subj", "/CN=localhost", "-out", "cert.pem", "-keyout", "key.pem"],
            cwd=scratch, capture_output=True, text=True)
        if made.returncode != 0:
            raise BenchError(f"openssl made no certificate: {made.stderr.strip()}")

    def testbed(self, tls: bool, driver: str, flags: Sequence[str] = (),
                threads: int = 1) -> AbstractContextManager[Running]:
        return self.program(tls, self.bin_dir / "testbed", ["--threads", str(threads), *flags], driver)

    def program(self, tls: bool, file: Path, flags: Sequence[str] = (),
                driver: str | None = None) -> AbstractContextManager[Running]:
        """One that takes testbed's --listen, --cert and --key, and says where it listens as testbed does."""
        environment = {"XFUTURE_DRIVER": driver} if driver else {}
        return self._announcing(file, ["--listen", "127.0.0.1:0", *flags], tls, environment)

    def xfserve(self, file: Path) -> AbstractContextManager[Running]:
        return self._announcing(self.bin_dir / "xfserve", [str(file)], False, {})

    def h2o(self, tls: bool) -> AbstractContextManager[Running]:
        return self._announcing(self.bin_dir / "h2o_peer", [], tls, {})

    @contextmanager
    def nginx(self, tls: bool, location: str = NGINX_PLAINTEXT, upstream: str = "") -> Iterator[Running]:
        port = _free_port()
        config = NGINX_CONFIG.format(port=port, ssl="ssl http2" if tls else "", location=location, upstream=upstream)
        (self.scratch / "nginx.conf").write_text(config)
        pid_file = self.scratch / "nginx.pid"  # written once the port is bound
        pid_file.unlink(missing_ok=True)
        with self._started(["nginx", "-p", str(self.scratch), "-c", "nginx.conf", "-e", "stderr"]) as process:
            _await_start("nginx", process, pid_file.exists)
            yield Running(process.pid, port)

    @contextmanager
    def nghttpd(self, tls: bool) -> Iterator[Running]:
        """It serves only files, and keeps them open."""
        port = _free_port()
        (self.scratch / "plaintext").write_text("Hello, World!")
        security = [str(self.scratch / name) for name in ("key.pem", "cert.pem")] if tls else ["--no-tls"]
        command = ["nghttpd", "--address=127.0.0.1", f"--htdocs={self.scratch}", str(port), *security]
        with self._started(command) as process:
            _await_start("nghttpd", process, lambda: _takes_connections(port))
            yield Running(process.pid, port)

    @contextmanager
    def haproxy(self, tls: bool, routing: str, descriptors: Sequence[int] = ()) -> Iterator[Running]:
        both, config = self.scratch / "both.pem", self.scratch / "haproxy.cfg"
        both.write_text("".join((self.scratch / name).read_text() for name in ("cert.pem", "key.pem")))
        with socket.create_server(("127.0.0.1", 0)) as listening:
            ssl = f"ssl crt {both} curves X25519:prime256v1 alpn h2,http/1.1" if tls else ""
            config.write_text(HAPROXY_CONFIG.format(descriptor=listening.fileno(), ssl=ssl, routing=routing))
            with self._started(["haproxy", "-db", "-f", str(config)], [listening.fileno(), *descriptors]) as process:
                port = listening.getsockname()[1]
                listening.close()
                yield Running(process.pid, port)

    @contextmanager
    def redis(self) -> Iterator[Running]:
        port = _free_port()
        command = ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--dir", str(self.scratch)]
        with self._started(command) as process:
            _await_start("redis-server", process, lambda: _takes_connections(port))
            yield Running(process.pid, port)

    @contextmanager
    def _announcing(self, file: Path, flags: list[str], tls: bool, environment: dict[str, str]) -> Iterator[Running]:
        with self._started([str(file), *flags, *(self._tls_flags if tls else [])], (), **environment) as process:
            yield Running(process.pid, _announced_port(file.name, process))

    @contextmanager
    def _started(self, command: list[str], descriptors: Sequence[int] = (),
                 **environment: str) -> Iterator[subprocess.Popen[str]]:
        with subprocess.Popen(pinned(self._core, command), env={**os.environ, **environment}, stdout=subprocess.PIPE,
                              text=True, pass_fds=descriptors) as process:
            try:
                yield process
            finally:
                process.kill()


@contextmanager
def servers_on(bin_dir: Path, core: int) -> Iterator[Servers]:
    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        yield Servers(bin_dir, Path(scratch), core)


def run_suite(main: Callable[[], None]) -> None:
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)


def two_cores() -> tuple[int, int]:
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("the server and its load need a core each, and only one is available")
    # The first and the last are not hyper-threads of one core under either of the usual numberings.
    return cores[0], cores[-1]


def pinned(core: int, command: list[str]) -> list[str]:
    return ["taskset", "--cpu-list", str(core), *command]


def figures_of(core: int, command: list[str], **environment: str) -> dict[str, float]:
    """Runs a measuring program, which prints one JSON object."""
    run = subprocess.run(pinned(core, command), env={**os.environ, **environment}, capture_output=True, text=True)
    if run.returncode != 0:
        raise BenchError(f"{' '.join(command)}: {run.stderr.strip()}")
    return dict(json.loads(run.stdout))


def allow_sockets(count: int) -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < count + 100:
        raise BenchError(f"{count:,} sockets need more open files than the hard limit of {most}; see ulimit -Hn")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def _announced_port(name: str, process: subprocess.Popen[str]) -> int:
    assert process.stdout is not None
    readable, _, _ = select.select([process.stdout], [], [], PATIENCE_SECONDS)
    announcement = re.match(r"listening on https?://127\.0\.0\.1:(\d+)", process.stdout.readline() if readable else "")
    if announcement is None:
        raise BenchError(f"{name} did not say where it listens")
    return int(announcement[1])


def _await_start(name: str, process: subprocess.Popen[str], has_started: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not has_started():
        if process.poll() is not None or time.monotonic() > deadline:
            raise BenchError(f"{name} did not start")
        time.sleep(0.01)


def _takes_connections(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def _free_port() -> int:
    """nginx and nghttpd do not take port 0. The port stays bound, so that no other socket is given it meanwhile."""
    held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("127.0.0.1", 0))
    port: int = held.getsockname()[1]
    held.detach()
    return port
