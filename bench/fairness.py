"""Measures how long a light client waits for an answer while a greedy peer visits the same server."""

import argparse
import multiprocessing
import os
import socket
import statistics
import sys
import tempfile
import time
from multiprocessing.connection import Connection
from pathlib import Path

import report
from processes import BenchError, pinned, run_suite, two_cores

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/support"))

import greedy_peers  # noqa: E402

BETWEEN_REQUESTS = 0.002  # seconds


def ask_until_told(connection: socket.socket, parent: Connection) -> None:
    """Sends the longest wait in seconds, or nothing if a request was refused."""
    longest, statuses = 0.0, {greedy_peers.status_after(connection)}
    parent.send("begun")
    while not parent.poll(BETWEEN_REQUESTS):
        began = time.perf_counter()
        statuses.add(greedy_peers.status_after(connection))
        longest = max(longest, time.perf_counter() - began)
    parent.send(longest if statuses == {200} else None)


def measure(row: greedy_peers.Row, programs: Path, folder: Path, core: int) -> tuple[float, int]:
    """The longest wait, and by how many bytes the server's memory grew."""
    launcher = pinned(core, [])
    with greedy_peers.serving(programs, folder, row.program, row.address_space, row.limits, launcher) as service:
        ours, theirs = multiprocessing.Pipe()
        light = multiprocessing.get_context("fork").Process(target=ask_until_told, args=(service.connect(), theirs),
                                                            daemon=True)
        light.start()
        theirs.close()
        try:
            ours.recv()
            before = service.memory()
            row.play(service)
            time.sleep(0.5)
            ours.send("enough")
            longest = ours.recv()
        except (EOFError, BrokenPipeError):
            longest = None
        light.join()
        if longest is None:
            raise BenchError(f"the light client was not served beside {row.title}")
        return longest, service.memory("VmHWM") - before


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench fairness", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=greedy_peers.ROWS, default=list(greedy_peers.ROWS))
    parser.add_argument("--runs", type=int, default=5, help="of each case, each with a new server")
    parser.add_argument("--bin", type=Path, default=ROOT / "build/release/bin", help="where the programs are")
    flags = parser.parse_args()
    if flags.runs < 1:
        parser.error("--runs must be at least 1")
    server_core, peers_core = two_cores()
    os.sched_setaffinity(0, {peers_core})
    print(f"The longest wait of a client that asks every 2 ms, in each of {flags.runs} runs. The server has one core "
          f"for all its threads.\n{report.hardware()}.\n")
    print("| Beside | Median, ms | Worst, ms | Growth of memory, MiB |\n|---|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        greedy_peers.make_site(Path(scratch))
        for row in (greedy_peers.ROWS[name] for name in flags.cases):
            waits, growths = zip(*(measure(row, flags.bin, Path(scratch), server_core) for _ in range(flags.runs)))
            print(report.line(row.title, f"{statistics.median(waits) * 1000:.0f}", f"{max(waits) * 1000:.0f}",
                              f"{max(growths) / greedy_peers.MIB:.0f}"), flush=True)


if __name__ == "__main__":
    run_suite(main)
