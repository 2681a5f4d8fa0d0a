"""Measures the CPU time that the HTTP client spends on a request, beside libcurl's multi interface."""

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
    connections: int = 64
    tls: bool = False
    path: str = "/plaintext"
    body_size: int = len("Hello, World!")


CASES = {
    "plain": Case("plain"),
    "tls": Case("TLS", tls=True),
    "single": Case("one connection", connections=1),
    "large": Case("64 KiB, chunked", path="/bytes/65536", body_size=65536),
}
MATCHES = {"uring": "xfuture", "asio": "xfuture on Asio"}


def measure(flags: argparse.Namespace, core: int, driver: str, case: Case, port: int, library: str) -> report.Sample:
    url = f"{'https' if case.tls else 'http'}://127.0.0.1:{port}{case.path}"
    command = [str(flags.bin / "client_load"), library, url, str(case.connections), str(case.body_size),
               str(flags.seconds)]
    return report.Sample(**figures_of(core, command, XFUTURE_DRIVER=driver))


def main() -> None:
    parser = suite_parser("client", __doc__, CASES, MATCHES, "xfuture's drivers")
    parser.set_defaults(seconds=0.2)
    flags = parse_flags(parser)
    server_core, client_core = two_cores()
    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), server_core)
        print(f"The client's CPU time for a request: medians of {flags.pairs} alternating pairs of {flags.seconds} s "
              f"runs against testbed.\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for driver, case in product(flags.matches, (CASES[name] for name in flags.cases)):
            with servers.testbed(case.tls, "uring") as server:
                run = partial(measure, flags, client_core, driver, case, server.port)
                pairs = report.in_turns(partial(run, "xfuture"), partial(run, "libcurl"), flags.pairs)
            print(report.Row(case.name, MATCHES[driver], "libcurl", pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
