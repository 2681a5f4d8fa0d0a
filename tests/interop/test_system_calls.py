"""Counts the system calls that the testbed makes for a request when many connections are busy."""

from __future__ import annotations

import os
import signal
import socket
import subprocess
import unittest
from contextlib import ExitStack
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest

CONNECTIONS = 64
MOST_CALLS = {"uring": 0.5, "asio": 4.5}[os.environ["XFUTURE_DRIVER"]]


class SystemCallTest(ProgramTest):
    def count_calls(self, rounds: int) -> int:
        trace = self.folder / "trace"
        command = ["strace", "-o", str(trace), str(BIN / "testbed"), "--listen", "127.0.0.1:0"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as tracer, ExitStack() as stack:
            assert tracer.stdout is not None
            port = int(tracer.stdout.readline().rsplit(":", 1)[1])
            server = int(Path(f"/proc/{tracer.pid}/task/{tracer.pid}/children").read_text())
            stack.callback(os.kill, server, signal.SIGKILL)
            clients = [stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
                       for _ in range(CONNECTIONS)]
            for _ in range(rounds):
                # A stopped server finds all the requests at once, as a busy one does.
                os.kill(server, signal.SIGSTOP)
                for client in clients:
                    client.sendall(b"GET /plaintext HTTP/1.1\r\nHost: a\r\n\r\n")
                os.kill(server, signal.SIGCONT)
                for client in clients:
                    self.assertTrue(client.recv(1000).endswith(b"Hello, World!"))
        return sum(not line.startswith(("---", "+++")) for line in trace.read_text().splitlines())

    def test_a_request_takes_few_system_calls(self) -> None:
        calls = (self.count_calls(51) - self.count_calls(1)) / (50 * CONNECTIONS)
        print(f"{calls:.2f} system calls for a request")
        self.assertGreater(calls, 0)
        self.assertLess(calls, MOST_CALLS)


if __name__ == "__main__":
    unittest.main()
