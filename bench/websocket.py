"""Measures testbed's WebSockets: the CPU time of an echo beside Boost.Beast, idle memory, and fan-out."""

import json
import resource
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import report
from processes import BenchError, Servers, pinned, run_suite, two_cores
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


def crowd_row(servers: Servers, crowd: list[str], contender: Contender, has_topics: bool) -> str:
    def measure(path: str, rounds: int) -> dict[str, float]:
        # A new server each time, since one that has had a crowd keeps its memory.
        with contender.start(servers, False) as server:
            run = subprocess.run([*crowd, f"--port={server.port}", f"--pid={server.pid}", f"--path={path}",
                                  f"--sockets={CROWD}", f"--rounds={rounds}"], capture_output=True, text=True)
        if run.returncode != 0:
            raise BenchError(f"{contender.name} {path}: {run.stderr.strip()}")
        return dict(json.loads(run.stdout))

    cells = [contender.name, f"{measure('/ws', 0)['idle_bytes']:,}", "", "", ""]
    if has_topics:
        topic = measure("/ws/news", ROUNDS)
        cells[2:] = f"{topic['idle_bytes']:,}", f"{topic['cpu_ms']:.1f}", f"{topic['wall_ms']:.1f}"
    return f"| {' | '.join(cells)} |"


def allow_a_crowd() -> None:
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if most < CROWD + 100:
        raise BenchError(f"{CROWD:,} sockets need more open files than the hard limit of {most}; see ulimit -Hn")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))


def main() -> None:
    parser = suite_parser("websocket", __doc__, CASES, MATCHES, "xfuture against Boost.Beast, and on its Asio driver")
    parser.add_argument("--peer", type=Path, help="also against this program, which serves /ws and /ws/TOPIC as "
                                                  "testbed does")
    flags = parse_flags(parser)
    allow_a_crowd()
    server_core, load_core = two_cores()
    echoes = Generator(flags.bin / "load", load_core, flags.seconds)
    beast = Contender("Boost.Beast", partial(Servers.outside_peer, program=flags.bin / "beast_peer"), "/ws")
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
            print(crowd_row(servers, pinned(load_core, [str(flags.bin / "crowd")]), contender, contender is not beast),
                  flush=True)


if __name__ == "__main__":
    run_suite(main)
