"""Measures the CPU time that the Redis client spends on a call, beside hiredis's asynchronous client."""

from dataclasses import dataclass
from itertools import product

import report
from processes import run_suite
from suite import DRIVERS, begin_table, compare_clients, parse_flags, set_up, suite_parser


@dataclass(frozen=True)
class Case:
    name: str
    tasks: int
    value_size: int = 32


CASES = {
    "many": Case("64 tasks", 64),
    "crowd": Case("1,000 tasks", 1000),
    "single": Case("one task", 1),
    "large": Case("64 tasks, 16 KiB values", 64, 16384),
}


def main() -> None:
    parser = suite_parser("redis", __doc__, CASES, DRIVERS, "xfuture's drivers")
    parser.set_defaults(seconds=0.2)
    flags = parse_flags(parser)
    with set_up(flags) as (servers, load), servers.redis() as server:
        begin_table(flags, "The client's CPU time for a GET on one connection")
        for driver, case in product(flags.matches, (CASES[name] for name in flags.cases)):
            arguments = [server.port, case.tasks, case.value_size]
            pairs = compare_clients(load.beside("redis_load"), arguments, driver, "hiredis", flags.pairs)
            print(report.Row(case.name, DRIVERS[driver], "hiredis", pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
