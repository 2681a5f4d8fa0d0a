"""Measures the CPU time of a request that reads one row from PostgreSQL, or 20, and returns them as JSON.

The database shares the load generator's core, and its time is not counted.
"""

import http.client
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import report
from processes import PATIENCE_SECONDS, BenchError, Running, Servers, pinned, run_suite, two_cores
from server import CONNECTIONS, Case, Contender, Generator, compare, parse_flags, suite_parser

NOTE = "Notebook, ruled, with a stiff cover"
TABLE = f"""CREATE TABLE articles (id bigint PRIMARY KEY, sku text NOT NULL, quantity int NOT NULL, note text NOT NULL);
INSERT INTO articles SELECT n, 'SKU-' || n, n % 100, '{NOTE}' FROM generate_series(1, 10000) n; ANALYZE articles"""


def article(number: int) -> dict[str, object]:
    return {"id": number, "sku": f"SKU-{number}", "quantity": number % 100, "note": NOTE}


# Each has its path, and what the answer must be.
CASES: dict[str, tuple[Case, str, object]] = {
    "one": (Case("one row", flags=("--ending", '"}')), "/one/4711", article(4711)),
    "page": (Case("20 rows", flags=("--ending", '"}]')), "/page/4700", [article(n) for n in range(4701, 4721)]),
}


@contextmanager
def database(core: int) -> Iterator[None]:
    """Names it in the PG variables. pg_virtualenv keeps it for as long as its command waits for input."""
    for name in [name for name in os.environ if name.startswith("PG")]:
        del os.environ[name]
    command = pinned(core, ["pg_virtualenv", "-t", "-o", "ssl=off", "sh", "-c", "env | grep ^PG; echo; cat"])
    with subprocess.Popen(command, text=True, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            assert holder.stdout is not None
            while line := holder.stdout.readline().strip():
                if line.startswith("PG"):
                    name, _, value = line.partition("=")
                    os.environ[name] = value
            if "PGPORT" not in os.environ or subprocess.run(["psql", "-Xqc", TABLE]).returncode != 0:
                raise BenchError("the database did not start")
            yield
        finally:
            holder.communicate()


@contextmanager
def ours(servers: Servers, tls: bool, program: Path, driver: str) -> Iterator[Running]:
    os.environ["XFUTURE_DRIVER"] = driver
    with servers.outside_peer(tls, program) as server:
        yield server


def check_answer(servers: Servers, contender: Contender, expected: object) -> None:
    with contender.start(servers, False) as server:
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("GET", contender.path)
            answer = connection.getresponse()
            if answer.status != 200 or json.load(answer) != expected:
                raise BenchError(f"{contender.name} does not return the rows")


def main() -> None:
    parser = suite_parser("database", __doc__, CASES, ["asio"], "xfuture against itself on its Asio driver")
    parser.add_argument("--peer", type=Path, help="also against this program, which answers as "
                                                  "bench/database_server.cpp does, and says where it listens")
    flags = parse_flags(parser)
    server_core, load_core = two_cores()
    generator = Generator(flags.bin / "load", load_core, flags.seconds)
    start = partial(ours, program=flags.bin / "database_server")
    xfuture = Contender("xfuture", partial(start, driver="uring"))
    others = [Contender("xfuture on Asio", partial(start, driver="asio"))] if flags.matches else []
    if flags.peer:
        others.append(Contender(flags.peer.name, partial(Servers.outside_peer, program=flags.peer)))

    with database(load_core), tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), server_core)
        print(f"The server's CPU time to read rows and return them: medians of {flags.pairs} alternating pairs of "
              f"{flags.seconds} s runs, with {CONNECTIONS} connections, and 16 to the database.\nA/B under 1 means "
              f"that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for other in others:
            for case, path, expected in (CASES[name] for name in flags.cases):
                a, b = replace(xfuture, path=path), replace(other, path=path)
                for contender in (a, b):
                    check_answer(servers, contender, expected)
                print(compare(servers, generator, case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
