"""Runs the examples of jobs and embedding, whose folder is the first argument."""

from __future__ import annotations

import subprocess
import sys
import unittest
from pathlib import Path

PROGRAMS = Path(sys.argv.pop(1))
PATIENCE = 60


def run(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(PROGRAMS / program), *arguments], capture_output=True, text=True, timeout=PATIENCE)


class ExampleTest(unittest.TestCase):
    def lines_of(self, program: str) -> list[str]:
        ended = run(program)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))
        return [line.strip() for line in ended.stdout.splitlines()]

    def test_jobs_interleave_only_once_their_function_waits(self) -> None:
        self.assertEqual(self.lines_of("jobs"), [
            "from the cache:", "Ann asks", "Ann pays 370 cents", "Bob asks", "Bob pays 400 cents",
            "from the loader:", "Ann asks", "Bob asks", "Bob pays 400 cents", "Ann pays 370 cents"])

    def test_values_and_cancellation_cross_between_asio_and_futures(self) -> None:
        self.assertEqual(self.lines_of("inside_asio"), ["the answer is 42", "the slow answer was cancelled"])


if __name__ == "__main__":
    unittest.main()
