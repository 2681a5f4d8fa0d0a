"""Measures the CPU time that testbed spends on a request, beside libh2o and nginx."""

from processes import Servers, run_suite
from suite import (CONNECTIONS, H2O, ON_ASIO, XFUTURE, Case, Contender, begin_table, compare, parse_flags, peers_of,
                   set_up, suite_parser)

CASES = {
    "plain": Case("plain"),
    "pipelined": Case("pipelined x16", depth=16),
    "tls": Case("TLS", tls=True),
}
MATCHES = {
    "h2o": (XFUTURE, H2O),
    "nginx": (XFUTURE, Contender("nginx", Servers.nginx)),
    "asio": (ON_ASIO, H2O),
    "coro": (Contender("xfuture /coro", XFUTURE.start, "/coro"), XFUTURE),
}


def main() -> None:
    flags = parse_flags(suite_parser("server", __doc__, CASES, MATCHES, "xfuture against libh2o, against nginx, on its "
                                     "Asio driver against libh2o, and /coro against /plaintext",
                                     "serves /plaintext as testbed does"))
    with set_up(flags) as (servers, load):
        begin_table(flags, f"The server's CPU time for a request, with {CONNECTIONS} connections")
        for a, b in [(XFUTURE, peer) for peer in peers_of(flags)] + [MATCHES[name] for name in flags.matches]:
            for name in flags.cases:
                print(compare(servers, load, CASES[name], a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
