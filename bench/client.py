"""Measures the CPU time that the HTTP client spends on a request, beside libcurl's multi interface."""

from dataclasses import dataclass
from itertools import product

import report
from processes import run_suite
from suite import DRIVERS, begin_table, compare_clients, parse_flags, set_up, suite_parser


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


def main() -> None:
    parser = suite_parser("client", __doc__, CASES, DRIVERS, "xfuture's drivers")
    parser.set_defaults(seconds=0.2)
    flags = parse_flags(parser)
    with set_up(flags) as (servers, load):
        begin_table(flags, "The client's CPU time for a request to testbed")
        for driver, case in product(flags.matches, (CASES[name] for name in flags.cases)):
            with servers.testbed(case.tls, "uring") as server:
                url = f"{'https' if case.tls else 'http'}://127.0.0.1:{server.port}{case.path}"
                arguments = [url, case.connections, case.body_size]
                pairs = compare_clients(load.beside("client_load"), arguments, driver, "libcurl", flags.pairs)
            print(report.Row(case.name, DRIVERS[driver], "libcurl", pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
