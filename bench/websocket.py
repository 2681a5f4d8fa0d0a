"""Measures testbed's WebSockets: the CPU time of an echo beside Boost.Beast, idle memory, and fan-out."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import report
import suite
from processes import Servers, allow_sockets, figures_of, run_suite
from suite import (CONNECTIONS, Case, Contender, Generator, begin_table, compare, parse_flags, peers_of, set_up,
                   suite_parser)

CROWD = 10_000
ROUNDS = 20

CASES = {
    "small": Case("20 bytes", message_size=20),
    "pipelined": Case("20 bytes x16", depth=16, message_size=20),
    "large": Case("16 KiB", message_size=16_384),
}
XFUTURE = replace(suite.XFUTURE, path="/ws")
ON_ASIO = replace(suite.ON_ASIO, path="/ws")
MATCHES = {"beast": XFUTURE, "asio": ON_ASIO}

CROWD_HEADER = """\
| Server | Idle echo, bytes | Idle subscriber, bytes | Fan-out: CPU, ms | Fan-out: until all have it, ms |
|---|--:|--:|--:|--:|"""


def beast_in(bin_dir: Path) -> Contender:
    return Contender("Boost.Beast", partial(Servers.program, file=bin_dir / "beast_peer"), "/ws")


def measure_crowd(servers: Servers, load: Generator, contender: Contender, path: str, rounds: int) -> dict[str, float]:
    # A new server each time, since one that has had a crowd keeps its memory.
    with contender.start(servers, False) as server:
        return figures_of(load.core, [str(servers.bin_dir / "crowd"), f"--port={server.port}", f"--pid={server.pid}",
                                      f"--path={path}", f"--sockets={CROWD}", f"--rounds={rounds}"])


def crowd_row(servers: Servers, load: Generator, contender: Contender, has_topics: bool) -> str:
    measure = partial(measure_crowd, servers, load, contender)
    cells = [contender.name, f"{measure('/ws', 0)['idle_bytes']:,}", "", "", ""]
    if has_topics:
        topic = measure("/ws/news", ROUNDS)
        cells[2:] = f"{topic['idle_bytes']:,}", f"{topic['cpu_ms']:.1f}", f"{topic['wall_ms']:.1f}"
    return report.line(*cells)


def main() -> None:
    flags = parse_flags(suite_parser("websocket", __doc__, CASES, MATCHES, "xfuture against Boost.Beast, and on its "
                                     "Asio driver", "serves /ws and /ws/TOPIC as testbed does"))
    allow_sockets(CROWD)
    beast, peers = beast_in(flags.bin), peers_of(flags, "/ws")
    matches = [(XFUTURE, peer) for peer in peers] + [(MATCHES[name], beast) for name in flags.matches]
    with set_up(flags) as (servers, load):
        begin_table(flags, f"The server's CPU time to echo a text, with {CONNECTIONS} sockets")
        for a, b in matches:
            for name in flags.cases:
                print(compare(servers, load, CASES[name], a, b, flags.pairs), flush=True)

        print(f"\n{CROWD:,} sockets: the resident memory of each, and the median of {ROUNDS} messages of 20 bytes to "
              f"them all.\n\n{CROWD_HEADER}", flush=True)
        for contender in (XFUTURE, ON_ASIO, beast, *peers):
            print(crowd_row(servers, load, contender, contender is not beast), flush=True)


if __name__ == "__main__":
    run_suite(main)
