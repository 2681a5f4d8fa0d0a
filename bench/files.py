"""Measures the CPU time that testbed spends on a request for a cached file, beside nginx, in alternating pairs."""

import argparse
import random
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import report
from processes import BenchError, Servers, two_cores
from server import Case, Contender, Generator, compare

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
    testbed = partial(Servers.testbed, driver="asio" if match == "asio" else "uring", flags=("--root", str(root)))
    cache = "open_file_cache max=100;" if match == "open-files" else ""
    nginx = partial(Servers.nginx, locations=f"location /static/ {{ alias {root}/; {download.nginx_sending} {cache} }}")
    return (Contender("xfuture on Asio" if match == "asio" else "xfuture", testbed, path),
            Contender("nginx, open_file_cache" if cache else "nginx", nginx, path))


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="./dev bench files", description=__doc__)
    parser.add_argument("--pairs", type=int, default=20, help="pairs of runs for each row (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=0.4, help="length of one run (default: %(default)s)")
    parser.add_argument("--cases", nargs="+", choices=DOWNLOADS, default=list(DOWNLOADS), help="default: all")
    parser.add_argument("--matches", nargs="+", choices=MATCHES, default=list(MATCHES),
                        help="against nginx, the same on the Asio driver, and against an nginx that keeps files open "
                             "(default: all)")
    parser.add_argument("--bin", type=Path, default=Path(__file__).resolve().parents[1] / "build/release/bin",
                        help="where testbed and load are (default: build/release/bin)")
    flags = parser.parse_args()
    if flags.pairs < 2:
        parser.error("--pairs must be 2 or more")
    return flags


def main() -> None:
    flags = parse_flags()
    server_core, generator_core = two_cores()
    generator = Generator(flags.bin / "load", generator_core, flags.seconds)
    with tempfile.TemporaryDirectory(prefix="xfuture-bench-") as scratch:
        root = Path(scratch) / "www"
        root.mkdir()
        for size in {download.size for download in DOWNLOADS.values()}:
            (root / f"{size}.bin").write_bytes(random.Random(1).randbytes(size - len(ENDING)) + ENDING)
        servers = Servers(flags.bin, Path(scratch), server_core)
        print(f"The server's CPU time for a file: medians of {flags.pairs} alternating pairs of {flags.seconds} s runs."
              f"\nA/B under 1 means that A is ahead. {report.hardware()}.\n")
        print(report.HEADER, flush=True)
        for match in flags.matches:
            for download in (DOWNLOADS[name] for name in flags.cases):
                a, b = contenders(match, download, root)
                print(compare(servers, generator, download.case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    try:
        main()
    except (BenchError, OSError) as failure:
        sys.exit(f"bench: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
