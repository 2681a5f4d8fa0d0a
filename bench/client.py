"""Measures the CPU time that the HTTP client spends on a request, beside libcurl's multi interface."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import report
from processes import BenchError, Servers, pinned


@dataclass(frozen=True)
class Case:
    name: str
    connections: int = 64
    tls: bool = False
    path: str = "/plaintext"
    body_size: int = len("Hello, World!")
    driver: str = "uring"


CASES = {
    "plain": Case("plain"),
    "tls": Case("TLS", tls=True),
    "asio": Case("plain, on Asio", driver="asio"),
    "single": Case("one connection", connections=1),
    "large": Case("64 KiB, chunked", path="/bytes/65536", body_size=65536),
}


def measure(flags: argparse.Namespace, core: int, case: Case, port: int, library: str) -> report.Sample:
    url = f"{'https' if case.tls else 'http'}://127.0.0.1:{port}{case.path}"
    command = [str(flags.bin / "client_load"), library, url, str(case.connections), str(case.body_size),
               str(flags.seconds)]
    run = subprocess.run(pinned(core, command), env={**os.environ, "XFUTURE_DRIVER": case.driver},
                         capture_output=True, text=True)
    if run.returncode != 0:
        raise BenchError(f"{case.name} with {library}: {run.stderr.strip()}")
    return report.Sample(**json.loads(run.stdout))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench client", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES), help="default: all")
    parser.add_argument("--pairs", type=int, default=20, help="pairs of runs for each row (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.3, help="length of one run (default: %(default)s)")
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[1] / "build/release/bin",
                        help="where testbed and client_load are (default: build/release/bin)")
    flags = parser.parse_args()
    if flags.pairs < 2:
        parser.error("--pairs must be 2 or more")
    return flags


def main() -> None:
    flags = parse_flags()
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise BenchError("the server and the client need a core each, and only one is available")
    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), cores[0])
        print(f"The client's CPU time for a request: medians of {flags.pairs} alternating pairs of {flags.seconds} s "
              f"runs against testbed.\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for case in (CASES[name] for name in flags.cases):
            with servers.testbed(case.tls, "uring") as server:
                run = partial(measure, flags, cores[-1], case, server.port)
                pairs = report.in_turns(partial(run, "xfuture"), partial(run, "libcurl"), flags.pairs)
            print(report.row(case.name, "xfuture", "libcurl", pairs), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
