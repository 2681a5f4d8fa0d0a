"""Fuzzes each parser, from seeds that are the string literals of the project's own tests, or that scripts.py makes."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import scripts

TESTS = Path(__file__).resolve().parents[1]
LITERAL = rb'"(?:[^"\\\n]|\\.)*"'
RAW_LITERAL = rb'(?s)\bR"\(.*?\)"'

# A literal is a seed of each parser whose pattern it matches.
SEEDS = {
    "request_head": rb"^[A-Z]+ \S+ HTTP/",
    "response_head": rb"^HTTP/1",
    "chunks": rb"^[0-9a-fA-F]+(;.*)?\r\n",
    "multipart": rb"--.*\r\n",
    "events": rb"data:",
    "frames": rb"^[\x00-\x02\x80-\xc2][\x00-\xff]",
    "redis_reply": rb"^[-+:$*].*\r\n",
    "target": rb"^(/|https?://)",
    "cookies": rb"^[\w-]+=|; [\w-]+=",
    "ranges": rb"^bytes=",
    "proxy_header": rb"^PROXY |QUIT\n",
    "typed_json": rb"^[\[{].*[\]}]$",
}
PARSERS = [*SEEDS, "hpack", "http1", "http2"]


def literals() -> set[bytes]:
    found: set[bytes] = set()
    for source in TESTS.rglob("*_test.cpp"):
        found.update(raw[3:-2] for raw in re.findall(RAW_LITERAL, source.read_bytes()))
        for adjacent in re.finditer(rb"(?:%s\s*)+" % LITERAL, re.sub(RAW_LITERAL, b"", source.read_bytes())):
            parts = re.findall(LITERAL, adjacent[0])
            found.add(b"".join(unescaped(part[1:-1]) for part in parts))
    return found


def unescaped(text: bytes) -> bytes:
    return text.decode("unicode_escape", "ignore").encode("latin-1", "ignore")


def fuzz(program: Path, name: str, seeds: list[bytes], limits: list[str]) -> bool:
    with tempfile.TemporaryDirectory() as corpus:
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        run = subprocess.run([str(program), "-max_len=1024", "-timeout=60", f"-artifact_prefix={program}-{name}-",
                              *limits, corpus],
                             env={**os.environ, "XFUTURE_FUZZ": name}, stderr=subprocess.PIPE, errors="replace")
    lines = run.stderr.splitlines()
    print(f"{name}, from {len(seeds)} seeds:", *(lines[-40:] if run.returncode else lines[-1:]), sep="\n  ", flush=True)
    return run.returncode == 0 and bool(seeds)


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev fuzz", description=__doc__)
    parser.add_argument("--program", type=Path, default=TESTS.parent / "build/fuzz/tests/fuzz/fuzz")
    parser.add_argument("--parsers", nargs="+", choices=PARSERS, default=PARSERS, help="default: all")
    parser.add_argument("--seconds", type=int, default=600, help="for each parser (default: %(default)s)")
    parser.add_argument("--runs", type=int, help="instead: this many inputs, from a fixed random seed")
    flags = parser.parse_args()
    limits = [f"-runs={flags.runs}", "-seed=1"] if flags.runs else [f"-max_total_time={flags.seconds}"]
    texts = sorted(literals())
    seeds = {name: [text for text in texts if re.search(pattern, text)] for name, pattern in SEEDS.items()}
    seeds |= {"hpack": scripts.hpack(), "http1": scripts.http1(texts), "http2": scripts.http2()}
    passed = [fuzz(flags.program, name, seeds[name], limits) for name in flags.parsers]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
