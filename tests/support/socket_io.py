"""Node back ends and clients that use socket.io."""

from __future__ import annotations

import subprocess

import npm
from programs import PATIENCE, ProgramTest

PEERS = npm.copy_of("balancing/outside")


def install() -> None:
    npm.install("balancing/outside")


def start_app(test: ProgramTest, name: str) -> str:
    """The URL of a back end, which ends with the test."""
    process = test.enterContext(subprocess.Popen(["node", "app.js", name], cwd=PEERS, stdout=subprocess.PIPE))
    test.addCleanup(process.kill)
    assert process.stdout is not None
    return f"http://127.0.0.1:{int(process.stdout.readline())}"


def heard_by_clients(url: str, count: int, style: str) -> set[str]:
    """For each client, who answered by polling and then by WebSocket, or "!" if it failed."""
    return set(subprocess.run(["node", "clients.js", url, str(count), style], cwd=PEERS, check=True,
                              stdout=subprocess.PIPE, text=True, timeout=PATIENCE).stdout.split())
