"""Measures testbed's WebSockets: the CPU time of an echo beside Boost.Beast, idle memory, and fan-out."""

import tempfile
from functools import partial
from pathlib import Path

import report
from processes import Servers, allow_sockets, figures_of, run_suite, two_cores
from server import CONNECTIONS, Case, Contender, Generator, compare, parse_flags, suite_parser

CROWD = 10_000
ROUNDS = 20

CASES = {
    "small": Case("20 bytes", message_size=20),
    "pipelined": Case("20 bytes x16", depth=16, message_size=20),
    "large": Case("16 KiB", message_size=16_384),
}
XFUTURE = Contender("xfuture", partial(Servers.testbed, driver="uring"), "/ws")
ON_ASIO = Contender("xfuture on Asio", partial(Servers.testbed, driver="asio"), "/ws")
MATCHES = {"beast": XFUTURE, "asio": ON_ASIO}

CROWD_HEADER = """\
| Server | Idle echo, bytes | Idle subscriber, bytes | Fan-out: CPU, ms | Fan-out: until all have it, ms |
|---|--:|--:|--:|--:|"""


def beast_in(bin_dir: Path) -> Contender:
    return Contender("Boost.Beast", partial(Servers.outside_peer, program=bin_dir / "beast_peer"), "/ws")


def measure_crowd(servers: Servers, crowd: Generator, contender: Contender, path: str, rounds: int) -> dict[str, float]:
    # A new server each time, since one that has had a crowd keeps its memory.
    with contender.start(servers, False) as server:
        return figures_of(crowd.core, [str(crowd.program), f"--port={server.port}", f"--pid={server.pid}",
                                       f"--path={path}", f"--sockets={CROWD}", f"--rounds={rounds}"])


def crowd_row(servers: Servers, crowd: Generator, contender: Contender, has_topics: bool) -> str:
    measure = partial(measure_crowd, servers, crowd, contender)
    cells = [contender.name, f"{measure('/ws', 0)['idle_bytes']:,}", "", "", ""]
    if has_topics:
        topic = measure("/ws/news", ROUNDS)
        cells[2:] = f"{topic['idle_bytes']:,}", f"{topic['cpu_ms']:.1f}", f"{topic['wall_ms']:.1f}"
    return report.line(*cells)


def main() -> None:
    parser = suite_parser("websocket", __doc__, CASES, MATCHES, "xfuture against Boost.Beast, and on its Asio driver")
    parser.add_argument("--peer", type=Path, help="also against this program, which serves /ws and /ws/TOPIC as "
                                                  "testbed does")
    flags = parse_flags(parser)
    allow_sockets(CROWD)
    server_core, load_core = two_cores()
    echoes = Generator(flags.bin / "load", load_core, flags.seconds)
    crowd = Generator(flags.bin / "crowd", load_core, 0)
    beast = beast_in(flags.bin)
    matches = [(MATCHES[name], beast) for name in flags.matches]
    crowded = [XFUTURE, ON_ASIO, beast]
    if flags.peer:
        crowded.append(Contender(flags.peer.name, partial(Servers.outside_peer, program=flags.peer), "/ws"))
        matches.insert(0, (XFUTURE, crowded[-1]))

    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), server_core)
        print(f"The server's CPU time to echo a text: medians of {flags.pairs} alternating pairs of {flags.seconds} s "
              f"runs, with {CONNECTIONS} sockets.\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for a, b in matches:
            for name in flags.cases:
                print(compare(servers, echoes, CASES[name], a, b, flags.pairs), flush=True)

        print(f"\n{CROWD:,} sockets: the resident memory of each, and the median of {ROUNDS} messages of 20 bytes to "
              f"them all.\n\n{CROWD_HEADER}", flush=True)
        for contender in crowded:
            print(crowd_row(servers, crowd, contender, contender is not beast), flush=True)


if __name__ == "__main__":
    run_suite(main)
