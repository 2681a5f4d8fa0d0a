"""A server as a process: its limit on descriptors, and what a signal must not lose or leave behind."""

from __future__ import annotations

import json
import os
import resource
import select
import socket
import ssl
import subprocess
import time
import unittest
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest, is_listening

PART_HEAD = b"--b\r\nContent-Disposition: form-data; name=a; filename=b\r\n\r\n"


def upload_head(size: int) -> bytes:
    return (b"POST /upload HTTP/1.1\r\nHost: a\r\nContent-Type: multipart/form-data; boundary=b\r\n"
            b"Content-Length: %d\r\n\r\n" % size)


def port_of(url: str) -> int:
    return int(url.rpartition(":")[2])


def connect(url: str) -> socket.socket:
    return socket.create_connection(("127.0.0.1", port_of(url)), timeout=PATIENCE)


def read_to_end(client: socket.socket) -> bytes:
    return b"".join(iter(lambda: client.recv(65536), b""))


class ProcessTest(ProgramTest):
    def wait_until(self, holds: Callable[[], bool]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_the_soft_limit_on_descriptors_is_raised(self) -> None:
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        self.addCleanup(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, hard))
        for program in (("testbed", "--listen", "127.0.0.1:0"), ("xfserve", "--listen", "127.0.0.1:0", "site")):
            with self.subTest(program[0]), self.serving(*program, quiet=False) as server:
                self.assertEqual(resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE),
                                 (min(hard, 1 << 20), hard))

    def test_a_first_request_after_sigterm_is_answered(self) -> None:
        self.make_certificate("server")
        trust = ssl.create_default_context(cafile=self.site / "server.pem")
        for flags in ([], ["--cert", "site/server.pem", "--key", "site/server.key"]):
            with self.subTest(secure=bool(flags)), self.serving("testbed", "--listen", "127.0.0.1:0", *flags) as server:
                with connect(server.urls[0]) as plain:
                    server.process.terminate()
                    self.wait_until(lambda: not is_listening(port_of(server.urls[0])))
                    with trust.wrap_socket(plain, server_hostname="127.0.0.1") if flags else plain as client:
                        client.sendall(b"GET /plaintext HTTP/1.1\r\nHost: a\r\n\r\n")
                        self.assertRegex(read_to_end(client), rb"(?s)^HTTP/1.1 200 .*Hello, World!$")
                server.process.wait(PATIENCE)

    def test_a_slow_http2_download_finishes_after_sigterm(self) -> None:
        # The window takes all of it, so the server is done long before the client sends its window update.
        # The relay's small buffer leaves the tail with the server's system, where a reset would discard it.
        with self.serving("testbed", "--listen", "127.0.0.1:0") as server, ExitStack() as running:
            relay = running.enter_context(socket.create_server(("127.0.0.1", 0)))
            relay.settimeout(PATIENCE)
            output = running.enter_context((self.folder / "download").open("wb"))
            client = running.enter_context(subprocess.Popen(
                ["nghttp", "--window-bits=22", "--connection-window-bits=22",
                 f"http://127.0.0.1:{relay.getsockname()[1]}/bytes/3000000"], stdout=output))
            with relay.accept()[0] as near, socket.socket() as far, suppress(ConnectionError):
                far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 65536)
                far.connect(("127.0.0.1", port_of(server.urls[0])))
                relayed = 0
                while ready := select.select([near, far], [], [], PATIENCE)[0]:
                    source, sink = (near, far) if near in ready else (far, near)
                    if not (piece := source.recv(60_000)):
                        break
                    sink.sendall(piece)
                    if relayed < 1000 <= relayed + len(piece):
                        server.process.terminate()
                    relayed += len(piece)
                    time.sleep(len(piece) / 600_000)
            self.assertEqual((client.wait(PATIENCE), (self.folder / "download").stat().st_size), (0, 3_000_000))
            server.process.wait(PATIENCE)

    def test_an_upload_is_saved_after_a_half_close(self) -> None:
        form = (PART_HEAD + b"content\r\n") * 3 + b"--b--"
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--uploads", "site") as server:
            with connect(server.urls[0]) as client:
                client.sendall(upload_head(len(form)) + form)
                client.shutdown(socket.SHUT_WR)
                parts = json.loads(read_to_end(client).partition(b"\r\n\r\n")[2] or "[]")
        self.assertEqual([(self.site / part["file"]).read_text() for part in parts], ["content"] * 3)

    def test_a_process_that_is_killed_while_it_saves_leaves_no_file(self) -> None:
        try:
            os.close(os.open(self.site, os.O_TMPFILE | os.O_WRONLY))
        except OSError:
            self.skipTest("this file system has no files without a name")

        def is_saving(process_id: int) -> bool:
            with suppress(FileNotFoundError):
                return any(self.site.resolve() in each.readlink().parents
                           for each in Path(f"/proc/{process_id}/fd").iterdir())
            return False

        with subprocess.Popen([BIN / "testbed", "--listen", "127.0.0.1:0", "--uploads", self.site],
                              stdout=subprocess.PIPE, encoding="utf-8") as server:
            try:
                assert server.stdout is not None
                with connect(server.stdout.readline().strip()) as client:
                    client.sendall(upload_head(1_000_000) + PART_HEAD + bytes(300_000))
                    self.wait_until(lambda: is_saving(server.pid))
                    server.kill()
                    server.wait(PATIENCE)
            finally:
                server.kill()
        self.assertEqual(list(self.site.iterdir()), [])


if __name__ == "__main__":
    unittest.main()
