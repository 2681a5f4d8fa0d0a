"""Turns pairs of measurements into a Markdown table."""

import platform
import re
import statistics
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

HEADER = """\
| Case | A | B | A, µs | B, µs | A/B | Quartiles of A/B | Busy: A, B |
|---|---|---|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Sample:
    cpu_us: float  # the server's CPU time for one request
    busy: float  # the share of the run that the server spent on its core


def in_turns(measure_a: Callable[[], Sample], measure_b: Callable[[], Sample],
             pair_count: int) -> list[tuple[Sample, Sample]]:
    """Taking turns to go first cancels a steady drift in the machine's speed."""
    pairs = []
    for index in range(pair_count):
        if index % 2 == 0:
            sample_a, sample_b = measure_a(), measure_b()
        else:
            sample_b, sample_a = measure_b(), measure_a()
        pairs.append((sample_a, sample_b))
    return pairs


@dataclass(frozen=True)
class Row:
    case: str
    first_name: str
    second_name: str
    pairs: list[tuple[Sample, Sample]]

    def ratios(self) -> list[float]:
        """The lower quartile, the median and the upper quartile."""
        return statistics.quantiles([a.cpu_us / b.cpu_us for a, b in self.pairs], n=4, method="inclusive")

    def __str__(self) -> str:
        low, middle, high = self.ratios()
        sides = list(zip(*self.pairs))
        times = [f"{statistics.median(sample.cpu_us for sample in side):.2f}" for side in sides]
        busy = ", ".join(f"{statistics.median(sample.busy for sample in side):.0%}" for side in sides)
        return line(self.case, self.first_name, self.second_name, *times, f"{middle:.2f}", f"{low:.2f} to {high:.2f}",
                    busy)


def line(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def hardware() -> str:
    description = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.+)$", description, re.MULTILINE)
    cores = len(re.findall(r"^processor\s*:", description, re.MULTILINE))
    return f"{model[1] if model else platform.machine()}, {cores} cores, {platform.system()} {platform.release()}"
