"""Runs the echo example, whose path is the first argument, against Python's ssl and openssl s_client."""

from __future__ import annotations

import os
import random
import signal
import socket
import ssl
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv.pop(1)
PATIENCE = 30


def receive(peer: socket.socket, count: int) -> bytes:
    data = b""
    while len(data) < count and (more := peer.recv(count - len(data))):
        data += more
    return data


class EchoTest(unittest.TestCase):
    cert: str
    key: str

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.cert, cls.key = (str(Path(folder.name, name)) for name in ("cert.pem", "key.pem"))
        request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=localhost".split()
        subprocess.run([*request, "-out", cls.cert, "-keyout", cls.key], check=True, capture_output=True)

    def start(self, *files: str, policy: str = "") -> None:
        """`policy` holds the lines that the system's configuration of OpenSSL sets for every program."""
        settings = Path(self.cert).with_name("openssl.cnf")
        settings.write_text(f"openssl_conf = a\n[a]\nssl_conf = b\n[b]\nsystem_default = c\n[c]\n{policy}\n")
        environment = {**os.environ, "OPENSSL_CONF": str(settings)} if policy else None
        self.server = subprocess.Popen([PROGRAM, "127.0.0.1:0", *files], stdout=subprocess.PIPE, text=True,
                                       env=environment)
        self.addCleanup(self.server.communicate)
        self.addCleanup(self.server.kill)
        assert self.server.stdout is not None
        self.address = self.server.stdout.readline().removeprefix("listening on ").strip()

    def connect(self) -> socket.socket:
        host, port = self.address.split(":")
        peer = socket.create_connection((host, int(port)), PATIENCE)
        self.addCleanup(peer.close)
        return peer

    def secure(self, context: ssl.SSLContext, session: ssl.SSLSession | None = None) -> ssl.SSLSocket:
        peer = context.wrap_socket(self.connect(), server_hostname="localhost", session=session)
        self.addCleanup(peer.close)
        return peer

    def check_echoes(self, peer: socket.socket) -> None:
        for size in (1, 16_384, 16_385, 100_000):
            data = random.Random(size).randbytes(size)
            peer.sendall(data)
            self.assertEqual(receive(peer, size), data)

    def check_stops(self) -> None:
        self.server.terminate()
        self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_it_echoes_over_tcp_until_the_client_has_finished(self) -> None:
        self.start()
        peer = self.connect()
        self.check_echoes(peer)
        peer.sendall(b"last")
        peer.shutdown(socket.SHUT_WR)
        self.assertEqual(receive(peer, 100), b"last")
        self.check_stops()

    def test_python_speaks_both_versions_resumes_and_gets_close_notify(self) -> None:
        self.start(self.cert, self.key)
        for version, name in ((ssl.TLSVersion.TLSv1_2, "TLSv1.2"), (ssl.TLSVersion.TLSv1_3, "TLSv1.3")):
            context = ssl.create_default_context(cafile=self.cert)
            context.maximum_version = version
            session = None
            for again in (False, True):
                peer = self.secure(context, session)
                self.check_echoes(peer)
                self.assertEqual((peer.version(), peer.session_reused), (name, again))
                session = peer.session
                self.assertEqual(peer.unwrap().recv(1), b"")
        self.check_stops()

    def test_s_client_verifies_it_and_gets_its_line_back(self) -> None:
        self.start(self.cert, self.key)
        command = ["openssl", "s_client", "-brief", "-verify_return_error", "-CAfile", self.cert, "-connect"]
        pipe = subprocess.PIPE
        with subprocess.Popen([*command, self.address], stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0) as client:
            assert client.stdin is not None and client.stdout is not None
            client.stdin.write(b"hello\n")
            self.assertEqual(client.stdout.readline(), b"hello\n")
            self.assertIn(b"Verification: OK", client.communicate(timeout=PATIENCE)[1])
        self.check_stops()

    def settled(self, *flags: str) -> str:
        """What s_client says of its handshake."""
        return subprocess.run(["openssl", "s_client", "-brief", "-connect", self.address, *flags], input="",
                              capture_output=True, text=True, timeout=PATIENCE, check=False).stderr

    def test_the_systems_policy_narrows_what_is_offered(self) -> None:
        self.start(self.cert, self.key, policy="Ciphersuites = TLS_AES_256_GCM_SHA384\n"
                   "CipherString = AES256:!CHACHA20\nGroups = P-384:P-256")
        self.assertIn("Ciphersuite: TLS_AES_256_GCM_SHA384", self.settled())
        self.assertIn("Ciphersuite: ECDHE-RSA-AES256-GCM-SHA384", self.settled("-tls1_2"))
        self.assertIn("secp384r1", self.settled("-tls1_2", "-groups", "X25519:P-256:P-384"))
        for flags in (["-tls1_3", "-ciphersuites", "TLS_AES_128_GCM_SHA256"], ["-tls1_3", "-groups", "X25519"],
                      ["-tls1_2", "-cipher", "ECDHE+AES128:CHACHA20"]):
            self.assertIn("handshake failure", self.settled(*flags))

    def test_the_systems_policy_brings_in_no_weaker_cipher(self) -> None:
        self.start(self.cert, self.key, policy="CipherString = ECDHE-RSA-AES128-SHA:AES128-GCM-SHA256")
        self.assertIn("Ciphersuite: TLS_AES_128_GCM_SHA256", self.settled())
        self.assertIn("alert protocol version", self.settled("-tls1_2"))

    def test_a_signal_lets_open_connections_finish(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            self.start(self.cert, self.key)
            silent = self.connect()
            peer = self.secure(ssl.create_default_context(cafile=self.cert))
            self.check_echoes(peer)
            self.server.send_signal(number)
            self.assertRaises(ConnectionResetError, silent.recv, 1)
            self.check_echoes(peer)
            peer.unwrap()
            self.assertEqual(self.server.wait(PATIENCE), 0)

    def test_help_and_one_line_errors(self) -> None:
        self.assertTrue(subprocess.check_output([PROGRAM, "--help"]).startswith(b"usage: echo [ADDRESS] [CERT KEY]"))
        self.start()
        missing = self.cert + ".missing"
        for words, cause in (
            (["--port"], "--port: unknown flag"),
            (["a", "b", "c", "d"], "too many arguments"),
            (["7000"], "it has no port"),
            ([self.address], "Address already in use"),
            (["127.0.0.1:0", missing, self.key], f"load the certificate {missing}: No such file or directory"),
            (["127.0.0.1:0", self.key, self.cert], "it holds no certificate"),
        ):
            result = subprocess.run([PROGRAM, *words], capture_output=True, text=True, timeout=PATIENCE, check=False)
            self.assertEqual((result.returncode, result.stderr.count("\n")), (1, 1))
            self.assertIn(cause, result.stderr)


if __name__ == "__main__":
    unittest.main()
