"""The demo that ./dev run serves. tests/websocket/test_browser.py has its pages in a browser."""

import json
import re
import shutil
import unittest
from contextlib import closing
from pathlib import Path

from http_calls import connect, fetch
from programs import ProgramTest

DEMO = Path(__file__).resolve().parents[2] / "examples/demo"


def post(url, **note):
    return fetch(url, "/api/notes", "POST", json.dumps(note).encode(), headers={"Content-Type": "application/json"})


class Demo(ProgramTest):
    def setUp(self):
        super().setUp()
        shutil.copy(DEMO / "index.html", self.site)
        file = self.save(re.sub(rb':\d+"', b':0"', (DEMO / "server.json").read_bytes()))
        self.server = self.enterContext(self.serving("demo", file, listeners=2))
        self.url = self.server.urls[0]

    def test_it_serves_its_page_plain_and_secure(self):
        self.assertEqual([url.split(":")[0] for url in self.server.urls], ["http", "https"])
        for url in self.server.urls:
            page = fetch(url)
            self.assertEqual(page.headers.get_content_type(), "text/html")
            self.assertIn(b"xfuture", page.body)
            self.assertEqual(fetch(url, "/health").body, b"ok\n")

    def test_the_notes_are_bounded_in_length_and_in_number(self):
        self.assertEqual(post(self.url, text="x" * 201).status, 422)
        self.assertEqual([post(self.url, text="x").status for _ in range(100)], [201] * 99 + [409])
        self.assertEqual([fetch(self.url, "/api/notes/1", "DELETE").status for _ in range(2)], [204, 404])
        self.assertEqual(json.loads(post(self.url, text="y").body), {"id": 101, "text": "y", "paper": "yellow"})
        self.assertEqual(len(json.loads(fetch(self.url, "/api/notes").body)), 100)

    def test_a_client_that_leaves_cancels_its_slow_request(self):
        with closing(connect(self.url)) as leaving:
            leaving.request("GET", "/api/slow?seconds=60")
            # The server has one loop, so it has started the first request once it answers a later one.
            self.assertEqual(json.loads(fetch(self.url, "/api/slow?seconds=0").body), {"seconds": 0})
        self.assertIn("a slow request was cancelled", self.server.next_error())


if __name__ == "__main__":
    unittest.main()
