"""Measures the CPU time that the Redis client spends on a call, beside hiredis's asynchronous client."""

import argparse
import tempfile
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import report
from processes import Servers, figures_of, run_suite, two_cores
from server import parse_flags, suite_parser


@dataclass(frozen=True)
class Case:
    name: str
    tasks: int
    value_size: int = 32


CASES = {
    "many": Case("64 tasks", 64),
    "crowd": Case("1,000 tasks", 1000),
    "single": Case("one task", 1),
    "large": Case("64 tasks, 16 KiB values", 64, 16384),
}
MATCHES = {"uring": "xfuture", "asio": "xfuture on Asio"}


def measure(flags: argparse.Namespace, core: int, driver: str, case: Case, port: int, library: str) -> report.Sample:
    command = [str(flags.bin / "redis_load"), library, *map(str, (port, case.tasks, case.value_size, flags.seconds))]
    return report.Sample(**figures_of(core, command, XFUTURE_DRIVER=driver))


def main() -> None:
    parser = suite_parser("redis", __doc__, CASES, MATCHES, "xfuture's drivers")
    parser.set_defaults(seconds=0.2)
    flags = parse_flags(parser)
    server_core, client_core = two_cores()
    with (tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch,
          Servers(flags.bin, Path(scratch), server_core).redis() as server):
        print(f"The client's CPU time for a GET on one connection: medians of {flags.pairs} alternating pairs of "
              f"{flags.seconds} s runs.\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for driver, case in product(flags.matches, (CASES[name] for name in flags.cases)):
            run = partial(measure, flags, client_core, driver, case, server.port)
            pairs = report.in_turns(partial(run, "xfuture"), partial(run, "hiredis"), flags.pairs)
            print(report.Row(case.name, MATCHES[driver], "hiredis", pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
