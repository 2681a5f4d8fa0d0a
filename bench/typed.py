"""Measures the CPU time of a request that reads 2 KB of JSON and returns it: typed, beside read_json and http::json."""

import json
from functools import partial

from processes import Servers, run_suite
from suite import (CONNECTIONS, Case, Contender, begin_table, check_json, compare, parse_flags, peers_of, set_up,
                   suite_parser)

# The note is last also where keys are sorted, so that every server's answer ends alike.
ORDER = {
    "id": 4_200_000_017,
    "customer": {"name": "Zoë \"Zed\" Marsh", "street": "14 Long Acre", "city": "London"},
    "lines": [{"sku": f"SKU-{10_000 + 37 * number}", "name": f"Notebook, ruled, size A{number % 6}",
               "quantity": 1 + number * 3, "price": round(2.99 + 1.37 * number, 2), "gift": number % 3 == 0,
               "tags": ["paper", "office"]} for number in range(15)],
    "note": "Please leave it with a neighbour",
}
BODY = json.dumps(ORDER, ensure_ascii=False, separators=(",", ":"))
CASES = {"order": Case(f"{len(BODY.encode()):,} bytes", flags=("--json", BODY, "--ending", BODY[-24:]))}
MATCHES = {"struct": "read_json into a struct", "tree": "read_json with no struct"}


def main() -> None:
    flags = parse_flags(suite_parser("typed", __doc__, CASES, MATCHES, "a typed route against read_json<order>, and "
                                     "against read_json<nlohmann::json>",
                                     "takes testbed's --listen, and parses and returns the JSON posted to /typed"))
    start = partial(Servers.program, file=flags.bin / "typed_server")
    typed = Contender("typed route", start, "/typed")
    others = [Contender(MATCHES[name], start, f"/{name}") for name in flags.matches] + peers_of(flags, "/typed")
    with set_up(flags) as (servers, load):
        for contender in (typed, *others):
            check_json(servers, contender, ORDER, BODY.encode())
        begin_table(flags, f"The server's CPU time to read an order and return it, with {CONNECTIONS} connections")
        for other in others:
            for name in flags.cases:
                print(compare(servers, load, CASES[name], typed, other, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
