"""Counts the system calls that a server's loop makes for a request when many connections are busy."""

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
    def count_calls(self, rounds: int, program: list[str], path: str) -> int:
        trace = self.folder / "trace"
        command = ["strace", "-o", str(trace), str(BIN / program[0]), *program[1:]]
        with (subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as tracer,
              ExitStack() as stack):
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
                    client.sendall(f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
                os.kill(server, signal.SIGCONT)
                for client in clients:
                    self.assertTrue(client.recv(1000).endswith(b"Hello, World!"))
        return sum(not line.startswith(("---", "+++")) for line in trace.read_text().splitlines())

    def check_calls(self, program: list[str], path: str, more: float = 0) -> None:
        calls = (self.count_calls(51, program, path) - self.count_calls(1, program, path)) / (50 * CONNECTIONS)
        print(f"{calls:.2f} system calls for a request")
        self.assertGreater(calls, 0)
        self.assertLess(calls, MOST_CALLS + more)

    def test_a_request_takes_few_system_calls(self) -> None:
        self.check_calls(["testbed", "--listen", "127.0.0.1:0"], "/plaintext")

    def test_middleware_adds_none_and_a_crowd_shares_those_for_a_file(self) -> None:
        (self.site / "a.txt").write_text("Hello, World!")
        middleware = {"access_log": {"file": "log"}, "request_ids": {}, "security_headers": {}, "compression": {},
                      "rate_limit": {"requests": 1_000_000}, "deadline": {"limit": "1m"}}
        routes = [{"path": "/plaintext", "respond": {"body": "Hello, World!"}}, {"path": "/", "files": {"root": "."}},
                  {"path": "/metrics", "operations": "metrics"}]
        xfserve = ["xfserve", self.configure(middleware=middleware, routes=routes)]
        self.check_calls(xfserve, "/plaintext")
        self.check_calls(xfserve, "/a.txt", more=1)  # a look of its own takes four or six


if __name__ == "__main__":
    unittest.main()
