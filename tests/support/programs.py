"""Runs the built programs, which are in the folder that XFUTURE_BIN names."""

from __future__ import annotations

import json
import os
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

BIN = Path(os.environ["XFUTURE_BIN"]).resolve()
PATIENCE = 60  # seconds; only a broken program takes this long
ANY_PORT: dict[str, Any] = {"address": "127.0.0.1:0"}


@dataclass
class Server:
    process: subprocess.Popen[str]
    urls: list[str]

    def next_error(self) -> str:
        """Waits for a line on standard error."""
        assert self.process.stderr is not None
        return self.process.stderr.readline()

    def reload(self) -> str:
        self.process.send_signal(signal.SIGHUP)
        return self.next_error()


NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{ }}
http {{
  access_log off;
  client_max_body_size 0;
  client_body_temp_path temp;
  fastcgi_temp_path temp;
  proxy_temp_path temp;
  scgi_temp_path temp;
  uwsgi_temp_path temp;
  {content}
}}
"""


def is_sanitized(program: str) -> bool:
    return b"__asan_init" in (BIN / program).read_bytes()


def free_port(on_every_address: bool = False) -> int:
    """For a peer that does not take port 0. The port stays bound until the process ends, so the kernel gives it to no
    other socket meanwhile, not even across a restart. A server that sets SO_REUSEADDR can still listen there.
    A port that is free on 127.0.0.1 may be taken on ::1 or 127.0.0.2, unless `on_every_address` is set."""
    if on_every_address and socket.has_dualstack_ipv6():
        held = socket.socket(socket.AF_INET6)
        held.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, 0)
    else:
        held = socket.socket()
    held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    held.bind(("" if on_every_address else "127.0.0.1", 0))
    port: int = held.getsockname()[1]
    held.detach()
    return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class ProgramTest(unittest.TestCase):
    """The programs run in a scratch folder, and their configuration is in site/ below it."""

    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.site = self.folder / "site"
        self.site.mkdir()

    def refusing_address(self) -> str:
        """HOST:PORT where nothing listens."""
        return f"127.0.0.1:{free_port()}"

    def save(self, content: bytes) -> str:
        (self.site / "server.json").write_bytes(content)
        return "site/server.json"

    def configure(self, **members: object) -> str:
        return self.save(json.dumps({"listeners": [ANY_PORT], **members}).encode())

    def make_certificate(self, name: str, subject: str = "IP:127.0.0.1") -> dict[str, str]:
        files = {"cert": f"{name}.pem", "key": f"{name}.key"}
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=localhost", "-addext", "subjectAltName=" + subject,
                        "-out", files["cert"], "-keyout", files["key"]], cwd=self.site, check=True, capture_output=True)
        return files

    def run_program(self, name: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run([str(BIN / name), *arguments], cwd=self.folder, capture_output=True, encoding="utf-8",
                              timeout=PATIENCE)

    def output_of(self, name: str, *arguments: str) -> str:
        outcome = self.run_program(name, *arguments)
        self.assertEqual((outcome.returncode, outcome.stderr), (0, ""))
        return outcome.stdout

    def complaint_of(self, name: str, *arguments: str) -> str:
        """The one line with which the program fails."""
        outcome = self.run_program(name, *arguments)
        self.assertEqual((outcome.returncode, outcome.stdout, outcome.stderr.count("\n")), (1, "", 1), outcome.stderr)
        return outcome.stderr

    @contextmanager
    def serving(self, name: str, *arguments: str, listeners: int = 1, quiet: bool = True) -> Iterator[Server]:
        """Yields once the program listens. Afterwards it must end cleanly, and if `quiet` have logged nothing."""
        with subprocess.Popen([str(BIN / name), *arguments], cwd=self.folder, stdout=subprocess.PIPE,
                              stderr=subprocess.PIPE if quiet else subprocess.DEVNULL, encoding="utf-8") as process:
            try:
                assert process.stdout is not None
                lines = [process.stdout.readline() for _ in range(listeners)]
                if not all(line.startswith("listening on ") for line in lines):
                    process.kill()
                    self.fail(f"{name} did not start: {lines} {process.communicate()}")
                yield Server(process, [line.split()[-1] for line in lines])
                process.terminate()
                _, errors = process.communicate(timeout=PATIENCE)
                self.assertEqual((process.returncode, errors or ""), (0, ""))
            finally:
                process.kill()

    def await_start(self, name: str, process: subprocess.Popen[bytes], has_started: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not has_started():
            self.assertTrue(process.poll() is None and time.monotonic() < deadline, f"{name} did not start")
            time.sleep(0.01)

    @contextmanager
    def nginx(self, content: str) -> Iterator[None]:
        """Yields once nginx listens, with `content` in its http block and the scratch folder as its prefix."""
        (self.folder / "nginx.conf").write_text(NGINX_CONFIG.format(content=content))
        pid_file = self.folder / "nginx.pid"  # written once the ports are bound
        pid_file.unlink(missing_ok=True)
        with subprocess.Popen(["nginx", "-p", str(self.folder), "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                self.await_start("nginx", process, pid_file.exists)
                yield
            finally:
                process.kill()

    @contextmanager
    def nghttpd(self, *flags: str, tls: dict[str, str] | None = None) -> Iterator[str]:
        """Yields its URL once it serves site/. `tls` is what `make_certificate` gave."""
        port = free_port()
        security = [tls["key"], tls["cert"]] if tls else ["--no-tls"]
        with subprocess.Popen(["nghttpd", "--address=127.0.0.1", *flags, str(port), *security],
                              cwd=self.site) as process:
            try:
                self.await_start("nghttpd", process, lambda: is_listening(port))
                yield f"{'https' if tls else 'http'}://127.0.0.1:{port}"
            finally:
                process.kill()

    def curl(self, *arguments: str, sent: bytes = b"") -> bytes:
        """What curl prints for a transfer that must succeed."""
        outcome = subprocess.run(["curl", "--silent", "--show-error", "--noproxy", "*", *arguments], cwd=self.folder,
                                 input=sent, capture_output=True, timeout=PATIENCE)
        self.assertEqual((outcome.returncode, outcome.stderr), (0, b""))
        return outcome.stdout
