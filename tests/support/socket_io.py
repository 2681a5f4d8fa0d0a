"""Node back ends and clients that use socket.io. npm installs it into the build tree, once, so the tests that use this
need the resource lock socket_io."""

from __future__ import annotations

import shutil
import subprocess
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest

SOURCE = Path(__file__).resolve().parent.parent / "balancing/outside"
PEERS = BIN.parent / "tests/balancing/outside"


def install() -> None:
    shutil.copytree(SOURCE, PEERS, dirs_exist_ok=True)
    lock, installed = (SOURCE / "package-lock.json").read_bytes(), PEERS / "node_modules/installed.lock"
    if not installed.exists() or installed.read_bytes() != lock:
        subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=PEERS, check=True, timeout=300)
        installed.write_bytes(lock)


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
