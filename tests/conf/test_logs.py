"""xfserve's logs: destinations that are slow, blocked or failing, rotation, and --check."""

from __future__ import annotations

import os
import re
import resource
import signal
import socket
import subprocess
import threading
import time
import unittest
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from http_calls import connect, fetch
from programs import BIN, PATIENCE, ProgramTest, free_port, is_listening

LINE = 8000  # bytes, and a little more
MEBIBYTE = 2**20
ROUTES = [{"path": "/", "respond": {}}, {"path": "/live", "operations": "live"},
          {"path": "/metrics", "operations": "metrics"}, {"path": "/files/", "files": {"root": "."}}]


def ask_many(url: str, count: int, target: str = "/", status: int = 200) -> None:
    with closing(connect(url)) as connection:
        for _ in range(count):
            connection.request("GET", target, headers={"User-Agent": "x" * LINE})
            response = connection.getresponse()
            response.read()
            assert response.status == status


def lost_by_metrics(url: str) -> int:
    [count] = re.findall(rb'xfuture_log_lost_lines_total\{log="access"\} (\d+)', fetch(url, "/metrics").body)
    return int(count)


def lost_by_log(errors: str) -> int:
    return sum(map(int, re.findall(r"the access log .*has lost (\d+) line", errors)))


def read_rest(descriptor: int) -> bytes:
    os.set_blocking(descriptor, True)
    with open(descriptor, "rb", closefd=False) as file:
        return file.read()


class LogTest(ProgramTest):
    def with_log(self, file: str = "log") -> str:
        return self.configure(threads=2, middleware={"access_log": {"file": file}}, routes=ROUTES)

    def fifo(self) -> int:
        """Makes site/log a FIFO, and gives its reading end."""
        os.mkfifo(self.site / "log")
        reader = os.open(self.site / "log", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, reader)
        return reader

    def stop(self, process: subprocess.Popen[str]) -> str:
        """Gives what is left on standard error."""
        process.terminate()
        self.assertEqual(process.wait(PATIENCE), 0)
        assert process.stderr is not None
        return process.stderr.read()

    def await_truth(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)


class Destinations(LogTest):
    def test_requests_wait_for_a_slow_destination_and_no_line_is_lost(self) -> None:
        reader, taken, hurry = self.fifo(), bytearray(), threading.Event()

        def read_slowly() -> None:
            os.set_blocking(reader, True)
            while piece := os.read(reader, 4096):
                taken.extend(piece)
                hurry.wait(0.01)

        with ThreadPoolExecutor(1) as pool, self.serving("xfserve", self.with_log()) as server:
            pool.submit(read_slowly)
            try:
                ask_many(server.urls[0], 200)
                self.assertLess(200 * LINE - len(taken), MEBIBYTE + 100_000)
            finally:
                hurry.set()
            ask_many(server.urls[0], 1000)
        self.assertEqual(taken.count(b"\n"), 1200)

    def test_a_blocked_log_counts_what_it_loses_and_holds_neither_reloads_nor_the_exit(self) -> None:
        reader = self.fifo()
        with self.serving("xfserve", self.with_log()) as server:
            url = server.urls[0]
            ask_many(url, 200)
            self.assertIn("has lost 1 line: its destination has taken nothing for 5 s", server.next_error())
            self.assertGreater(lost_by_metrics(url), 50)
            errors = ""
            for _ in range(40):
                line = server.reload()
                while "reloaded" not in line:
                    errors, line = errors + line, server.next_error()
                ask_many(url, 1)
            self.assertLess(len(os.listdir(f"/proc/{server.process.pid}/task")), 15)
            self.assertEqual(fetch(url, "/files/server.json").status, 200)
            errors += self.stop(server.process)
        self.assertEqual(read_rest(reader).count(b"\n") + 1 + lost_by_log(errors), 200 + 1 + 40 + 1)

    def test_a_second_signal_does_not_wait_for_a_slow_log(self) -> None:
        reader = self.fifo()
        file = self.configure(middleware={"access_log": {"file": "log"}}, timeouts={"shutdown_delay": "1h"},
                              routes=[*ROUTES, {"path": "/ready", "operations": "ready"}])
        with self.serving("xfserve", file) as server:
            ask_many(server.urls[0], 100)
            server.process.terminate()
            self.await_truth(lambda: fetch(server.urls[0], "/ready").status == 503)
            self.assertIn("the program was told to end at once", self.stop(server.process))
        self.assertLess(read_rest(reader).count(b"\n"), 100)

    def test_a_destination_that_fails_is_named_and_its_lines_are_counted(self) -> None:
        with self.serving("xfserve", self.with_log("/dev/full")) as server:
            ask_many(server.urls[0], 300)
            errors = server.next_error()
            self.assertIn("No space left on device", errors)
            self.assertGreater(lost_by_metrics(server.urls[0]), 0)
            errors += self.stop(server.process)
        self.assertEqual(lost_by_log(errors), 301)
        self.assertLess(errors.count("\n"), 10)

    def test_a_file_that_was_full_goes_on_with_a_new_line(self) -> None:
        with self.serving("xfserve", self.with_log()) as server:
            limits = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (9, limits[1]))
            fetch(server.urls[0], "/cut")
            self.assertIn("has lost 1 line: File too large", server.next_error())
            resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, limits)
            fetch(server.urls[0], "/whole")
        self.assertRegex((self.site / "log").read_text(), r'^127.0.0.1\n127.0.0.1 - - .*"GET /whole .*\n$')

    def test_a_fifo_without_a_reader_holds_up_neither_the_start_nor_a_reload(self) -> None:
        os.mkfifo(self.site / "log")
        with self.serving("xfserve", self.with_log()) as server:
            fetch(server.urls[0], "/early")
            with open(self.site / "log", "rb") as reader:
                self.assertIn(b"GET /early ", reader.readline())
            self.assertIn("reloaded", server.reload())


class StandardStreams(LogTest):
    @contextmanager
    def blocked_streams(self, ends: tuple[int, int]) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
        """Yields an xfserve that has answered and logged, with both standard streams full from the start."""
        for end in ends:
            self.addCleanup(os.close, end)
        os.set_blocking(ends[1], False)
        with suppress(BlockingIOError):
            while True:
                os.write(ends[1], bytes(4096))
        os.set_blocking(ends[1], True)
        port = free_port()
        failing = {"path": "/failing", "proxy": {"upstreams": ["http://" + self.refusing_address()]}}
        file = self.configure(threads=2, listeners=[{"address": f"127.0.0.1:{port}"}], routes=[*ROUTES, failing],
                              middleware={"access_log": {}})
        with subprocess.Popen([BIN / "xfserve", file], cwd=self.folder, stdout=ends[1], stderr=ends[1]) as process:
            try:
                self.await_start("xfserve", process, lambda: is_listening(port))
                url = f"http://127.0.0.1:{port}"
                process.send_signal(signal.SIGHUP)
                ask_many(url, 20, "/failing", 502)
                self.assertEqual(fetch(url, "/live").status, 200)
                yield process, url
            finally:
                process.kill()

    def test_blocked_standard_streams_hold_up_neither_a_loop_nor_the_exit(self) -> None:
        with self.blocked_streams(os.pipe()) as (process, _):
            process.terminate()
            self.assertEqual(process.wait(PATIENCE), 0)

    def test_standard_streams_on_a_socket_get_their_lines_once_it_is_read_again(self) -> None:
        near, far = (end.detach() for end in socket.socketpair())
        with self.blocked_streams((near, far)), socket.socket(fileno=os.dup(near)) as journal:
            journal.settimeout(PATIENCE)
            taken = b""
            while not (taken.count(b'" 502 ') == 20 and b"xfserve: proxy" in taken and b"listening on" in taken):
                taken += journal.recv(MEBIBYTE)


class Rotation(LogTest):
    def check_rotation(self, rotate: Callable[[], object], url: str) -> None:
        fetch(url, "/before")
        self.await_truth((self.site / "log").read_text)
        (self.site / "log").rename(self.site / "log.1")
        rotate()
        self.await_truth(lambda: fetch(url, "/after") and (self.site / "log").exists()
                         and "/after" in (self.site / "log").read_text())
        self.assertIn("/before", (self.site / "log.1").read_text())

    def test_sigusr1_reopens_the_logs_and_does_not_read_the_file(self) -> None:
        with self.serving("xfserve", self.with_log()) as server:
            self.configure()
            self.check_rotation(lambda: server.process.send_signal(signal.SIGUSR1), server.urls[0])
            self.assertEqual(fetch(server.urls[0]).status, 200)

    def test_a_sighup_whose_file_is_bad_reopens_the_logs(self) -> None:
        with self.serving("xfserve", self.with_log()) as server:
            self.save(b"{")
            self.check_rotation(lambda: self.assertIn("not reloaded", server.reload()), server.urls[0])

    def test_a_log_that_cannot_be_reopened_goes_on_in_its_old_file(self) -> None:
        with self.serving("xfserve", self.with_log()) as server:
            (self.site / "log").rename(self.site / "log.1")
            (self.site / "log").mkdir()
            server.process.send_signal(signal.SIGUSR1)
            self.assertRegex(server.next_error(), "goes on in its old file: open .*site/log: Is a directory")
            fetch(server.urls[0], "/after")
        self.assertIn("/after", (self.site / "log.1").read_text())

    def test_sigusr1_does_not_end_the_server_of_a_folder(self) -> None:
        with self.serving("xfserve", "site", "--listen", "127.0.0.1:0") as server:
            server.process.send_signal(signal.SIGUSR1)
            self.assertEqual(fetch(server.urls[0]).status, 200)


class Check(LogTest):
    def test_check_creates_and_changes_nothing(self) -> None:
        (self.site / "old").write_text("line\n")
        (self.site / "link").symlink_to("target")
        os.mkfifo(self.site / "fifo")
        for name in ("new", "old", "link", "fifo"):
            route = {"path": "/", "respond": {}, "middleware": {"access_log": {"file": "own"}}}
            file = self.configure(middleware={"access_log": {"file": name}}, routes=[route])
            self.assertIn("is valid", self.output_of("xfserve", "--check", file))
        self.assertEqual(sorted(os.listdir(self.site)), ["fifo", "link", "old", "server.json"])
        self.assertEqual((self.site / "old").read_text(), "line\n")

    def test_check_refuses_a_log_that_the_start_would(self) -> None:
        (self.site / "link").symlink_to("absent/target")
        (self.site / "ring").symlink_to("ring")
        with socket.socket(socket.AF_UNIX) as held:
            held.bind(str(self.site / "socket"))
        for name in ("absent/log", ".", "server.json/log", "link", "ring", "socket", "x" * 300):
            file = self.with_log(name)
            self.assertEqual(self.complaint_of("xfserve", "--check", file), self.complaint_of("xfserve", file))

    def test_check_refuses_a_log_that_its_user_may_not_write(self) -> None:
        (self.site / "old").touch(0o444)
        (self.site / "logs").mkdir(0o555)
        # Root is subject to a file's mode only without these capabilities.
        as_user = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"] if os.geteuid() == 0 else []
        for name in ("old", "logs/new"):
            command: list[str | Path] = [*as_user, BIN / "xfserve", "--check", self.with_log(name)]
            outcome = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, timeout=PATIENCE)
            self.assertIn(f"access_log.file: open site/{name}: Permission denied", outcome.stderr)


class SideBySide(unittest.TestSuite):
    def run(self, result: unittest.TestResult, debug: bool = False) -> unittest.TestResult:
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda suite: [test.run(result) for test in suite], self))
        return result


def load_tests(_loader: unittest.TestLoader, classes: unittest.TestSuite, _pattern: str | None) -> unittest.TestSuite:
    """Two classes spend their time waiting for xfserve to give up on a log, so the classes run at once."""
    return SideBySide(classes)


if __name__ == "__main__":
    unittest.main()
