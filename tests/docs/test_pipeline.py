"""Runs the program of docs/guides/own-protocol.md."""

import unittest

from manual import ROOT, blocks_of
from programs import ProgramTest


class Guide(ProgramTest):
    def test_the_program_prints_what_its_page_shows(self):
        [shown] = blocks_of(ROOT / "docs/guides/own-protocol.md", "console")
        _command, output = shown.text.split("\n", 1)
        self.assertEqual(self.output_of("pipeline_guide"), output)


if __name__ == "__main__":
    unittest.main()
