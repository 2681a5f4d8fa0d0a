"""The demo's chat and the chat example, between two tabs of headless Chromium.

If XFUTURE_SCREENSHOT names a file, a picture of the demo is saved there.
"""

from __future__ import annotations

import base64
import http.client
import json
import os
import re
import shutil
import subprocess
import unittest
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from programs import ANY_PORT, PATIENCE, ProgramTest

DEMO = Path(__file__).resolve().parents[2] / "conf/demo"
MARKUP = "<img src=x onerror=\"document.title='run'\"> & <b>bold</b>?"
ENTER = "\ue007"
CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                  "--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=900,1250",
                  "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


class Browser:
    """One session of the WebDriver protocol. Finding an element waits until it is there."""

    def __init__(self, port: int, profile: Path) -> None:
        self._driver = http.client.HTTPConnection("127.0.0.1", port, timeout=2 * PATIENCE)
        self._session = "/session"
        flags = [*CHROMIUM_FLAGS, f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"acceptInsecureCerts": True, "timeouts": {"implicit": PATIENCE * 1000},
                  "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        self._session += "/" + self.call("POST", "", capabilities={"alwaysMatch": wanted})["sessionId"]

    def call(self, method: str, path: str, **members: object) -> Any:
        self._driver.request(method, self._session + path, json.dumps(members) if method == "POST" else None)
        answer = self._driver.getresponse()
        value = json.load(answer)["value"]
        assert answer.status == 200, value
        return value

    def open_tab(self, url: str) -> str:
        """Returns once the page has connected."""
        tab: str = self.call("POST", "/window/new", type="tab")["handle"]
        self.switch_to(tab)
        self.call("POST", "/url", url=url)
        self.find("#text:enabled")
        return tab

    def switch_to(self, tab: str) -> None:
        self.call("POST", "/window", handle=tab)

    def find(self, selector: str) -> str:
        (element,) = self.call("POST", "/element", using="css selector", value=selector).values()
        return f"/element/{element}"

    def say(self, text: str) -> None:
        self.call("POST", self.find("#text:enabled") + "/value", text=text + ENTER)

    def text_of(self, selector: str) -> str:
        return str(self.call("GET", self.find(selector) + "/text"))

    def quit(self) -> None:
        self.call("DELETE", "")
        self._driver.close()


class BrowserTest(ProgramTest):
    @contextmanager
    def browser(self) -> Iterator[Browser]:
        with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
            try:
                assert driver.stdout is not None
                started = next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)))
                session = Browser(int(started[1]), self.folder / "profile")
                try:
                    yield session
                finally:
                    session.quit()
            finally:
                driver.kill()

    def check_chat(self, browser: Browser, first_url: str, second_url: str, line: str) -> None:
        tabs = [browser.open_tab(first_url), browser.open_tab(second_url)]
        for number, text in enumerate(["Hello from the other tab", "Hi! Is markup shown as text?", MARKUP], start=1):
            browser.say(text)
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
        with self.browser() as browser:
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
