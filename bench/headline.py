"""Measures the main figure of each part of xfuture, and draws them as a chart."""

import resource
import subprocess
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import chart
import deployment
import http2
import proxy
import report
import websocket
from processes import Servers, allow_sockets, figures_of, run_suite
from server import CASES, MATCHES
from suite import H2O, XFUTURE, Contender, Generator, compare, parse_flags, peers_of, set_up, suite_parser

SOURCE = Path(__file__).resolve().parents[1]
STANDARD_HEADERS = ["string", "vector", "functional", "memory", "chrono", "coroutine", "optional"]
HTTP_CASES = [replace(CASES["plain"], name="HTTP/1.1"), CASES["pipelined"], replace(CASES["tls"], name="HTTPS")]
ECHO = replace(websocket.CASES["small"], name="WebSocket echo")


def cpu_rows(servers: Servers, load: Generator, peers: list[Contender], pairs: int) -> Iterator[report.Row]:
    match = partial(compare, servers, load, pair_count=pairs)
    yield from deployment.rows(servers, load, pairs, deployment.HEADLINE)
    for peer in peers:
        yield from (match(case, XFUTURE, peer) for case in HTTP_CASES)
        yield match(ECHO, websocket.XFUTURE, replace(peer, path="/ws"))
    yield from (match(case, XFUTURE, H2O) for case in HTTP_CASES)
    yield match(ECHO, websocket.XFUTURE, websocket.beast_in(servers.bin_dir))
    yield compare(servers, http2.H2load(load), replace(http2.CASES["plain"], name="HTTP/2"), XFUTURE, H2O, pairs)
    with proxy.upstream(servers.bin_dir, load.core) as port:
        yield match(replace(CASES["plain"], name="reverse proxy"),
                    *(proxy.contender(name, port, "small") for name in proxy.MATCHES["haproxy"]))
    yield match(replace(CASES["plain"], name="HTTP/1.1 on Asio"), *MATCHES["asio"])
    yield match(replace(CASES["plain"], name="a coroutine"), MATCHES["coro"][0],
                replace(XFUTURE, name="a plain handler"))


def idle_row(servers: Servers, load: Generator, contender: Contender) -> str:
    def idle(tls: bool) -> float:
        with contender.start(servers, tls) as server:
            return figures_of(load.core, [str(servers.bin_dir / "probe"), "idle", f"--port={server.port}",
                                          f"--pid={server.pid}", f"--connections={websocket.CROWD}",
                                          *(["--tls"] if tls else [])])["idle_bytes"]

    sizes = idle(False), websocket.measure_crowd(servers, load, contender, "/ws", 0)["idle_bytes"], idle(True)
    return report.line(contender.name, *(f"{size:,}" for size in sizes))


def compile_row(compiler: str, scratch: Path, pairs: int) -> report.Row:
    def compile_once(source: Path) -> report.Sample:
        before, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.monotonic()
        subprocess.run([compiler, "-std=c++20", "-O2", *(f"-I{folder}" for folder in SOURCE.glob("*/include")), "-c",
                        str(source), "-o", str(scratch / "out.o")], check=True)
        spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        return report.Sample(spent * 1e3, spent / (time.monotonic() - start))

    bare = scratch / "bare.cpp"
    bare.write_text("".join(f"#include <{name}>\n" for name in STANDARD_HEADERS))
    samples = report.in_turns(partial(compile_once, SOURCE / "examples/hello.cpp"), partial(compile_once, bare), pairs)
    return report.Row("compile at -O2", "hello", "seven standard headers", samples)


def main() -> None:
    parser = suite_parser("headline", __doc__, ["cpu", "idle", "compile"], about_peer="takes testbed's flags and "
                          "serves /plaintext and /ws as testbed does; its file's name labels it")
    parser.add_argument("--chart", type=Path, default=SOURCE / "build/chart.svg", help="default: build/chart.svg")
    parser.add_argument("--compiler", default="clang++-19", help="default: %(default)s")
    flags = parse_flags(parser)
    allow_sockets(websocket.CROWD)
    with set_up(flags) as (servers, load):
        if "cpu" in flags.cases:
            method = f"Medians and quartiles of {flags.pairs} alternating pairs of runs. {report.hardware()}."
            print(f"The server's CPU time for a request. {method}\n\n{report.HEADER}", flush=True)
            rows = []
            for row in cpu_rows(servers, load, peers_of(flags), flags.pairs):
                print(row, flush=True)
                rows.append(row)
            flags.chart.write_text(chart.draw(rows, method))
            print(f"\nThe chart is in {flags.chart}.\n")
        if "idle" in flags.cases:
            print(f"Resident bytes for each of {websocket.CROWD:,} idle connections.\n\n"
                  "| Server | HTTP | WebSocket | TLS |\n|---|--:|--:|--:|")
            for contender in (XFUTURE, *peers_of(flags)):
                print(idle_row(servers, load, contender), flush=True)
        if "compile" in flags.cases:
            print(f"\n{report.HEADER.replace('µs', 'ms')}\n{compile_row(flags.compiler, servers.scratch, flags.pairs)}")


if __name__ == "__main__":
    run_suite(main)
