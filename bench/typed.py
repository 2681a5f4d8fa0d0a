"""Measures the CPU time of a request that reads 2 KB of JSON and returns it: typed, beside read_json and http::json."""

import http.client
import json
import tempfile
from contextlib import closing
from functools import partial
from pathlib import Path

import report
from processes import PATIENCE_SECONDS, BenchError, Servers, run_suite, two_cores
from server import CONNECTIONS, Case, Contender, Generator, compare, parse_flags, suite_parser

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


def check_echo(servers: Servers, contender: Contender) -> None:
    with contender.start(servers, False) as server:
        with closing(http.client.HTTPConnection("127.0.0.1", server.port, timeout=PATIENCE_SECONDS)) as connection:
            connection.request("POST", contender.path, BODY.encode(), {"Content-Type": "application/json"})
            answer = connection.getresponse()
            if answer.status != 200 or json.load(answer) != ORDER:
                raise BenchError(f"{contender.name} does not return the order")


def main() -> None:
    parser = suite_parser("typed", __doc__, CASES, MATCHES, "a typed route against read_json<order>, and against "
                          "read_json<nlohmann::json>")
    parser.add_argument("--peer", type=Path, help="also against this program, which takes testbed's --listen, and "
                                                  "parses and returns the JSON that is posted to /typed")
    flags = parse_flags(parser)
    server_core, load_core = two_cores()
    generator = Generator(flags.bin / "load", load_core, flags.seconds)
    start = partial(Servers.outside_peer, program=flags.bin / "typed_server")
    typed = Contender("typed route", start, "/typed")
    others = [Contender(MATCHES[name], start, f"/{name}") for name in flags.matches]
    if flags.peer:
        others.append(Contender(flags.peer.name, partial(Servers.outside_peer, program=flags.peer), "/typed"))

    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        servers = Servers(flags.bin, Path(scratch), server_core)
        for contender in (typed, *others):
            check_echo(servers, contender)
        print(f"The server's CPU time to read an order and return it: medians of {flags.pairs} alternating pairs of "
              f"{flags.seconds} s runs, with {CONNECTIONS} connections.\nA/B under 1 means that A is ahead. "
              f"{report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for other in others:
            for name in flags.cases:
                print(compare(servers, generator, CASES[name], typed, other, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
