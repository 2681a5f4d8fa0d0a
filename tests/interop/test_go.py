"""Go's HTTP/2 client and server, whose many window updates are no flood."""

from __future__ import annotations

import os
import random
import subprocess
import tempfile
import unittest
from pathlib import Path

from programs import ANY_PORT, PATIENCE, ProgramTest

DEBIAN_GO_PACKAGES = "/usr/share/gocode"
SIZE = 60_000_000  # far more than the credits that a peer starts with would pay for


class GoTest(ProgramTest):
    peer: str

    @classmethod
    def setUpClass(cls) -> None:
        scratch = tempfile.TemporaryDirectory()
        cls.addClassCleanup(scratch.cleanup)
        cls.peer = f"{scratch.name}/go_peer"
        settings = {"GOCACHE": f"{scratch.name}/cache", "GOPATH": DEBIAN_GO_PACKAGES, "GO111MODULE": "off",
                    "GOFLAGS": "", "GOTOOLCHAIN": "local"}
        subprocess.run(["go", "build", "-o", cls.peer, str(Path(__file__).with_name("go_peer.go"))], cwd=scratch.name,
                       env={**os.environ, **settings}, check=True, timeout=5 * PATIENCE)

    def test_its_client_reads_a_long_compressed_download(self) -> None:
        # It sends two window updates for each 4 KiB that gzip reads.
        (self.site / "public").mkdir()
        (self.site / "public/large.txt").write_text(random.Random(1).randbytes(SIZE // 2).hex())
        config = self.configure(listeners=[{**ANY_PORT, "tls": self.make_certificate("server")}],
                                middleware={"compression": {}}, routes=[{"path": "/", "files": {"root": "public"}}])
        with self.serving("xfserve", config) as server:
            got = subprocess.run([self.peer, "get", f"{server.urls[0]}/large.txt", self.site / "server.pem", "4096"],
                                 capture_output=True, encoding="utf-8", timeout=PATIENCE)
        self.assertEqual((got.stderr, got.stdout), ("", f"HTTP/2.0 {SIZE} compressed: true\n"))

    def test_its_server_reads_a_long_upload_in_pieces_of_any_size(self) -> None:
        files = self.make_certificate("server")
        # Go ends a connection when 10,000 of its own updates wait, so the smallest reads get only a short body.
        for read_size, size in ((4096, SIZE), (512, 4_000_000), (1, 4000)):
            (self.site / "upload").write_bytes(bytes(size))
            with self.subTest(read_size=read_size), subprocess.Popen(
                    [self.peer, "serve", files["cert"], files["key"], str(read_size)], cwd=self.site,
                    stdout=subprocess.PIPE, encoding="utf-8") as server:
                try:
                    assert server.stdout is not None
                    told = self.output_of("xfetch", "--noproxy", "*", "--cacert", "site/server.pem", "--data-binary",
                                          "@site/upload", server.stdout.readline().strip())
                    self.assertEqual(told, f"HTTP/2.0 {size} <nil>\n")
                finally:
                    server.kill()


if __name__ == "__main__":
    unittest.main()
