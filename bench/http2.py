"""Measures the CPU time that testbed spends on an HTTP/2 request from h2load, beside libh2o and nghttpd."""

import ctypes
import re
import subprocess
import time
from pathlib import Path

import report
from processes import PATIENCE_SECONDS, BenchError, Running, Servers, pinned, run_suite
from suite import (H2O, ON_ASIO, XFUTURE, Case, Contender, Generator, begin_table, compare, parse_flags, set_up,
                   suite_parser)

CONNECTIONS = 16
STREAMS = 32

CASES = {
    "plain": Case("plain", depth=STREAMS),
    "tls": Case("TLS", depth=STREAMS, tls=True),
}
MATCHES = {
    "h2o": (XFUTURE, H2O),
    "nghttpd": (XFUTURE, Contender("nghttpd", Servers.nghttpd)),
    "asio": (ON_ASIO, H2O),
}


def cpu_seconds_of(server: Running) -> float:
    clock = ctypes.c_int()
    if ctypes.CDLL(None).clock_getcpuclockid(server.pid, ctypes.byref(clock)) != 0:
        raise BenchError(f"there is no process {server.pid}")
    return time.clock_gettime(clock.value)


class H2load(Generator):
    def __init__(self, load: Generator) -> None:
        super().__init__(Path("h2load"), load.core, load.seconds)

    def measure(self, server: Running, path: str, case: Case) -> report.Sample:
        return self.run(server, path, case)[0]

    def run(self, server: Running, path: str, case: Case) -> tuple[report.Sample, int]:
        """Also says how many requests were answered."""
        protocol = "http/1.1" if "--h1" in case.flags else "h2"
        command = [str(self.program), f"--clients={CONNECTIONS}", f"--max-concurrent-streams={case.depth}",
                   f"--duration={round(self.seconds * 1000)}ms", "--tls13-ciphers=TLS_AES_128_GCM_SHA256",
                   f"{'https' if case.tls else 'http'}://127.0.0.1:{server.port}{path}", *case.flags]
        before = cpu_seconds_of(server)
        try:
            run = subprocess.run(pinned(self.core, command), capture_output=True, text=True,
                                 timeout=self.seconds + PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            raise BenchError(f"{case.name}: h2load did not stop, as happens if a handshake outlasts the run; raise "
                             "--seconds, or use a quiet machine") from None
        spent = cpu_seconds_of(server) - before
        tally = re.search(rf"protocol: {protocol}.* ([1-9]\d*) succeeded, 0 failed, 0 errored.* 0 3xx", run.stdout,
                          re.DOTALL)
        if run.returncode != 0 or tally is None:
            raise BenchError(f"{case.name}: not every request succeeded over {protocol}:\n{run.stdout}{run.stderr}")
        return report.Sample(spent * 1e6 / int(tally[1]), spent / self.seconds), int(tally[1])


def main() -> None:
    flags = parse_flags(suite_parser("http2", __doc__, CASES, MATCHES, "xfuture against libh2o, against nghttpd, and "
                                     "on its Asio driver against libh2o"))
    with set_up(flags) as (servers, load):
        begin_table(flags, f"The server's CPU time for a request, with {CONNECTIONS} connections of {STREAMS} streams")
        for a, b in (MATCHES[name] for name in flags.matches):
            for case in (CASES[name] for name in flags.cases):
                print(compare(servers, H2load(load), case, a, b, flags.pairs), flush=True)


if __name__ == "__main__":
    run_suite(main)
