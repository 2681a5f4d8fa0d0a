"""What xfserve and hello answer on real sockets, and how they start and stop."""

from __future__ import annotations

import signal
import socket
import unittest
from contextlib import closing

from http_calls import connect, fetch
from programs import ANY_PORT, PATIENCE, ProgramTest


def route(path: str, **respond: object) -> dict[str, object]:
    return {"path": path, "respond": respond}


class Routes(ProgramTest):
    def test_the_longest_match_wins_in_any_order(self) -> None:
        paths = ["/", "/api/", "/api/v2/", "/api/v2", "/api/ping", "/café au lait", "/100%"]
        wanted = {"/": "/", "/apiary": "/", "/API/": "/", "/api": "/api/", "/api/": "/api/", "/api/a/b": "/api/",
                  "/api/ping": "/api/ping", "/api/ping?a=/": "/api/ping", "/api/ping/": "/api/", "/api/v2": "/api/v2",
                  "/api/v2/": "/api/v2/", "/api/v2/a": "/api/v2/", "/caf%C3%A9%20au%20lait": "/café au lait",
                  "/100%25": "/100%"}
        for order in (paths, paths[::-1]):
            with self.serving("xfserve", self.configure(routes=[route(path, body=path) for path in order])) as server:
                self.assertEqual({target: fetch(server.urls[0], target).body.decode() for target in wanted}, wanted)

    def test_files_drops_its_prefix_and_takes_its_options(self) -> None:
        for name in ("app.html", "a.gpx", "docs/home.htm", "docs/more/a"):
            (self.site / name).parent.mkdir(exist_ok=True)
            (self.site / name).write_text(name)
        files = {"root": ".", "index": ["home.htm"], "listing": True, "precompressed": True, "fallback": "app.html",
                 "cache_control": "max-age=5", "media_types": {".gpx": "text/xml"}}
        with self.serving("xfserve", self.configure(routes=[{"path": "/s/", "files": files}])) as server:
            track = fetch(server.urls[0], "/s/a.gpx")
            self.assertEqual([track.headers[name] for name in ("Content-Type", "Cache-Control", "Vary")],
                             ["text/xml", "max-age=5", "Accept-Encoding"])
            self.assertEqual(fetch(server.urls[0], "/s/docs/").body, b"docs/home.htm")
            self.assertEqual(fetch(server.urls[0], "/s/users/7").body, b"app.html")
            self.assertIn(b'href="./a"', fetch(server.urls[0], "/s/docs/more/").body)

    def test_a_folder_is_served_with_no_configuration(self) -> None:
        (self.site / "a.txt").write_text("text")
        with self.serving("xfserve", "site", "--listen", "127.0.0.1:0") as server:
            self.assertEqual(fetch(server.urls[0], "/a.txt").body, b"text")
            self.assertIn(b'href="./a.txt"', fetch(server.urls[0]).body)

    def test_a_route_takes_any_method_and_nothing_else_is_found(self) -> None:
        with self.serving("xfserve", self.configure(routes=[route("/a", body="x"), route("/b/", body="x")])) as server:
            for target in ("/a", "/b/c"):
                for method in ("GET", "POST", "DELETE", "OPTIONS", "PROPFIND"):
                    self.assertEqual(fetch(server.urls[0], target, method, b"ignored").body, b"x")
                self.assertEqual(fetch(server.urls[0], target, "HEAD").headers["Content-Length"], "1")
            self.assertEqual(fetch(server.urls[0], "/a/").status, 404)

    def test_respond_sends_its_status_headers_and_body(self) -> None:
        routes = [route("/moved", status=308, headers={"Location": "/new", "Set-Cookie": ["a=1", "b=2"]}),
                  route("/text", body="é\0\n"), route("/none", status=204)]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            moved = fetch(server.urls[0], "/moved")
            self.assertEqual((moved.status, moved.headers["Location"], moved.body), (308, "/new", b""))
            self.assertEqual(moved.headers.get_all("Set-Cookie"), ["a=1", "b=2"])
            text = fetch(server.urls[0], "/text")
            self.assertEqual((text.status, text.body), (200, "é\0\n".encode()))
            self.assertEqual(fetch(server.urls[0], "/none").status, 204)

    def test_the_content_type_is_the_given_one_or_follows_the_content(self) -> None:
        for name in ("page.HTML", "data"):
            (self.site / name).write_text("x")
        cases = {"text/plain; charset=utf-8": route("/0", body="x"),
                 "text/html; charset=utf-8": route("/1", file="page.HTML"),
                 "application/octet-stream": route("/2", file="./data"),
                 "text/csv": route("/3", file="page.HTML", content_type="text/csv"),
                 "image/gif": route("/4", body="x", headers={"content-type": "image/gif"})}
        with self.serving("xfserve", self.configure(routes=list(cases.values()))) as server:
            for index, wanted in enumerate(cases):
                self.assertEqual(fetch(server.urls[0], f"/{index}").headers.get_all("Content-Type"), [wanted])

    def test_a_file_is_found_from_the_configuration_and_sent_unchanged(self) -> None:
        content = b"\xef\xbb\xbf\r\n" + bytes(range(256)) * 300
        (self.site / "data").write_bytes(content)
        (self.folder / "data").write_bytes(b"outside")
        routes = [route("/near", file="data"), route("/up", file="../data"),
                  route("/absolute", file=str(self.folder / "data"))]
        with self.serving("xfserve", self.configure(routes=routes)) as server:
            bodies = [fetch(server.urls[0], target).body for target in ("/near", "/up", "/absolute")]
            self.assertEqual(bodies, [content, b"outside", b"outside"])

    def test_a_mark_comments_and_any_line_ending_read_as_a_clean_file(self) -> None:
        text = """// first
            { "listeners": [{ "address": "127.0.0.1:0" }], /* a
              block */ "routes": [{ "path": "/", "respond": { "body": "é // /* kept */" } }] // last
            }"""
        for ending in ("\r\n", "\r"):
            with self.serving("xfserve", self.save(text.replace("\n", ending).encode("utf-8-sig"))) as server:
                self.assertEqual(fetch(server.urls[0]).body.decode(), "é // /* kept */")


class Servers(ProgramTest):
    def test_every_listener_serves_on_several_threads(self) -> None:
        listeners = [ANY_PORT, {**ANY_PORT, "tls": "self-signed"}, {**ANY_PORT, "tls": self.make_certificate("own")}]
        file = self.configure(threads=3, listeners=listeners, routes=[route("/", body="ok")])
        with self.serving("xfserve", file, listeners=3) as server:
            self.assertEqual([url.split(":")[0] for url in server.urls], ["http", "https", "https"])
            self.assertEqual([fetch(url).body for url in server.urls * 3], [b"ok"] * 9)
            self.assertEqual(fetch(server.urls[2], ca_file=self.site / "own.pem").body, b"ok")

    def test_a_unix_socket_is_made_beside_the_configuration_and_removed(self) -> None:
        with self.serving("xfserve", self.configure(listeners=[{"address": "unix:app.sock"}])):
            self.assertTrue((self.site / "app.sock").is_socket())
        self.assertFalse((self.site / "app.sock").exists())

    def test_limits_and_timeouts_reach_the_server(self) -> None:
        file = self.configure(limits={"max_target": 10, "max_body": 4}, timeouts={"idle": "50ms"},
                              routes=[route("/")])
        with self.serving("xfserve", file) as server, closing(connect(server.urls[0])) as idle:
            self.assertEqual(fetch(server.urls[0], "/" + "a" * 20).status, 414)
            self.assertEqual(fetch(server.urls[0], "/", "POST", b"1234").status, 200)
            idle.request("GET", "/")
            idle.getresponse().read()
            self.assertEqual(idle.sock.recv(1), b"")

    def test_a_body_past_the_limit_is_refused_however_it_arrives(self) -> None:
        with self.serving("xfserve", self.configure(limits={"max_body": 4}, routes=[route("/")])) as server:
            for sent_with_the_head in (b"12345", b"12", b""):
                with closing(connect(server.urls[0])) as connection:
                    connection.send(b"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\n" + sent_with_the_head)
                    self.assertEqual(connection.sock.recv(12), b"HTTP/1.1 413")

    def test_a_busy_port_stops_the_start_and_not_the_check(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as taken:
            address = f"127.0.0.1:{taken.getsockname()[1]}"
            file = self.configure(listeners=[ANY_PORT, {"address": address}])
            self.assertRegex(self.complaint_of("xfserve", file), f"^xfserve: .*{address}: Address already in use")
            self.assertIn(f"{address}: Address already in use", self.complaint_of("hello", address))
            self.assertIn("is valid", self.output_of("xfserve", "--check", file))

    def test_a_signal_lets_a_response_finish(self) -> None:
        content = bytes(range(256)) * 2**17  # more than the sockets can hold
        (self.site / "large").write_bytes(content)
        file = self.configure(timeouts={"shutdown": "1m"}, routes=[route("/", file="large"), route("/small")])
        for number in (signal.SIGINT, signal.SIGTERM):
            with self.serving("xfserve", file) as server:
                with closing(connect(server.urls[0])) as idle, closing(connect(server.urls[0])) as busy:
                    idle.request("GET", "/small")
                    idle.getresponse().read()
                    busy.request("GET", "/")
                    response = busy.getresponse()

                    server.process.send_signal(number)
                    self.assertEqual(idle.sock.recv(1), b"")
                    self.assertIsNone(server.process.poll())
                    self.assertTrue(response.read() == content)
                server.process.wait(PATIENCE)

    def test_hello_says_hello(self) -> None:
        with self.serving("hello", "127.0.0.1:0") as server:
            self.assertEqual(fetch(server.urls[0]).body, b"hello\n")
            self.assertEqual(fetch(server.urls[0], "/other").status, 404)


if __name__ == "__main__":
    unittest.main()
