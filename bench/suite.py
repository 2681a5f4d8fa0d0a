"""What the suites share: their flags, the load generator, and the comparison of two servers.

Single runs vary a lot, so two servers take turns, and the result is the median of the ratios of those pairs.
"""

import argparse
import http.client
import json
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import report
from processes import PATIENCE_SECONDS, BenchError, Running, Servers, figures_of, servers_on, two_cores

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


XFUTURE = Contender("xfuture", partial(Servers.testbed, driver="uring"))
ON_ASIO = Contender("xfuture on Asio", partial(Servers.testbed, driver="asio"))
H2O = Contender("libh2o", Servers.h2o)
DRIVERS = {"uring": XFUTURE.name, "asio": ON_ASIO.name}


def peers_of(flags: argparse.Namespace, path: str = "/plaintext") -> list[Contender]:
    """The program that --peer names, if it does."""
    return [Contender(flags.peer.name, partial(Servers.program, file=flags.peer), path)] if flags.peer else []


@dataclass(frozen=True)
class Generator:
    program: Path
    core: int
    seconds: float

    def beside(self, name: str) -> "Generator":
        """Another measuring program of the same build, on the same core."""
        return Generator(self.program.with_name(name), self.core, self.seconds)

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


def compare_clients(load: Generator, arguments: Sequence[object], driver: str, peer: str,
                    pair_count: int) -> list[tuple[report.Sample, report.Sample]]:
    """The program takes the library to use, then `arguments`, then the seconds, and measures itself."""
    def measure(library: str) -> report.Sample:
        command = [str(load.program), library, *map(str, arguments), str(load.seconds)]
        return report.Sample(**figures_of(load.core, command, XFUTURE_DRIVER=driver))

    return report.in_turns(partial(measure, "xfuture"), partial(measure, peer), pair_count)


def check_json(servers: Servers, contender: Contender, expected: object, posted: bytes | None = None) -> None:
    """Makes sure that a server does the work before it is timed."""
    with contender.start(servers, False) as server:
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)) as connection:
            if posted is None:
                connection.request("GET", contender.path)
            else:
                connection.request("POST", contender.path, posted, {"Content-Type": "application/json"})
            answer = connection.getresponse()
            if answer.status != 200 or json.load(answer) != expected:
                raise BenchError(f"{contender.name} gives another answer for {contender.path}")


def suite_parser(suite: str, description: str, cases: Collection[str], matches: Collection[str] = (),
                 about_matches: str = "", about_peer: str = "") -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"./dev bench {suite}", description=description)
    parser.add_argument("--pairs", type=int, default=20, help="pairs of runs for each row (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.5, help="length of one run (default: %(default)s)")
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases), help="default: all")
    if matches:
        parser.add_argument("--matches", nargs="*", choices=matches, default=list(matches),
                            help=f"{about_matches} (default: all)")
    if about_peer:
        parser.add_argument("--peer", type=Path, help=f"also against this program, which {about_peer}")
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[1] / "build/release/bin",
                        help="where the programs are (default: build/release/bin)")
    return parser


def parse_flags(parser: argparse.ArgumentParser) -> argparse.Namespace:
    flags = parser.parse_args()
    if flags.pairs < 2:
        parser.error("--pairs must be 2 or more")
    return flags


@contextmanager
def set_up(flags: argparse.Namespace) -> Iterator[tuple[Servers, Generator]]:
    """The servers have one core, and the load has another."""
    server_core, load_core = two_cores()
    with servers_on(flags.bin, server_core) as servers:
        yield servers, Generator(flags.bin / "load", load_core, flags.seconds)


def begin_table(flags: argparse.Namespace, measured: str) -> None:
    print(f"{measured}.\nMedians of {flags.pairs} alternating pairs of {flags.seconds} s runs. A/B under 1 means that "
          f"A is ahead. {report.hardware()}.\n\n{report.HEADER}", flush=True)
