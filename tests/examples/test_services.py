"""whole_service and the example rest_api, as programs."""

from __future__ import annotations

import json
import os
import socket
import threading
import time
import unittest
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from http_calls import connect, fetch
from programs import ANY_PORT, PATIENCE, ProgramTest


class Upstream(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"{self.connection.getsockname()[1]} {self.path}".encode())


class Services(ProgramTest):
    def take_the_ports_in_its_source(self) -> None:
        try:
            socket.create_server(("127.0.0.1", 8443)).close()
            for port in (9001, 9002):
                upstream = ThreadingHTTPServer(("127.0.0.1", port), Upstream)
                threading.Thread(target=upstream.serve_forever, args=[0.01]).start()
                self.addCleanup(upstream.server_close)
                self.addCleanup(upstream.shutdown)
        except OSError:
            self.skipTest("another program has port 8443, 9001 or 9002")

    def test_each_route_of_the_whole_service_answers(self) -> None:
        self.take_the_ports_in_its_source()
        for role, name in self.make_certificate("own").items():
            (self.site / name).rename(self.folder / f"{role}.pem")
        (self.folder / "public").mkdir()
        (self.folder / "public/a.css").write_text("p {}")
        with self.serving("whole_service") as server:
            url, anyone = server.urls[0], {"Authorization": "anyone"}

            def ask(target: str, body: str | None = None) -> str:
                answer = fetch(url, target, "POST" if body else "GET", body.encode() if body else None,
                               self.folder / "cert.pem", anyone)
                return f"{answer.status} {answer.body.decode()}"

            self.assertEqual((url, fetch(url).status, ask("/")), ("https://127.0.0.1:8443", 401, "200 hello\n"))
            note = '{"stars":2,"title":"é"}'
            self.assertEqual([ask("/notes", note), ask("/notes/0")], ["201 " + note, "200 " + note])
            self.assertRegex(ask("/notes/first"), r"^400 .*\bid\b")
            self.assertRegex(ask("/notes", "{"), "^400 ")
            self.curl("--insecure", "--fail", "--header", "Authorization: a", "--form", "a=@-", url + "/upload",
                      sent=b"\0content")
            self.assertEqual((self.folder / "upload-1").read_bytes(), b"\0content")
            self.assertEqual([ask("/report"), ask("/assets/a.css")], ["200 1 uploads", "200 p {}"])
            self.assertCountEqual([ask("/api/a?b"), ask("/api/a?b")], ["200 9001 /a?b", "200 9002 /a?b"])
            with closing(connect(url)) as follower:
                follower.request("GET", "/ticks", headers=anyone)
                self.assertEqual(follower.getresponse().readline(), b"data: tick\n")

    def await_files(self, count: int) -> None:
        deadline = time.monotonic() + PATIENCE
        while len(list(self.site.glob("*/*"))) != count:
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def test_rest_api_serves_curl_and_keeps_no_file_of_a_client_that_left(self) -> None:
        sample = json.loads((Path(__file__).parents[2] / "examples/rest_api/server.json").read_text(encoding="utf-8"))
        file = self.configure(**{**sample, "listeners": [ANY_PORT], "log": {"format": "json"}})
        os.environ.pop("NOTES_SECRET", None)
        self.assertRegex(self.complaint_of("rest_api", file), "server.json: app.token_secret: .*NOTES_SECRET.* not set")
        os.environ.update(NOTES_SECRET="s" * 32, TMPDIR=str(self.site))
        self.addCleanup(os.environ.pop, "TMPDIR")
        token = self.output_of("rest_api", file, "--token", "ada").strip()
        with self.serving("rest_api", file) as server:
            notes = ["--fail", "--oauth2-bearer", token]
            url = server.urls[0] + "/v1/notes"
            self.curl(*notes, url, "--header", "X-Request-Id: first", "--json", '{"title": "milk"}')
            line = json.loads(server.next_error())
            self.assertEqual((line["request_id"], line["user"]), ("first", "ada"))
            self.assertIn("reloaded", server.reload())
            note = self.curl(*notes, url + "/1/attachments", "--form", "f=@-;filename=a", sent=b"abc")
            self.assertEqual(json.loads(note)["attachments"], [{"id": 1, "name": "a", "size": 3}])
            with closing(connect(server.urls[0])) as leaving:
                part = b"--b\r\nContent-Disposition: form-data; name=f; filename=a\r\n\r\n" + b"x" * 1000 + b"\r\n"
                leaving.request("POST", "/v1/notes/1/attachments", part * 2, {
                    "Authorization": "Bearer " + token, "Content-Type": "multipart/form-data; boundary=b",
                    "Content-Length": "9999"})
                self.await_files(2)  # the part that is still being saved has no name yet
            self.await_files(1)
            metrics = fetch(server.urls[0], "/metrics").body
            self.assertIn(b'route="/v1/notes/{id}/attachments",status="201"} 1', metrics)
            self.assertIn(b'notes_changes_total{kind="created"} 1', metrics)
        self.assertEqual([each.name for each in self.site.iterdir()], ["server.json"])


if __name__ == "__main__":
    unittest.main()
