"""Seeds for the fuzzers whose input is a list of choices. Their C++ files say how each is read."""

import re

REQUEST = [(b":method", b"POST"), (b":scheme", b"https"), (b":authority", b"a.test"), (b":path", b"/a?b")]
FIELDS = [(b"content-length", b"2"), (b"cookie", b"a=1"), (b"cookie", b"b=2"), (b"priority", b"u=1, i"),
          (b"te", b"trailers"), (b"expect", b"100-continue"), (b"host", b"a.test"), (b"authorization", b"Bearer ")]


def text(content: bytes) -> bytes:
    return bytes([len(content)]) + content


def block(fields: list[tuple[bytes, bytes]], first_byte: bytes = b"\0") -> bytes:
    return b"".join(first_byte + text(name) + text(value) for name, value in fields)


def hpack() -> list[bytes]:
    kept = block(REQUEST + FIELDS, b"\x40")
    listed = b"".join(b"\0" + text(name) + text(value) for name, value in FIELDS[:7])
    long_ones = b"".join(b"\x01\x0f" + text(b"n") + text(bytes([index])) + b"\xa0" for index in range(30))
    return [b"\0" + text(kept) + text(bytes(range(0x81, 0xca))) + text(b"\x3f\x40\xbe\x7e\x81\x1f"),
            b"\1\x07" + listed + b"\x93\x00\x10\x80\x81\x82", b"\1" + long_ones, b"\2" + bytes(range(256))]


def http1(literals: list[bytes]) -> list[bytes]:
    """From the messages among the tests' string literals."""
    requests = [each for each in literals if re.match(rb"[A-Z]+ \S+ HTTP/", each)]
    responses = [each for each in literals if each.startswith(b"HTTP/1")]
    chunks = b"Transfer-Encoding: chunked\r\n\r\n2;a=b\r\nok\r\n1  \nx\n0\r\nSum: 1\r\n\r\n"
    requests += [b"POST / HTTP/1.1\r\nHost: a\r\n" + chunks.replace(b"  \nx", b"\r\nx\r"),
                 b"GET / HTTP/1.1\nHost: a\n\n"]
    responses += [b"HTTP/1.1 103 Hints\nLink : a\n b\n\nHTTP/1.1 200 OK\r\n" + chunks]
    actions = b"".join(bytes([0xff, action, 0xd0]) for action in (2, 1, 3, 11, 4, 10))
    return ([b"\1" + each * 2 for each in requests] + [b"\0" + each * 2 for each in responses] +
            [b"\3" + requests[-2][:60] + actions + requests[-2][60:], b"\2\xff\1\0" + responses[-1][:70] + actions])


def frame(kind: int, flags: int, stream: int, payload: bytes = b"") -> bytes:
    return bytes([kind, flags, stream]) + text(payload)


def http2() -> list[bytes]:
    def word(number: int) -> bytes:
        return number.to_bytes(4, "big")

    def acts(*actions: int) -> bytes:
        return b"".join(bytes([0x90, action, 0x58]) for action in actions)

    connect = [(b":method", b"CONNECT"), (b":authority", b"a:1")]
    requests = [REQUEST + [each] for each in FIELDS]
    requests += [connect, connect + [(b":protocol", b"websocket"), (b":scheme", b"http"), (b":path", b"/")]]
    responses = [[(b":status", status), FIELDS[0]] for status in (b"200", b"204", b"304")]
    settings = b"".join(bytes([0, name]) + word(value) for name, value in [(1, 64), (3, 2), (4, 3), (5, 16384), (8, 1)])
    others = [frame(4, 0, 0, settings), frame(8, 0, 1, word(9)), frame(8, 0, 0, word(9)), frame(6, 0, 0, word(1) * 2),
              frame(6, 1, 0, word(1) * 2), frame(2, 0, 1, word(3) + b"\1"), frame(16, 0, 0, word(1) + b"u=0"),
              frame(3, 0, 1, word(7)), frame(7, 0, 0, word(1) + word(0))]
    rest = frame(0, 8, 1, b"\1ok\0") + frame(1, 5, 1, block([(b"sum", b"1")]))
    seeds = []
    for role, heads, opening in [(0, responses, acts(1, 0, 14)), (1, requests, b"")]:
        interim = b"" if role else frame(1, 4, 1, block([(b":status", b"103")]))
        for index, head in enumerate(heads * 3):
            packed = block(head, b"\x40")
            start = interim + frame(1, 0, 1, packed[:9]) + frame(9, 4, 1, packed[9:]) + others[index % len(others)]
            again = frame(1, 0x2d, 3, b"\1" + word(0) + b"\1" + packed + b"\0")
            seeds.append(bytes([role, 0]) + opening + start + acts(1, 3, 6, index % 17) + rest + again + acts(4, 6, 10))
            seeds.append(bytes([role + 2]) + start + rest + again)
        talk = [(1, 0), (18, 0xf8), (6, 0), (20, 0), (18, 0xe0), (22, 0), (14, 9), (1, 0), (3, 0xf0), (4, 0xd8), (5, 0)]
        seeds += [bytes([role + 4]) + b"".join(map(bytes, talk + [(step, 0)] + talk)) for step in range(7, 18)]
    return seeds
