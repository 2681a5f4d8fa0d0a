"""Peers that ask a server for much memory or time, and the servers on loopback that they visit, at default limits."""

from __future__ import annotations

import gzip
import json
import os
import random
import socket
import struct
import subprocess
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.client import HTTPResponse
from pathlib import Path

from h2_frames import Connection

PATIENCE = 60  # seconds; only a broken program takes this long
STREAMS = 128
MIB = 1 << 20


@dataclass
class Service:
    """A running server. It closes the connections that were made to it when it ends."""

    process: subprocess.Popen[str]
    port: int
    upstream: Service | None = None
    connections: ExitStack = field(default_factory=ExitStack)

    def connect(self) -> socket.socket:
        made = self.connections.enter_context(socket.create_connection(("127.0.0.1", self.port), PATIENCE))
        made.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return made

    def memory(self, kind: str = "VmRSS") -> int:
        """Resident bytes, or with "VmHWM" the most that there have been."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) << 10 for line in lines if line.startswith(kind))

    def cpu_ticks(self) -> int:
        return sum(map(int, _stat(Path(f"/proc/{self.process.pid}"))[11:13]))

    def await_rest(self) -> None:
        """Returns once it and its upstream have nothing left to do, or it has died."""
        services = [self, *filter(None, [self.upstream])]
        deadline, ticks, quiet_looks = time.monotonic() + PATIENCE, 0, 0
        while quiet_looks < 5 and self.process.poll() is None:
            if time.monotonic() > deadline:
                raise TimeoutError("the server does not come to rest")
            time.sleep(0.01)
            before, ticks = ticks, sum(each.cpu_ticks() for each in services)
            is_busy = any(_stat(thread)[:1] in (["R"], ["D"]) for each in services
                          for thread in Path(f"/proc/{each.process.pid}/task").iterdir())
            quiet_looks = 0 if is_busy or ticks != before else quiet_looks + 1


def _stat(task: Path) -> list[str]:
    try:
        return (task / "stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):  # a thread that has just ended
        return []


def head(method: str, path: str, *fields: str) -> bytes:
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: a", *fields, "", ""]).encode()


def status_after(connection: socket.socket, sent: bytes = head("GET", "/plaintext")) -> int:
    connection.sendall(sent)
    with HTTPResponse(connection) as answer:
        answer.begin()
        answer.read()
        return answer.status


def make_site(folder: Path) -> None:
    words = random.Random(0)
    page = " ".join(str(words.randrange(5000)) for _ in range(250_000))
    (folder / "www/many").mkdir(parents=True)
    (folder / "www/page.txt").write_text(page)
    (folder / "www/small.txt").write_text(page[:30_000])
    (folder / "empty").touch()
    for number in range(10_000):
        os.link(folder / "empty", folder / f"www/many/file-{number}.txt")


@contextmanager
def _started(command: Sequence[str], upstream: Service | None = None) -> Iterator[Service]:
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            assert process.stdout is not None
            service = Service(process, int(process.stdout.readline().rpartition(":")[2]), upstream)
            with service.connections:
                yield service
        finally:
            process.kill()


@contextmanager
def serving(programs: Path, folder: Path, program: str, address_space: int | None = None,
            limits: dict[str, int] | None = None, launcher: Sequence[str] = ()) -> Iterator[Service]:
    """`folder` is from `make_site`, and `program` is testbed or xfserve."""
    start = [*launcher, *(["prlimit", f"--as={address_space}"] if address_space else []), str(programs / program)]
    testbed_flags = ["--listen", "127.0.0.1:0", "--root", str(folder / "www"), "--parse"]
    if program == "testbed":
        with _started([*start, *testbed_flags]) as service:
            yield service
        return
    with _started([str(programs / "testbed"), *testbed_flags]) as upstream:
        proxy = {"upstreams": [f"http://127.0.0.1:{upstream.port}"]}
        (folder / "server.json").write_text(json.dumps({
            "listeners": [{"address": "127.0.0.1:0"}], "limits": limits or {}, "middleware": {"compression": {}},
            "routes": [{"path": "/plaintext", "respond": {"body": "Hello, World!"}},
                       {"path": "/ws", "websocket": {"mode": "echo", "compression": "per_message"}},
                       {"path": "/files/", "files": {"root": "www", "listing": True}},
                       {"path": "/", "proxy": proxy}]}))
        with _started([*start, str(folder / "server.json")], upstream) as service:
            yield service


@cache
def _brotli_form() -> bytes:
    """The start of a form whose file repeats one byte until it fills brotli's largest window."""
    def packed(*fields: tuple[int, int]) -> bytes:
        bits = "".join(f"{value:0{width}b}" for value, width in reversed(fields))
        return int(bits, 2).to_bytes((len(bits) + 7) // 8, "little")

    start = b"--b\r\nContent-Disposition: form-data; name=a; filename=a\r\n\r\nxxxx"
    window, not_last = (0b1111, 4), (0, 1)
    stored = packed(window, not_last, (0, 2), (len(start) - 1, 16), (1, 1))
    only_symbol, longest_copy, its_least_length = (1, 4), 391, 2118
    one_copy = packed(not_last, (2, 2), (16 * MIB - 1, 24), (0, 1), (0, 13),  # one block type and one tree of each kind
                      only_symbol, (0, 8), only_symbol, (longest_copy, 10), only_symbol, (0, 6),
                      (16 * MIB - its_least_length, 24))
    return stored + start + one_copy


@cache
def _deflated_fragment() -> bytes:
    """The first frame of a message, which inflates to just under the limit."""
    packer = zlib.compressobj(wbits=-15)
    payload = packer.compress(bytes(16 * MIB - 1000)) + packer.flush(zlib.Z_SYNC_FLUSH)
    return struct.pack(">BBH4x", 0x42, 0x80 | 126, len(payload)) + payload


@cache
def _json_request(item: bytes, count: int) -> bytes:
    body = gzip.compress(b"[" + (item + b",") * count + item + b"]")
    return head("POST", "/parse", "Content-Encoding: gzip", f"Content-Length: {len(body)}") + body


def _open_websockets(peer: Connection, count: int) -> list[int]:
    fields = {":protocol": "websocket", "sec-websocket-version": "13", "sec-websocket-extensions": "permessage-deflate"}
    return [peer.request("CONNECT", "/ws", fields, ends=False) for _ in range(count)]


# Each of these makes one connection, sends what it has to, and reads no answer unless it must.

def brotli_uploads(service: Service) -> Connection:
    peer = Connection(service.connect())
    fields = {"content-type": "multipart/form-data; boundary=b", "content-encoding": "br"}
    for _ in range(STREAMS):
        peer.offer(peer.request("POST", "/form", fields, ends=False), _brotli_form())
    peer.flush()
    return peer


def deflated_messages(service: Service, waits_for_windows: bool = True) -> Connection:
    peer = Connection(service.connect())
    unsent = dict.fromkeys(_open_websockets(peer, STREAMS), _deflated_fragment())
    while True:
        if waits_for_windows:
            peer.sync()
            service.await_rest()
            peer.sync()
        left = {stream: peer.offer(stream, data) for stream, data in unsent.items()}
        peer.flush()
        if left == unsent or peer.is_closed or not waits_for_windows:
            return peer
        unsent = left


def unread_answers(service: Service, coding: str, paths: Sequence[str] = ("/files/page.txt",)) -> Connection:
    peer = Connection(service.connect(), stream_window=0)
    for number in range(STREAMS):
        peer.request("GET", paths[number % len(paths)], {"accept-encoding": coding})
    peer.flush()
    return peer


def json_bomb(service: Service, item: bytes = b"{}", count: int = 2_660_000) -> socket.socket:
    peer = service.connect()
    peer.sendall(_json_request(item, count))
    return peer


def largest_json(service: Service) -> socket.socket:
    """Just within the limit of the parsed size."""
    return json_bomb(service, count=595_000)


def stalled_download(service: Service) -> socket.socket:
    peer = service.connect()
    peer.sendall(head("GET", f"/bytes/{1 << 40}"))
    return peer


def stalled_streams(service: Service, count: int) -> Connection:
    peer = Connection(service.connect())
    for _ in range(count):
        peer.request("GET", f"/bytes/{1 << 40}")
    peer.flush()
    return peer


def many_websockets(service: Service) -> Connection:
    peer = Connection(service.connect())
    peer.sync()
    _open_websockets(peer, 100)
    peer.sync()
    return peer


def pipelined(service: Service, method: str, count: int) -> int:
    """Returns how many of the answers said that they were compressed."""
    peer = service.connect()
    fields = (method, "/files/small.txt", "Accept-Encoding: gzip")
    peer.sendall(head(*fields) * (count - 1) + head(*fields, "Connection: close"))
    return b"".join(iter(lambda: peer.recv(MIB), b"")).lower().count(b"content-encoding: gzip\r\n")


def abandoned_listings(service: Service) -> None:
    """Four times, it asks on every stream, and resets them once the server has seen that."""
    peer = Connection(service.connect())
    for _ in range(4):
        streams = [peer.request("GET", "/files/many/") for _ in range(STREAMS)]
        peer.sync()
        for stream in streams:
            peer.reset(stream)
    peer.sync()
    peer.socket.close()


@dataclass(frozen=True)
class Row:
    title: str
    program: str
    play: Callable[[Service], object]
    address_space: int | None = None
    limits: dict[str, int] | None = None


# A file's compressed copy may be kept, so some answers come from the upstream and need an encoder each.
TEXTS = ("/files/page.txt", "/static/page.txt")
STALLED = 100
PIPELINED = 700
ROWS = {
    "brotli-uploads": Row("128 unfinished brotli uploads", "testbed", brotli_uploads),
    "deflated-messages": Row("128 unfinished deflated WebSocket messages", "testbed", deflated_messages),
    "zstd-answers": Row("128 zstd answers, with a window of zero", "xfserve",
                        lambda service: unread_answers(service, "zstd", TEXTS)),
    "brotli-answers": Row("three such connections for brotli, in 300 MiB of address space", "xfserve",
                          lambda service: [unread_answers(service, "br", TEXTS) for _ in range(3)], 300 * MIB),
    "json-bomb": Row("8 MB of `[{},{},...]`, in 200 MiB of address space", "testbed", json_bomb, 200 * MIB),
    "largest-json": Row("as much of that as is allowed", "testbed", largest_json),
    "stalled-downloads": Row("100 stalled proxied downloads", "xfserve",
                             lambda service: [stalled_download(service) for _ in range(STALLED)]),
    "stalled-streams": Row("100 stalled proxied HTTP/2 streams", "xfserve",
                           lambda service: stalled_streams(service, STALLED)),
    "websockets": Row("100 WebSockets on one connection, with `max_connections` 4", "xfserve", many_websockets,
                      limits={"max_connections": 4}),
    "heads": Row("700 pipelined HEADs of a 30 KB file, under `compression`", "xfserve",
                 lambda service: pipelined(service, "HEAD", PIPELINED)),
    "gets": Row("the same as GETs", "xfserve", lambda service: pipelined(service, "GET", PIPELINED)),
    "listings": Row("512 listings of 10,000 entries, each reset", "xfserve", abandoned_listings),
}
