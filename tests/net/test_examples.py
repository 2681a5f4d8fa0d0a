"""Runs the examples tcp_proxy and udp_echo."""

from __future__ import annotations

import random
import socket
import unittest

from programs import PATIENCE, ProgramTest


def endpoint(address: str) -> tuple[str, int]:
    host, port = address.split(":")
    return host, int(port)


class ExampleTest(ProgramTest):
    def check_relays(self, *upstream: str) -> None:
        data = random.Random(1).randbytes(50_000)
        with self.serving("tcp_proxy", "127.0.0.1:0", *upstream) as proxy:
            with socket.create_connection(endpoint(proxy.urls[0]), PATIENCE) as peer, peer.makefile("rb") as replies:
                peer.sendall(data)
                peer.shutdown(socket.SHUT_WR)
                self.assertEqual(replies.read(), data)

    def test_tcp_proxy_relays_to_a_name(self) -> None:
        with self.serving("echo", "127.0.0.1:0") as echo:
            self.check_relays(echo.urls[0].replace("127.0.0.1", "localhost"))

    def test_tcp_proxy_speaks_tls_upstream(self) -> None:
        cert, key = (f"site/{name}" for name in self.make_certificate("own").values())
        with self.serving("echo", "127.0.0.1:0", cert, key) as echo:
            self.check_relays(echo.urls[0], "--tls", cert)

    def test_udp_echo_answers_each_sender(self) -> None:
        with self.serving("udp_echo", "127.0.0.1:0") as echo:
            for data in (b"", b"hello", bytes(65_507)):
                with socket.socket(type=socket.SOCK_DGRAM) as peer:
                    peer.settimeout(PATIENCE)
                    peer.sendto(data, endpoint(echo.urls[0]))
                    self.assertEqual(peer.recv(70_000), data)
            self.assertIn("Address already in use", self.complaint_of("udp_echo", echo.urls[0]))

    def test_help_and_one_line_errors(self) -> None:
        for name in ("tcp_proxy", "udp_echo"):
            self.assertTrue(self.output_of(name, "--help").startswith(f"usage: {name} "))
            self.assertIn("see --help", self.complaint_of(name, "--port"))
        complaint = self.complaint_of("tcp_proxy", "127.0.0.1:0", "localhost:1", "--tls", "missing.pem")
        self.assertIn("missing.pem", complaint)


if __name__ == "__main__":
    unittest.main()
