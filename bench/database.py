"""Measures the CPU time of a request that reads one row from PostgreSQL, or 20, and returns them as JSON.

The database shares the load generator's core, and its time is not counted.
"""

import os
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from processes import BenchError, Servers, pinned, run_suite
from suite import (CONNECTIONS, DRIVERS, Case, Contender, begin_table, check_json, compare, parse_flags, peers_of,
                   set_up, suite_parser)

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


def main() -> None:
    flags = parse_flags(suite_parser("database", __doc__, CASES, ["asio"], "xfuture against itself on its Asio driver",
                                     "answers as bench/database_server.cpp does, and says where it listens"))
    start = partial(Servers.program, file=flags.bin / "database_server")
    xfuture, *others = (Contender(DRIVERS[name], partial(start, driver=name)) for name in ("uring", *flags.matches))
    with set_up(flags) as (servers, load), database(load.core):
        begin_table(flags, f"The server's CPU time to read rows and return them, with {CONNECTIONS} connections, and "
                           "16 to the database")
        for other in others + peers_of(flags):
            for case, path, expected in (CASES[name] for name in flags.cases):
                a, b = replace(xfuture, path=path), replace(other, path=path)
                for contender in (a, b):
                    check_json(servers, contender, expected)
                print(compare(servers, load, case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
