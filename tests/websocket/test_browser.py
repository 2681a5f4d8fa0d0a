"""The demo's chat and the chat example, between two tabs of headless Chromium.

If XFUTURE_SCREENSHOT names a file, a picture of the demo is saved there.
"""

from __future__ import annotations

import base64
import os
import re
import shutil
import unittest
from pathlib import Path

from browser import Browser, chromium
from programs import ANY_PORT, ProgramTest

DEMO = Path(__file__).resolve().parents[2] / "conf/demo"
MARKUP = "<img src=x onerror=\"document.title='run'\"> & <b>bold</b>?"
ENTER = "\ue007"


class BrowserTest(ProgramTest):
    def check_chat(self, browser: Browser, first_url: str, second_url: str, line: str) -> None:
        tabs = []
        for url in (first_url, second_url):
            tabs.append(browser.open_tab(url))
            browser.find("#text:enabled")  # the page has connected
        for number, text in enumerate(["Hello from the other tab", "Hi! Is markup shown as text?", MARKUP], start=1):
            browser.call("POST", browser.find("#text:enabled") + "/value", text=text + ENTER)
            for tab in tabs[::-1] if number % 2 else tabs:
                browser.switch_to(tab)
                self.assertEqual(browser.text_of(f"#lines li:nth-child({number}){line}"), text)
        self.assertEqual(browser.call("POST", "/execute/sync", args=[],
                                      script="return document.querySelectorAll('img, #lines b').length"), 0)

    def demo_on_free_ports(self) -> str:
        shutil.copytree(DEMO, self.site, dirs_exist_ok=True)
        text = re.sub(r"127\.0\.0\.1:\d+", ANY_PORT["address"], (DEMO / "server.json").read_text())
        return self.save(text.encode())

    def test_two_tabs_chat_and_markup_stays_text(self) -> None:
        with chromium(self.folder / "profile") as browser:
            with self.serving("xfserve", self.demo_on_free_ports(), listeners=2) as server:
                self.check_chat(browser, server.urls[0], server.urls[1], " p")
                if picture := os.environ.get("XFUTURE_SCREENSHOT"):
                    Path(picture).write_bytes(base64.b64decode(browser.call("GET", "/screenshot")))
            browser.find("#text:disabled")

            with self.serving("chat", ANY_PORT["address"]) as server:
                self.check_chat(browser, server.urls[0], server.urls[0], "")
            self.assertEqual(browser.text_of("#lines li:nth-child(4)"), "closed: 1001 the server is shutting down")


if __name__ == "__main__":
    unittest.main()
