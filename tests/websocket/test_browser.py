"""The demo's pages and the chat example, in headless Chromium.

If XFUTURE_SCREENSHOT names a file, a picture of the demo is saved there.
"""

from __future__ import annotations

import base64
import json
import os
import re
import shutil
import unittest
from pathlib import Path

import npm
from browser import Browser, chromium
from programs import ANY_PORT, ProgramTest

DEMO = Path(__file__).resolve().parents[2] / "examples/demo"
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
            with self.serving("demo", self.demo_on_free_ports(), listeners=2) as server:
                self.check_chat(browser, server.urls[0], server.urls[1], " p")
                if picture := os.environ.get("XFUTURE_SCREENSHOT"):
                    Path(picture).write_bytes(base64.b64decode(browser.call("GET", "/screenshot")))
            browser.find("#text:disabled")

            with self.serving("chat", ANY_PORT["address"]) as server:
                self.check_chat(browser, server.urls[0], server.urls[0], "")
            self.assertEqual(browser.text_of("#lines li:nth-child(4)"), "closed: 1001 the server is shutting down")

    def test_the_link_to_the_explorer_leads_to_a_call_or_says_why_not(self) -> None:
        npm.install("api/outside")
        package = npm.copy_of("api/outside") / "node_modules/swagger-ui-dist"
        release = json.loads((package / "package.json").read_text())["version"]
        file = self.configure(listeners=[{**ANY_PORT, "tls": "self-signed"}], middleware={"cors": {"origins": ["*"]}},
                              routes=[{"path": f"/npm/swagger-ui-dist@{release}/", "files": {"root": str(package)}}])
        mirror = self.enterContext(self.serving("xfserve", file)).urls[0].removeprefix("https://")
        demo = self.enterContext(self.serving("demo", self.demo_on_free_ports(), listeners=2))
        with chromium(self.folder / "profile", {"cdn.jsdelivr.net": mirror}) as browser:
            browser.open_tab(demo.urls[0])
            for button in ("#explore", ".opblock-post .opblock-summary-control"):
                browser.call("POST", browser.find(button) + "/click")
            browser.find(".opblock-post textarea")  # the body comes later than the button, and pushes it down
            browser.call("POST", browser.find(".opblock-post .execute") + "/click")
            self.assertEqual(browser.text_of(".live-responses-table .response .response-col_status"), "201")
            self.assertEqual(json.loads(browser.text_of(".live-responses-table .highlight-code pre"))["id"], 2)
            self.assertEqual(browser.text_of("#failure"), "")

            browser.call("POST", "/goog/cdp/execute", cmd="Network.setBlockedURLs", params={"urls": ["*jsdelivr*"]})
            browser.call("POST", "/refresh")
            self.assertIn("could not load Swagger UI from cdn.jsdelivr.net", browser.text_of("#failure"))


if __name__ == "__main__":
    unittest.main()
