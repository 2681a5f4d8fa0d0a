"""An HTTP/2 client that a test steers frame by frame. It keeps to the server's windows, and never opens its own."""

from __future__ import annotations

import socket
import struct

DATA, HEADERS, RST_STREAM, SETTINGS, PING, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 6, 7, 8
END_STREAM = ACK = 1
END_HEADERS = 4
HEADER_TABLE_SIZE, INITIAL_WINDOW_SIZE = 1, 4
CANCEL = 8
DEFAULT_WINDOW = 65535
LARGEST_FRAME = 16384
STATIC_STATUSES = {0x88: 200, 0x89: 204, 0x8A: 206, 0x8B: 304, 0x8C: 400, 0x8D: 404, 0x8E: 500}


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream) + payload


def status_in(block: bytes) -> int:
    """The first field of an answer, from a server that may keep no table."""
    block = block.removeprefix(b"\x20")
    if block[0] in STATIC_STATUSES:
        return STATIC_STATUSES[block[0]]
    value = block[2:2 + (block[1] & 0x7F)]
    if block[1] < 0x80:
        return int(value)
    bits, status = "".join(f"{byte:08b}" for byte in value), 0
    for _ in range(3):  # Huffman's code has five bits for 0 to 2, and six for the other digits
        length = 5 if bits.startswith("000") else 6
        status = status * 10 + int(bits[:length], 2) - (0 if length == 5 else 22)
        bits = bits[length:]
    return status


class Connection:
    """What is queued goes out with the next `flush` or `sync`."""

    def __init__(self, connected: socket.socket, stream_window: int = DEFAULT_WINDOW) -> None:
        self.socket = connected
        self.statuses: dict[int, int] = {}
        self.ended: set[int] = set()
        self.is_closed = False
        self._next_stream = 1
        self._granted = {0: 0}  # by WINDOW_UPDATE, less what was sent
        self._initial_window = DEFAULT_WINDOW
        self._input = bytearray()
        self._pongs = 0
        settings = struct.pack(">HIHI", HEADER_TABLE_SIZE, 0, INITIAL_WINDOW_SIZE, stream_window)
        self._output = bytearray(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + frame(SETTINGS, 0, 0, settings)
                                 + frame(WINDOW_UPDATE, 0, 0, struct.pack(">I", 1 << 30)))

    def request(self, method: str, path: str, fields: dict[str, str] | None = None, ends: bool = True) -> int:
        """Names and values are shorter than 127 bytes. Returns the stream."""
        stream, self._next_stream = self._next_stream, self._next_stream + 2
        head = {":method": method, ":scheme": "http", ":authority": "a", ":path": path, **(fields or {})}
        block = b"".join(bytes([0, len(name)]) + name.encode() + bytes([len(value)]) + value.encode()
                         for name, value in head.items())
        self._output += frame(HEADERS, END_HEADERS | (END_STREAM if ends else 0), stream, block)
        self._granted[stream] = 0
        return stream

    def offer(self, stream: int, data: bytes) -> bytes:
        """Queues what the windows allow, and returns the rest. Nothing is left for a stream that has ended."""
        while data and stream not in self.ended:
            room = min(DEFAULT_WINDOW + self._granted[0], self._initial_window + self._granted[stream], LARGEST_FRAME)
            if room <= 0:
                return data
            piece, data = data[:room], data[room:]
            self._output += frame(DATA, 0, stream, piece)
            self._granted[0] -= len(piece)
            self._granted[stream] -= len(piece)
        return b""

    def reset(self, stream: int) -> None:
        self._output += frame(RST_STREAM, 0, stream, struct.pack(">I", CANCEL))

    def flush(self) -> None:
        try:
            self.socket.sendall(self._output)
        except ConnectionError:
            self.is_closed = True
        self._output.clear()

    def sync(self) -> None:
        """Returns once the server has seen all that was queued, or has closed the connection."""
        awaited = self._pongs + 1
        self._output += frame(PING, 0, 0, bytes(8))
        self.flush()
        while self._pongs < awaited and not self.is_closed:
            try:
                arrived = self.socket.recv(1 << 16)
            except ConnectionError:
                arrived = b""
            self.is_closed = not arrived
            self._input += arrived
            while len(self._input) >= (end := 9 + int.from_bytes(self._input[:3], "big")):
                kind, flags, stream = struct.unpack_from(">BBI", self._input, 3)
                self._take(kind, flags, stream, bytes(self._input[9:end]))
                del self._input[:end]

    def _take(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == HEADERS and stream not in self.statuses:
            self.statuses[stream] = status_in(payload)
        if kind == RST_STREAM or (kind in (DATA, HEADERS) and flags & END_STREAM):
            self.ended.add(stream)
        elif kind == WINDOW_UPDATE:
            self._granted[stream] += int.from_bytes(payload, "big")
        elif kind == PING and flags & ACK:
            self._pongs += 1
        elif kind == SETTINGS and not flags & ACK:
            for name, value in struct.iter_unpack(">HI", payload):
                if name == INITIAL_WINDOW_SIZE:
                    self._initial_window = value
            self._output += frame(SETTINGS, ACK, 0)
