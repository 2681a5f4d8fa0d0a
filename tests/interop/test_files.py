"""The system calls behind a file, and what the testbed does when they are slow or missing. strace brings that about."""

from __future__ import annotations

import os
import random
import re
import signal
import subprocess
import unittest
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest

CONTENT = random.Random(1).randbytes(5_000_000)


class Files(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        (self.site / "large").write_bytes(CONTENT)
        self.trace = self.folder / "trace"

    @contextmanager
    def traced(self, *rules: str) -> Iterator[str]:
        command = ["strace", "--follow-forks", "--quiet=all", "-o", str(self.trace), *rules, str(BIN / "testbed"),
                   "--listen", "127.0.0.1:0", "--root", str(self.site)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tracer:
            assert tracer.stdout is not None
            url = tracer.stdout.readline().split()[-1]
            server = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())
            try:
                yield url
            finally:
                os.kill(server, signal.SIGKILL)
                tracer.kill()  # while it delays a call, it heeds nothing less

    def need_file_system(self, *kinds: str) -> None:
        kind = subprocess.check_output(["stat", "--file-system", "--format=%T", self.site], text=True).strip()
        if kind not in kinds:
            self.skipTest(f"the scratch folder is on {kind}")

    def test_a_cached_file_does_not_pass_through_the_process(self) -> None:
        self.need_file_system("ext2/ext3", "xfs", "btrfs", "tmpfs")
        with self.traced("--trace=sendfile") as url:
            self.assertTrue(self.curl(f"{url}/static/large") == CONTENT)
            self.curl(f"{url}/plaintext")  # strace has logged the last sendfile before the loop goes on
        self.assertEqual(sum(map(int, re.findall(r"= (\d+)$", self.trace.read_text(), re.MULTILINE))), len(CONTENT))

    def test_without_openat2_files_are_served_and_the_root_still_holds(self) -> None:
        (self.folder / "secret").write_text("outside")
        (self.site / "out").symlink_to("../secret")
        (self.site / "in").symlink_to("large")
        for error in ("ENOSYS", "EPERM"):
            with self.traced("--trace=openat2,preadv2", f"--inject=openat2,preadv2:error={error}") as url:
                self.assertTrue(self.curl(f"{url}/static/in") == CONTENT)
                self.assertEqual(self.curl(f"{url}/static/out"), b"Not Found\n")

    def test_a_read_that_hangs_holds_up_no_other_request(self) -> None:
        self.need_file_system("ext2/ext3", "xfs", "btrfs", "overlayfs")
        os.truncate(self.site / "large", 65 << 20)  # too large to be read for its ETag, so the head comes
        not_cached = "--inject=preadv2:error=EAGAIN"
        hangs = "--inject=pread64,read,sendfile:delay_enter=1000s"
        with self.traced(f"--trace-path={self.site / 'large'}", not_cached, hangs) as url:
            self.curl("--head", f"{url}/static/large")
            with closing(HTTPConnection(url.removeprefix("http://"), timeout=PATIENCE)) as stuck:
                stuck.request("GET", "/static/large")
                self.assertEqual(stuck.getresponse().status, 200)
                self.assertEqual(self.curl(f"{url}/plaintext"), b"Hello, World!")


if __name__ == "__main__":
    unittest.main()
