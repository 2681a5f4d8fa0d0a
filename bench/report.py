"""Turns pairs of measurements into a Markdown table."""

import platform
import re
import statistics
from dataclasses import dataclass
from pathlib import Path

HEADER = """\
| Case | A | B | A, µs | B, µs | A/B | Quartiles of A/B | Busy: A, B |
|---|---|---|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Sample:
    cpu_us: float  # the server's CPU time for one request
    busy: float  # the share of the run that the server spent on its core


def row(case: str, first_name: str, second_name: str, pairs: list[tuple[Sample, Sample]]) -> str:
    low, middle, high = statistics.quantiles([a.cpu_us / b.cpu_us for a, b in pairs], n=4, method="inclusive")
    sides = list(zip(*pairs))
    times = [f"{statistics.median(sample.cpu_us for sample in side):.2f}" for side in sides]
    busy = ", ".join(f"{statistics.median(sample.busy for sample in side):.0%}" for side in sides)
    cells = [case, first_name, second_name, *times, f"{middle:.2f}", f"{low:.2f} to {high:.2f}", busy]
    return f"| {' | '.join(cells)} |"


def hardware() -> str:
    description = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.+)$", description, re.MULTILINE)
    cores = len(re.findall(r"^processor\s*:", description, re.MULTILINE))
    return f"{model[1] if model else platform.machine()}, {cores} cores, {platform.system()} {platform.release()}"
