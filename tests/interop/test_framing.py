"""The server never accepts a message and frames it differently than Node does."""

import json
import os
import subprocess
import unittest
from pathlib import Path

from programs import ProgramTest

CASES = int(os.environ.get("XFUTURE_CASES", 2000))


class FramingTest(ProgramTest):
    def test_mutated_requests_are_framed_as_node_frames_them(self) -> None:
        with self.serving("testbed", "--listen", "127.0.0.1:0") as server:
            script = Path(__file__).with_name("framing.js")
            run = subprocess.run(["node", str(script), server.urls[0].rsplit(":", 1)[1], str(CASES)],
                                 capture_output=True, text=True)
        self.assertEqual(run.returncode, 0, run.stderr)
        print(run.stdout)
        tally = json.loads(run.stdout)
        self.assertGreater(min(tally["agreed"], tally["bothRefused"]), CASES / 5)


if __name__ == "__main__":
    unittest.main()
