"""Runs a program as a supervisor does: it hears its notices, and follows it from one process to the next."""

from __future__ import annotations

import ctypes
import os
import signal
import socket
import struct
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from programs import BIN, PATIENCE, ProgramTest

PR_SET_CHILD_SUBREAPER = 36


class SupervisedTest(ProgramTest):
    """The program is started by the link `self.program`, which `install` points elsewhere."""

    def setUp(self) -> None:
        super().setUp()
        # A successor becomes this process's child when its parent ends, and so its exit code can be read.
        self.assertEqual(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), 0)
        self.program = self.folder / "program"
        self.install("xfserve")
        self.manager = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
        self.manager.bind(str(self.folder / "notify"))
        self.manager.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
        self.manager.settimeout(PATIENCE)

    def install(self, name: str) -> None:
        self.program.unlink(missing_ok=True)
        self.program.symlink_to(BIN / name)

    def install_script(self, text: str) -> None:
        self.program.unlink()
        self.program.write_text(f"#!/bin/sh\n{text}\n")
        self.program.chmod(0o755)

    def start(self, *arguments: str, listeners: int = 1, **how: Any) -> list[str]:
        """Returns its URLs, once it has said that it is ready."""
        with (self.folder / "out").open("a") as out, (self.folder / "errors").open("a") as errors:
            self.first = subprocess.Popen(["./program", *arguments], cwd=self.folder, stdout=out, stderr=errors,
                                          env={**os.environ, "NOTIFY_SOCKET": str(self.folder / "notify")},
                                          start_new_session=True, **how)
        self.addCleanup(self.end_group)
        self.main = self.first.pid
        self.assertEqual(self.notice(), {"READY": "1"})
        return self.urls(listeners)

    def end_group(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self.first.pid, signal.SIGKILL)
        self.first.wait()

    def until(self, holds: Callable[[], object]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not holds():
            self.assertLess(time.monotonic(), deadline, self.errors())
            time.sleep(0.005)

    def urls(self, count: int) -> list[str]:
        """All that the processes have printed, once those are so many."""
        self.until(lambda: (self.folder / "out").read_text().count("\n") >= count)
        return [line.split()[-1] for line in (self.folder / "out").read_text().splitlines()]

    def errors(self) -> str:
        return (self.folder / "errors").read_text()

    def await_error(self, text: str) -> None:
        self.until(lambda: text in self.errors())

    def notice(self) -> dict[str, str]:
        """The next one, which must come from the main process, as systemd demands."""
        try:
            text, [(_, _, sender)], _, _ = self.manager.recvmsg(4096, socket.CMSG_SPACE(12))
        except TimeoutError:
            self.fail(self.errors())
        self.assertEqual(struct.unpack("3i", sender)[0], self.main)
        fields = dict(line.split("=") for line in text.decode().splitlines())
        self.main = int(fields.get("MAINPID", self.main))
        return fields

    def begin(self, number: int) -> None:
        """Sends the signal for a reload or an upgrade, and waits for that to begin."""
        before = time.monotonic_ns() // 1000
        os.kill(self.main, number)
        fields = self.notice()
        self.assertTrue(before <= int(fields.pop("MONOTONIC_USEC")) <= time.monotonic_ns() // 1000)
        self.assertEqual(fields, {"RELOADING": "1"})

    def reload(self) -> None:
        self.begin(signal.SIGHUP)
        self.assertEqual(self.notice(), {"READY": "1"})

    def upgrade(self) -> int:
        """Returns the id of the old process."""
        old = self.main
        self.begin(signal.SIGUSR2)
        self.assertEqual(self.notice(), {"MAINPID": str(self.main), "READY": "1"}, self.errors())
        self.assertNotEqual(self.main, old)
        return old

    def await_exit(self, process: int) -> None:
        self.until(lambda: os.waitid(os.P_PID, process, os.WEXITED | os.WNOHANG | os.WNOWAIT))
        code = self.first.wait() if process == self.first.pid else os.waitpid(process, 0)[1]
        self.assertEqual(code, 0, self.errors())

    def stop(self) -> None:
        os.kill(self.main, signal.SIGTERM)
        self.assertEqual(self.notice(), {"STOPPING": "1"})
        self.await_exit(self.main)
        self.assertRaises(ProcessLookupError, os.killpg, self.first.pid, 0)

    @contextmanager
    def under_load(self, *clients: Callable[[], object]) -> Iterator[Callable[[], None]]:
        """Calls each client again and again, and none may fail. Yields a function that waits for more of all."""
        finished = threading.Event()
        self.rounds: Counter[int] = Counter()

        def repeat(index: int) -> None:
            while not finished.is_set():
                clients[index]()
                self.rounds[index] += 1

        def await_rounds() -> None:
            goals = [self.rounds[index] + 2 for index in range(len(clients))]
            self.until(lambda: any(each.done() for each in running)
                       or all(self.rounds[index] >= goal for index, goal in enumerate(goals)))
            for each in running:
                if each.done():
                    each.result()

        with ThreadPoolExecutor(len(clients)) as pool:
            running = [pool.submit(repeat, index) for index in range(len(clients))]
            try:
                await_rounds()
                yield await_rounds
                await_rounds()
            finally:
                finished.set()
        for each in running:
            each.result()


def saying(body: object) -> list[dict[str, object]]:
    return [{"path": "/", "respond": {"body": str(body)}}]
