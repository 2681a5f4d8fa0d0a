"""Forms, uploads and events between the testbed and curl, Node and Chromium."""

from __future__ import annotations

import gzip
import json
import os
import queue
import random
import re
import signal
import subprocess
import threading
import unittest
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from programs import PATIENCE, ProgramTest, Server, is_sanitized

CONTENT = b"\r\n--" + random.Random(1).randbytes(3_000_000) + b"\r\n--\r"
NOTE = "é & more"
FILENAME = 'résumé; "日本" 100%.bin'

# It uses each feature as a site would, and then tells the test what it saw.
PAGE = """<!doctype html><meta charset="utf-8">
<iframe name="sink"></iframe>
<form method="post" target="sink"><input name="note"><input type="file" name="upload"></form>
<script type="module">
const given = GIVEN;
const form = document.forms[0];
const chosen = new DataTransfer();
chosen.items.add(new File([await (await fetch("content")).blob()], given.filename));
form.upload.files = chosen.files;
form.note.value = given.note;
const submit = (action, enctype) => new Promise((resolve) => {
  const sink = document.querySelector("iframe");
  sink.onload = () => sink.contentWindow.location.pathname === action &&
      resolve(JSON.parse(sink.contentDocument.querySelector("pre").textContent));
  Object.assign(form, { action, enctype }).submit();
});
const seen = {
  saved: await submit("/upload", "multipart/form-data"),
  encoded: await submit("/form", "application/x-www-form-urlencoded"),
  event: await new Promise((resolve) => { new EventSource("/events").onmessage = (event) => resolve(event.data); }),
};
fetch(given.report, { method: "POST", mode: "no-cors", body: JSON.stringify(seen) });
</script>
"""


@contextmanager
def report_desk() -> Iterator[tuple[str, queue.Queue[bytes]]]:
    """A URL, and the bodies that are posted to it."""
    reports: queue.Queue[bytes] = queue.Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            reports.put(self.rfile.read(int(self.headers["Content-Length"])))

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/", reports
        finally:
            server.shutdown()


def peak_memory(server: Server) -> int:
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


class Uploads(ProgramTest):
    @contextmanager
    def served(self) -> Iterator[Server]:
        (self.site / "content").write_bytes(CONTENT)
        (self.folder / "saved").mkdir()
        with self.serving("testbed", "--listen", "127.0.0.1:0", "--root", "site", "--uploads", "saved") as server:
            yield server

    def check_intact(self, saved: list[dict[str, str]]) -> None:
        self.assertEqual([(part["name"], part["filename"]) for part in saved], [("note", None), ("upload", FILENAME)])
        self.assertTrue([(self.folder / "saved" / part["file"]).read_bytes() for part in saved]
                        == [NOTE.encode(), CONTENT])

    def test_from_curl(self) -> None:
        quoted = FILENAME.replace('"', '\\"')
        form = ["--form-string", f"note={NOTE}", "--form", f'upload=@site/content;filename="{quoted}"']
        with self.served() as server:
            for flag in ("--http1.1", "--form-escape", "-HTransfer-Encoding: chunked", "--http2-prior-knowledge"):
                self.check_intact(json.loads(self.curl(flag, *form, f"{server.urls[0]}/upload")))
            encoded = json.loads(self.curl("--data-urlencode", f"note={NOTE}", f"{server.urls[0]}/form"))
            self.assertEqual(encoded, [{"name": "note", "filename": None, "size": 9, "value": NOTE}])

    def test_from_node(self) -> None:
        with self.served() as server:
            script = str(Path(__file__).with_name("form_upload.js"))
            self.check_intact(json.loads(subprocess.check_output(
                ["node", script, f"{server.urls[0]}/upload", self.site / "content", FILENAME], timeout=PATIENCE)))

    def test_from_chromium(self) -> None:
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--no-proxy-server",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={self.folder}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        with self.served() as server, report_desk() as (report, reports):
            given = json.dumps({"filename": FILENAME, "note": NOTE, "report": report})
            (self.site / "index.html").write_text(PAGE.replace("GIVEN", given), encoding="utf-8")
            with subprocess.Popen(["chromium", *flags, f"{server.urls[0]}/static"], stdout=subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL, start_new_session=True) as browser:
                try:
                    seen = json.loads(reports.get(timeout=2 * PATIENCE))
                finally:
                    os.killpg(browser.pid, signal.SIGKILL)
        self.check_intact(seen["saved"])
        self.assertEqual([field["value"] for field in seen["encoded"]], [NOTE, FILENAME])
        self.assertEqual(seen["event"], "1")

    def test_a_compressed_form_is_decoded_and_a_bomb_is_refused(self) -> None:
        def post(size: int) -> bytes:
            form = b"--b\r\nContent-Disposition: form-data; name=a; filename=b\r\n\r\n" + bytes(size) + b"\r\n--b--"
            return self.curl("--header", "Content-Encoding: gzip", "--header",
                             "Content-Type: multipart/form-data; boundary=b", "--data-binary", "@-",
                             f"{server.urls[0]}/form", sent=gzip.compress(form, 1))

        with self.served() as server:
            self.assertEqual(json.loads(post(10_000_000))[0]["size"], 10_000_000)
            self.assertEqual(post(64 << 20), b"the decoded body is larger than 67108864 bytes\n")

    @unittest.skipIf(is_sanitized("testbed"), "the sanitizer keeps freed memory")
    def test_a_gibibyte_is_saved_in_flat_memory(self) -> None:
        block = CONTENT[:1 << 20]
        head = b"--b\r\nContent-Disposition: form-data; name=a; filename=b\r\n\r\n"
        with self.served() as server, closing(HTTPConnection(server.urls[0][7:], timeout=PATIENCE)) as connection:
            before = peak_memory(server)
            connection.request("POST", "/upload", iter([head, *[block] * 1024, b"\r\n--b--"]),
                               {"Content-Type": "multipart/form-data; boundary=b"})
            [part] = json.load(connection.getresponse())
            growth = peak_memory(server) - before
        print(f"the peak of memory grew by {growth >> 10} KiB")
        self.assertLess(growth, 32 << 20)
        with (self.folder / "saved" / part["file"]).open("rb") as saved:
            self.assertEqual([saved.read(len(block)) == block for _ in range(1024)], [True] * 1024)
            self.assertEqual(saved.read(), b"")


if __name__ == "__main__":
    unittest.main()
