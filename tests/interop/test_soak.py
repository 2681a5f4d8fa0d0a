"""Mixed traffic from steady, slow, greedy and vanishing clients, for XFUTURE_SECONDS, under a memory cap."""

import json
import os
import random
import resource
import socket
import ssl
import struct
import subprocess
import time
import unittest
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path

from programs import PATIENCE, ProgramTest, Server

SECONDS = float(os.environ.get("XFUTURE_SECONDS", 4))
CLIENTS = 16
MEMORY_CAP = 512 << 20
MEMORY_SLACK = 16 << 20  # what the loops' pools and the allocator may keep for later
DATA = random.Random(0).randbytes(1 << 20)
PLAINTEXT = b"GET /plaintext HTTP/1.1\r\nHost: a\r\n\r\n"
UPGRADE = ("GET {} HTTP/1.1\r\nHost: a\r\nConnection: Upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
           "Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n")


class Client:
    """Each public method is one visit, which raises if an answer is lost or wrong."""

    def __init__(self, urls: list[str], seed: int) -> None:
        self.urls = urls
        self.random = random.Random(seed)
        self.trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.trusting.check_hostname = False
        self.trusting.verify_mode = ssl.CERT_NONE

    def _connect(self) -> HTTPConnection:
        scheme, address = self.random.choice(self.urls).split("://")
        made = HTTPConnection(address, timeout=PATIENCE) if scheme == "http" else HTTPSConnection(
            address, timeout=PATIENCE, context=self.trusting)
        made.connect()
        return made

    def _data(self, most: int) -> bytes:
        start = self.random.randrange(len(DATA) - most)
        return DATA[start:start + self.random.randrange(most)]

    def steady(self) -> None:
        with closing(self._connect()) as connection:
            for _ in range(20):
                sent = self._data(60_000)
                connection.request("POST", self.random.choice(["/echo", "/proxy/echo"]), sent)
                assert connection.getresponse().read() == sent

    def slow_reader(self) -> None:
        with closing(self._connect()) as connection:
            connection.request("GET", self.random.choice(["/static/data", "/proxy/static/data"]))
            answer, received = connection.getresponse(), b""
            while piece := answer.read(100_000):
                received += piece
                time.sleep(0.02)
            assert received == DATA

    def slow_writer(self) -> None:
        with closing(self._connect()) as connection:
            for byte in PLAINTEXT:
                connection.sock.sendall(bytes([byte]))
                time.sleep(0.005)
            assert connection.sock.recv(1000).endswith(b"Hello, World!")

    def greedy(self) -> None:
        with closing(self._connect()) as connection, connection.sock.makefile("rb") as answers:
            connection.sock.sendall(PLAINTEXT * 999 + PLAINTEXT[:-2] + b"Connection: close\r\n\r\n")
            assert answers.read().count(b"Hello, World!") == 1000

    def multiplexing(self) -> None:
        run = subprocess.run(["h2load", "-n200", "-c2", "-m50", f"{self.random.choice(self.urls)}/proxy/bytes/5000"],
                             capture_output=True, text=True, timeout=PATIENCE)
        assert "200 succeeded" in run.stdout and "200 2xx" in run.stdout, run.stdout

    def talking(self) -> None:
        with closing(self._connect()) as connection, connection.sock.makefile("rb") as answers:
            connection.sock.sendall(UPGRADE.format(self.random.choice(["/ws", "/proxy/ws"])).encode())
            while answers.readline().strip():
                pass
            for _ in range(20):
                sent = self._data(100)
                connection.sock.sendall(bytes([0x82, 0x80 | len(sent), 0, 0, 0, 0]) + sent)
                assert answers.read(2 + len(sent)) == bytes([0x82, len(sent)]) + sent

    def vanishing(self) -> None:
        path = self.random.choice(["", "/proxy"]) + self.random.choice(
            ["/delay/600000", "/events", "/bytes/1000000000000", "/static/data", "/echo", "/ws/news"])
        head = UPGRADE if "/ws" in path else "GET {} HTTP/1.1\r\nHost: a\r\nContent-Length: 90000\r\n\r\n"
        sent = head.format(path).encode() + (b"\x82\x83\0\0\0\0abc" * 10_000)
        with closing(self._connect()) as connection:
            connection.sock.sendall(sent[:self.random.choice([20, 3000, len(sent)])])
            time.sleep(self.random.random() / 5)
            if self.random.random() < 0.5:
                connection.sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))


VISITS: list[Callable[[Client], None]] = [Client.steady, Client.slow_reader, Client.slow_writer, Client.greedy,
                                          Client.multiplexing, Client.talking, Client.vanishing, Client.vanishing]


def traffic(urls: list[str], seconds: float) -> Counter[str]:
    end = time.monotonic() + seconds

    def visit_until_the_end(seed: int) -> Counter[str]:
        client, made = Client(urls, seed), Counter[str]()
        while time.monotonic() < end or not made:
            visit = client.random.choice(VISITS)
            visit(client)
            made[visit.__name__] += 1
        return made

    with ThreadPoolExecutor(CLIENTS) as pool:
        return sum(pool.map(visit_until_the_end, range(CLIENTS)), Counter())


def descriptors(server: Server) -> int:
    return len(os.listdir(f"/proc/{server.process.pid}/fd"))


def resident_bytes(server: Server) -> int:
    return int(Path(f"/proc/{server.process.pid}/statm").read_text().split()[1]) * resource.getpagesize()


class SoakTest(ProgramTest):
    def await_true(self, holds: Callable[[], bool], what: str) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.assertLess(time.monotonic(), deadline, what)
            time.sleep(0.05)

    def test_no_answer_is_lost_and_memory_and_descriptors_come_back(self) -> None:
        (self.site / "data").write_bytes(DATA)
        files = self.make_certificate("soak")
        common = ["testbed", "--listen", "127.0.0.1:0", "--root", "site", "--threads", "2"]
        with self.serving(*common, quiet=False) as upstream:
            common += ["--upstream", upstream.urls[0]]
            with (self.serving(*common, quiet=False) as plain,
                  self.serving(*common, "--cert", f"site/{files['cert']}", "--key", f"site/{files['key']}",
                               quiet=False) as secure):
                self.soak(upstream, [plain, secure])

    def soak(self, upstream: Server, fronts: list[Server]) -> None:
        urls = [front.urls[0] for front in fronts]
        for server in (upstream, *fronts):
            resource.prlimit(server.process.pid, resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        descriptors_before = [descriptors(front) for front in fronts]
        traffic(urls, SECONDS / 4)
        memory_before = [resident_bytes(front) for front in fronts]
        print(dict(traffic(urls, SECONDS)))

        self.await_true(lambda: json.loads(self.curl(f"{upstream.urls[0]}/stats"))["running"] == 0, "handlers run on")
        upstream.process.terminate()  # which closes the proxies' idle connections
        self.await_true(lambda: [descriptors(front) for front in fronts] == descriptors_before, "descriptors stay open")
        upstream.process.wait(PATIENCE)  # a second signal would kill it in the midst of its exit
        for front, before in zip(fronts, memory_before):
            print(f"resident: {before:,} bytes after the warm-up, {resident_bytes(front):,} at the end")
            self.assertLess(resident_bytes(front), before + MEMORY_SLACK)


if __name__ == "__main__":
    unittest.main()
