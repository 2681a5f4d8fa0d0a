"""Runs the example own_transport."""

import re
import unittest
import urllib.request

from programs import PATIENCE, ProgramTest


class ExampleTest(ProgramTest):
    def test_it_names_the_peer_and_counts_both_ways(self) -> None:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        counts = []
        with self.serving("own_transport", "127.0.0.1:0") as server:
            for _ in range(2):
                with opener.open(server.urls[0], timeout=PATIENCE) as answer:
                    found = re.fullmatch(r"127\.0\.0\.1: (\d+) bytes in, (\d+) bytes out\n", answer.read().decode())
                assert found is not None
                counts.append((int(found[1]), int(found[2])))
        (first_in, first_out), (second_in, second_out) = counts
        self.assertGreater(first_in, 0)
        self.assertEqual((first_out, second_in), (0, 2 * first_in))
        self.assertGreater(second_out, 0)

    def test_help_and_one_line_errors(self) -> None:
        self.assertTrue(self.output_of("own_transport", "--help").startswith("usage: own_transport "))
        self.assertIn("nonsense", self.complaint_of("own_transport", "nonsense"))


if __name__ == "__main__":
    unittest.main()
