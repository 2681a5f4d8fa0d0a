"""xfetch and curl get the same proxy settings, and must tell the same peers the same things."""

from __future__ import annotations

import os
import shlex
import socketserver
import subprocess
import threading
import unittest
from typing import Any

from programs import BIN, PATIENCE, ProgramTest

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}

# Who must be reached, the variables, and the arguments. The host a.test is the peer "origin".
CASES = r"""
one | 'ALL_PROXY=http://OFFICE\ann:pw@{one}' | {url}
one | 'ALL_PROXY=http://OFFICE\ann:pw@{one}' | https://a.test:{port}/
one | all_proxy={one} ALL_PROXY={two} | {url}
one | http_proxy={one} all_proxy={two} | {url}
two | http_proxy={one} all_proxy={two} | https://a.test:{port}/
one | HTTPS_PROXY={one} all_proxy={two} | https://a.test:{port}/
two | http_proxy= all_proxy= ALL_PROXY={two} | {url}
two | HTTP_PROXY={one} ALL_PROXY={two} | {url}
two | all_proxy={one} | -x {two} {url}
origin | all_proxy={one} | -x '' {url}
one | http_proxy=HTTP://{one}/path?query | {url}
one | http_proxy=http:/{one} | {url}
one | http_proxy=u:50%@{one} | {url}
one | http_proxy=u%3Ax:p%40+é@{one} | {url}
one | http_proxy=u@{one} | {url}
origin | all_proxy={one} no_proxy='b.test a.test' | {url}
origin | all_proxy={one} no_proxy='b.test,, .A.TEST. ' | {url}
origin | all_proxy={one} no_proxy= NO_PROXY=test | {url}
origin | all_proxy={one} no_proxy=* | {url}
one | all_proxy={one} no_proxy=*,b.test | {url}
one | all_proxy={one} no_proxy=*.test | {url}
one | all_proxy={one} no_proxy=est,127.0.0.1 | {url}
origin | no_proxy=a.test | -x {one} {url}
one | all_proxy={one} no_proxy=a.test | --noproxy '' {url}
origin | all_proxy={one} no_proxy=127.9.9.9/9 | http://127.0.0.1:{port}/
one | all_proxy={one} no_proxy=127.128.0.0/9,127.0.0.1/33,localhost | http://127.0.0.1:{port}/
one | all_proxy=socks5h://{one} | {url}
one | all_proxy=socks5h://{one} | http://127.0.0.1:{port}/
one | all_proxy=socks5h://{one} | http://[::1]:{port}/
one | 'all_proxy=socks5h://OFFICE\ann:p%40@{one}' | {url}
one | all_proxy=socks5://{one} | {url}
one | all_proxy=socks4://ann@{one} | {url}
one | all_proxy=socks://{one} | {url}
one | all_proxy=socks4a://{one} | {url}
local | all_proxy=socks5h://localhost{local} | {url}
"""


class Peer(socketserver.StreamRequestHandler):
    """An origin, an HTTP proxy and a SOCKS proxy in one. It notes what it is told, and passes nothing on."""

    server: Any
    timeout = PATIENCE

    def until_nul(self) -> bytes:
        return b"".join(iter(lambda: self.rfile.read(1).strip(b"\0"), b""))

    def counted(self) -> bytes:
        return self.rfile.read(self.rfile.read(1)[0])

    def socks4(self) -> list[bytes]:
        said = [self.rfile.read(7), self.until_nul()]
        if said[0].endswith(b"\0\0\0\1"):
            said.append(self.until_nul())
        self.wfile.write(b"\0\x5a" + bytes(6))
        return said

    def socks5(self) -> list[bytes]:
        said = []
        if 2 in self.counted():
            self.wfile.write(b"\5\2")
            said += [self.rfile.read(1), self.counted(), self.counted()]
            self.wfile.write(b"\1\0")
        else:
            self.wfile.write(b"\5\0")
        start = self.rfile.read(4)
        host = self.counted() if start[3] == 3 else self.rfile.read(4 if start[3] == 1 else 16)
        said += [start, host, self.rfile.read(2)]
        self.wfile.write(b"\5\0\0" + start[3:] + (bytes([len(host)]) if start[3] == 3 else b"") + host + bytes(2))
        return said

    def handle(self) -> None:
        first = self.rfile.read(1)
        said = self.socks4() if first == b"\4" else self.socks5() if first == b"\5" else []
        lines = list(iter(lambda: self.rfile.readline().strip(), b""))
        said += [first, lines[0], *sorted(line for line in lines if line.startswith((b"Host", b"Proxy-Auth")))]
        self.server.heard.append((self.server.name, said))
        self.wfile.write(b"HTTP/1.1 %d X\r\nContent-Length: 0\r\n\r\n" % (403 if first == b"C" else 200))


class ProxiesBesideCurl(ProgramTest):
    def start(self, name: str, server: Any) -> Any:
        server.name, server.heard = name, self.heard
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server.server_address

    def outcome(self, program: list[str], variables: str, arguments: str) -> tuple[int, list[tuple[str, list[bytes]]]]:
        self.heard.clear()
        environment = ENVIRONMENT | dict(each.split("=", 1) for each in shlex.split(variables))
        run = subprocess.run([*program, "-s", *shlex.split(arguments)], env=environment, timeout=PATIENCE)
        return run.returncode, self.heard.copy()

    def test_the_settings_mean_the_same(self) -> None:
        self.heard: list[tuple[str, list[bytes]]] = []
        port, one, two = (self.start(name, socketserver.TCPServer(("127.0.0.1", 0), Peer))[1]
                          for name in ("origin", "one", "two"))
        local = self.start("local", socketserver.UnixStreamServer(str(self.folder / "socks"), Peer))
        cases = CASES.format(port=port, one=f"127.0.0.1:{one}", two=f"127.0.0.1:{two}", local=local,
                             url=f"http://a.test:{port}/x")
        for line in cases.strip().splitlines():
            reached, variables, arguments = line.split(" | ")
            arguments += f" --resolve a.test:{port}:127.0.0.1"
            with self.subTest(line):
                expected = self.outcome(["curl", "--disable", "--globoff"], variables, arguments)
                self.assertEqual([name for name, _ in expected[1]], [reached])
                self.assertEqual(self.outcome([str(BIN / "xfetch")], variables, arguments), expected)


if __name__ == "__main__":
    unittest.main()
