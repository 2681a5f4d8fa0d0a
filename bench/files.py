"""Measures the CPU time that testbed spends on a request for a cached file, beside nginx, in alternating pairs."""

import random
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from processes import Servers, run_suite
from suite import DRIVERS, Case, Contender, begin_table, compare, parse_flags, set_up, suite_parser

ENDING = b"Hello, World!"  # by which the generator knows a whole answer


@dataclass(frozen=True)
class Download:
    case: Case
    size: int
    nginx_sending: str  # whichever way costs nginx less


COPIED = "sendfile off;"
DOWNLOADS = {
    "small": Download(Case("1 KiB"), 1 << 10, COPIED),
    "large": Download(Case("10 MiB", connections=4), 10 << 20, "sendfile on; tcp_nopush on;"),
    "small-tls": Download(Case("1 KiB, TLS", tls=True), 1 << 10, COPIED),
    "large-tls": Download(Case("10 MiB, TLS", tls=True, connections=4), 10 << 20, COPIED),
}
MATCHES = ("nginx", "asio", "open-files")


def contenders(match: str, download: Download, root: Path) -> tuple[Contender, Contender]:
    path = f"/static/{download.size}.bin"
    driver = "asio" if match == "asio" else "uring"
    testbed = partial(Servers.testbed, driver=driver, flags=("--root", str(root)))
    cache = "open_file_cache max=100;" if match == "open-files" else ""
    nginx = partial(Servers.nginx, location=f"location /static/ {{ alias {root}/; {download.nginx_sending} {cache} }}")
    return (Contender(DRIVERS[driver], testbed, path),
            Contender("nginx, open_file_cache" if cache else "nginx", nginx, path))


def main() -> None:
    flags = parse_flags(suite_parser("files", __doc__, DOWNLOADS, MATCHES, "xfuture against nginx, the same on its "
                                     "Asio driver, and against an nginx that keeps files open"))
    with set_up(flags) as (servers, load):
        root = servers.scratch / "www"
        root.mkdir()
        for size in {download.size for download in DOWNLOADS.values()}:
            (root / f"{size}.bin").write_bytes(random.Random(1).randbytes(size - len(ENDING)) + ENDING)
        begin_table(flags, "The server's CPU time for a file")
        for match in flags.matches:
            for download in (DOWNLOADS[name] for name in flags.cases):
                a, b = contenders(match, download, root)
                print(compare(servers, load, download.case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
