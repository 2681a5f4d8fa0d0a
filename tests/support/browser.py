"""Drives headless Chromium, which can reach only 127.0.0.1."""

from __future__ import annotations

import http.client
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from programs import PATIENCE, free_port

CHROMIUM_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                  "--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=900,1250"]


class Browser:
    """One session of the WebDriver protocol. Finding an element waits until it is there."""

    def __init__(self, port: int, profile: Path, stand_ins: dict[str, str]) -> None:
        self._driver = http.client.HTTPConnection("127.0.0.1", port, timeout=2 * PATIENCE)
        self._session = "/session"
        rules = "".join(f"MAP {name} {address}, " for name, address in stand_ins.items())
        flags = [*CHROMIUM_FLAGS, f"--host-resolver-rules={rules}MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
                 f"--user-data-dir={profile}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        wanted = {"acceptInsecureCerts": True, "timeouts": {"implicit": PATIENCE * 1000, "script": PATIENCE * 1000},
                  "goog:loggingPrefs": {"performance": "ALL"},
                  "goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        self._session += "/" + self.call("POST", "", capabilities={"alwaysMatch": wanted})["sessionId"]

    def call(self, method: str, path: str, **members: object) -> Any:
        self._driver.request(method, self._session + path, json.dumps(members) if method == "POST" else None)
        answer = self._driver.getresponse()
        value = json.load(answer)["value"]
        assert answer.status == 200, value
        return value

    def open_tab(self, url: str) -> str:
        tab: str = self.call("POST", "/window/new", type="tab")["handle"]
        self.switch_to(tab)
        self.call("POST", "/url", url=url)
        return tab

    def switch_to(self, tab: str) -> None:
        self.call("POST", "/window", handle=tab)

    def find(self, selector: str) -> str:
        (element,) = self.call("POST", "/element", using="css selector", value=selector).values()
        return f"/element/{element}"

    def text_of(self, selector: str) -> str:
        return str(self.call("GET", self.find(selector) + "/text"))

    def events(self, method: str) -> list[Any]:
        """The parameters of the DevTools events of that name, since the last call."""
        logged = [json.loads(entry["message"])["message"] for entry in self.call("POST", "/se/log", type="performance")]
        return [event["params"] for event in logged if event["method"] == method]

    def quit(self) -> None:
        self.call("DELETE", "")
        self._driver.close()


@contextmanager
def chromium(profile: Path, stand_ins: dict[str, str] | None = None) -> Iterator[Browser]:
    """`stand_ins` gives, for a site's name, the HOST:PORT of a server of the test's own."""
    # Given port 0, it takes one that is free on ::1, and exits if that one is taken on 127.0.0.1.
    port = free_port(on_every_address=True)
    with subprocess.Popen(["chromedriver", f"--port={port}"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            assert driver.stdout is not None
            started = next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)))
            session = Browser(int(started[1]), profile, stand_ins or {})
            try:
                yield session
            finally:
                session.quit()
        finally:
            driver.kill()
