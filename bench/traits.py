"""Measures what the CPU time of a small request does not show: latency, growth, new connections and bulk transfer."""

import json
import os
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import report
from processes import BenchError, Running, Servers, allow_sockets, figures_of, run_suite
from suite import (H2O, ON_ASIO, XFUTURE, Case, Contender, Generator, compare, parse_flags, peers_of, set_up,
                   suite_parser)

USUAL = Case("usual")
LATENCIES = {
    "1 connection, 5,000/s": ("--connections=1", "--rate=5000"),
    "64 connections, 50,000/s": ("--connections=64", "--rate=50000"),
    "1 connection beside a greedy one, 200/s": ("--connections=1", "--rate=200", "--greedy"),
}
ARRIVALS = [Case("a connection", flags=("arrivals",)), Case("a full handshake", tls=True, flags=("arrivals",)),
            Case("a resumed handshake", tls=True, flags=("arrivals", "--resume"))]
BULK = [Case("a MiB", flags=("bulk",)), Case("a MiB over TLS", tls=True, flags=("bulk",))]
# A browser's head has about 500 bytes.
GROWTH = [(Case("1,000 connections", connections=1000), Case("64")),
          (Case("10,000 connections", connections=10_000), Case("64")),
          (Case("a head of 5,000 bytes", flags=("--padding=4935",)), Case("500", flags=("--padding=435",))),
          (Case("a body of 10,000 bytes", flags=("--body=10000",)), Case("1,000", flags=("--body=1000",)))]


class Probe(Generator):
    def figures(self, server: Running, *flags: str) -> dict[str, float]:
        return figures_of(self.core, [str(self.program), *flags, f"--port={server.port}", f"--pid={server.pid}",
                                      f"--seconds={self.seconds}"])

    def measure(self, server: Running, path: str, case: Case) -> report.Sample:
        result = self.figures(server, *case.flags, *(["--tls"] if case.tls else []))
        return report.Sample(result["cpu_us"], result["server_busy"])


@dataclass(frozen=True)
class Bench:
    servers: Servers
    load: Generator
    probe: Probe
    rivals: list[Contender]
    pairs: int

    def latency(self) -> Iterator[object]:
        yield "| Load | Server | p50, µs | p99, µs | p99.9, µs |\n|---|---|--:|--:|--:|"
        probe = replace(self.probe, seconds=self.probe.seconds * 2)
        for name, flags in LATENCIES.items():
            for contender in (XFUTURE, *self.rivals):
                with contender.start(self.servers, False) as server:
                    try:
                        runs = [probe.figures(server, "latency", *flags) for _ in range(max(1, self.pairs // 4))]
                    except BenchError as failure:
                        if "does not keep up" not in str(failure):
                            raise
                        yield report.line(name, contender.name, "falls 3 s behind", "", "")
                        continue
                yield report.line(name, contender.name,
                                  *(f"{statistics.median(run[rank] for run in runs):,.0f}" for rank in runs[0]))

    def growth(self) -> Iterator[object]:
        yield report.HEADER
        with XFUTURE.start(self.servers, False) as server:
            for more, less in GROWTH:
                a, b = (partial(self.load.measure, server, XFUTURE.path, case) for case in (more, less))
                yield report.Row("growth", more.name, less.name, report.in_turns(a, b, self.pairs))
        yield compare(self.servers, self.load, Case("growth"), self._routes(1000), self._routes(10), self.pairs)
        yield compare(self.servers, self.load, GROWTH[0][0], XFUTURE, self.rivals[0], self.pairs)

    def _routes(self, count: int) -> Contender:
        file = self.servers.scratch / f"{count}.json"
        routes = [{"path": f"/api/r{index:03}/list", "respond": {"body": "Hello, World!"}} for index in range(count)]
        file.write_text(json.dumps({"threads": 1, "listeners": [{"address": "127.0.0.1:0"}], "routes": routes}))
        return Contender(f"{count:,} routes", lambda servers, _: servers.xfserve(file), f"/api/r{count // 2:03}/list")

    def threads(self) -> Iterator[object]:
        """Both threads share the server's core, so this shows their cost and their shares, and no speed-up."""
        two = Contender("2 threads", partial(Servers.testbed, driver="uring", threads=2))
        yield report.HEADER
        yield compare(self.servers, self.load, Case("on one core"), two, replace(XFUTURE, name="1 thread"), self.pairs)
        with two.start(self.servers, False) as server:
            self.load.measure(server, two.path, USUAL)
            tasks = Path(f"/proc/{server.pid}/task")
            times = [int((tasks / task / "schedstat").read_text().split()[0]) for task in os.listdir(tasks)]
        yield "\nThe threads' shares of the CPU time: " + ", ".join(f"{time / sum(times):.0%}" for time in times)

    def arrivals(self) -> Iterator[object]:
        yield report.HEADER
        for case in ARRIVALS:
            yield from (compare(self.servers, self.probe, case, XFUTURE, rival, self.pairs) for rival in self.rivals)

    def bulk(self) -> Iterator[object]:
        yield report.HEADER
        yield from (compare(self.servers, self.probe, case, XFUTURE, ON_ASIO, self.pairs) for case in BULK)


def main() -> None:
    flags = parse_flags(suite_parser("traits", __doc__, ["latency", "growth", "threads", "arrivals", "bulk"],
                                     about_peer="serves /plaintext as testbed does"))
    allow_sockets(10_000)
    with set_up(flags) as (servers, load):
        probe = Probe(flags.bin / "probe", load.core, load.seconds)
        bench = Bench(servers, load, probe, [*peers_of(flags), H2O], flags.pairs)
        print(f"Medians, with the server on one core. {report.hardware()}.")
        for case in flags.cases:
            print(f"\n{case.capitalize()}:\n")
            for line in getattr(bench, case)():
                print(line, flush=True)


if __name__ == "__main__":
    run_suite(main)
