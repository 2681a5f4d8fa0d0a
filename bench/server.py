"""Measures the CPU time that testbed spends on a request, beside libh2o and nginx.

Single runs vary a lot, so two servers take turns, and the result is the median of the ratios of those pairs.
"""

import argparse
import tempfile
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import report
from processes import Running, Servers, figures_of, run_suite, two_cores

CONNECTIONS = 64


@dataclass(frozen=True)
class Case:
    name: str
    depth: int = 1
    tls: bool = False
    connections: int = CONNECTIONS
    message_size: int = 0  # of a WebSocket text to echo, in place of a request
    flags: tuple[str, ...] = ()  # more for the generator


@dataclass(frozen=True)
class Contender:
    name: str
    start: Callable[[Servers, bool], AbstractContextManager[Running]]
    path: str = "/plaintext"


CASES = {
    "plain": Case("plain"),
    "pipelined": Case("pipelined x16", depth=16),
    "tls": Case("TLS", tls=True),
}

XFUTURE = Contender("xfuture", partial(Servers.testbed, driver="uring"))
H2O = Contender("libh2o", Servers.h2o)
MATCHES = {
    "h2o": (XFUTURE, H2O),
    "nginx": (XFUTURE, Contender("nginx", Servers.nginx)),
    "asio": (Contender("xfuture on Asio", partial(Servers.testbed, driver="asio")), H2O),
    "coro": (Contender("xfuture /coro", XFUTURE.start, "/coro"), XFUTURE),
}


@dataclass(frozen=True)
class Generator:
    program: Path
    core: int
    seconds: float

    def measure(self, server: Running, path: str, case: Case) -> report.Sample:
        command = [str(self.program), f"--port={server.port}", f"--pid={server.pid}", f"--path={path}",
                   f"--connections={case.connections}", f"--depth={case.depth}", f"--seconds={self.seconds}"]
        if case.message_size:
            command.append(f"--websocket={case.message_size}")
        result = figures_of(self.core, [*command, *case.flags, *(["--tls"] if case.tls else [])])
        return report.Sample(result["cpu_us"], result["server_busy"])


def compare(servers: Servers, generator: Generator, case: Case, a: Contender, b: Contender,
            pair_count: int) -> report.Row:
    with a.start(servers, case.tls) as server_a, b.start(servers, case.tls) as server_b:
        measure_a = partial(generator.measure, server_a, a.path, case)
        measure_b = partial(generator.measure, server_b, b.path, case)
        pairs = report.in_turns(measure_a, measure_b, pair_count)
    return report.Row(case.name, a.name, b.name, pairs)


def suite_parser(suite: str, description: str, cases: Collection[str], matches: Collection[str] = (),
                 about_matches: str = "") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"./dev bench {suite}", description=description)
    parser.add_argument("--pairs", type=int, default=20, help="pairs of runs for each row (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of one run (default: %(default)s)")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases), help="default: all")
    if matches:
        parser.add_argument("--matches", nargs="*", choices=matches, default=list(matches),
                            help=f"{about_matches} (default: all)")
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[1] / "build/release/bin",
                        help="where the programs are (default: build/release/bin)")
    return parser


def parse_flags(parser: argparse.ArgumentParser) -> argparse.Namespace:
    flags = parser.parse_args()
    if flags.pairs < 2:
        parser.error("--pairs must be 2 or more")
    return flags


def main() -> None:
    parser = suite_parser("server", __doc__, CASES, MATCHES, "xfuture against libh2o, against nginx, on its Asio "
                          "driver against libh2o, and /coro against /plaintext")
    parser.add_argument("--peer", type=Path, help="also against this program, which serves /plaintext as testbed does")
    flags = parse_flags(parser)
    server_core, generator_core = two_cores()
    generator = Generator(flags.bin / "load", generator_core, flags.seconds)

    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), server_core)
        print(f"The server's CPU time for a request: medians of {flags.pairs} alternating pairs of {flags.seconds} s "
              f"runs, with {CONNECTIONS} connections.\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        matches = [MATCHES[name] for name in flags.matches]
        if flags.peer:
            matches.insert(0, (XFUTURE, Contender(flags.peer.name, partial(Servers.outside_peer, program=flags.peer))))
        for a, b in matches:
            for case in (CASES[name] for name in flags.cases):
                print(compare(servers, generator, case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
