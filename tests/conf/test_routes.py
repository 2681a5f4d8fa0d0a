"""Routes by host and listener, redirects, guards, changes to fields and error pages, from xfserve's file."""

from __future__ import annotations

import base64
import json
import re
import socket
import subprocess
import threading
import unittest
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from http_calls import fetch
from programs import ANY_PORT, PATIENCE, ProgramTest


@dataclass
class Seen:
    line: str
    fields: dict[str, str]  # by names in small letters
    body: bytes  # as it was on the wire, with any chunks and trailers


class Peer(BaseHTTPRequestHandler):
    """An upstream, and at /auth a service that lets in whoever has a cookie."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if "Transfer-Encoding" in self.headers:
            while not re.search(rb"\r\n0\r\n(.+\r\n)*\r\n$", body):
                body += self.rfile.readline()
        fields = {name.lower(): ", ".join(self.headers.get_all(name)) for name in self.headers}
        self.server.seen.append(Seen(f"{self.command} {self.path}", fields, body))
        status, own = 404 if self.path == "/missing" else 200, {"X-Powered-By": "peer"}
        if self.path.startswith("/auth"):
            status, own = {"ann": (200, {"X-User": "ann", "X-Forwarded-Email": "ann@shop.test"}), "guest": (200, {}),
                           "banned": (403, {})}.get(fields.get("cookie"), (302, {"Location": "/login"}))
        self.send_response(status)
        for name, value in {**own, "Content-Type": "text/plain", "Content-Length": "4"}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(b"peer")

    do_POST = do_GET

    def log_message(self, *_):
        pass


def basic(name, password):
    return {"Authorization": "Basic " + base64.b64encode(f"{name}:{password}".encode()).decode()}


def saying(word, path="/", **members):
    return {"path": path, "respond": {"body": word}, **members}


def htpasswd_line(kind, name, password):
    return subprocess.run(["htpasswd", "-nb" + kind, name, password], check=True, capture_output=True,
                          encoding="utf-8").stdout


class Serving(ProgramTest):
    def start_peer(self):
        peer = ThreadingHTTPServer(("127.0.0.1", 0), Peer)
        peer.seen = []
        threading.Thread(target=peer.serve_forever, args=[0.01], daemon=True).start()
        self.addCleanup(peer.server_close)
        self.addCleanup(peer.shutdown)
        return f"http://127.0.0.1:{peer.server_port}", peer.seen

    def test_hosts_and_listeners_choose_the_route_and_the_plain_port_only_redirects(self):
        listeners = [{**ANY_PORT, "redirect_to_https": 8443}, {**ANY_PORT, "name": "public", "tls": "self-signed"},
                     {**ANY_PORT, "name": "private"}, ANY_PORT]
        routes = [saying("shop", hosts=["shop.test"]), saying("tenant", hosts=["*.shop.test"]), saying("any"),
                  {"hosts": ["www.shop.test"], "path": "/",
                   "redirect": {"to": "https://shop.test{target}", "status": 308}},
                  {"hosts": ["shop.test"], "path": "/old/", "redirect": {"to": "/new/{rest}?{query}"}},
                  saying("metrics", "/metrics", listeners=["private"]), saying("proof", "/.well-known/acme-challenge/")]
        file = self.configure(listeners=listeners, routes=routes)
        with self.serving("xfserve", file, listeners=4) as server:
            plain, public, private, other = server.urls

            def at(url, host, target="/"):
                answer = fetch(url, target, headers={"Host": host})
                return answer.body.decode() or (answer.status, answer.headers["Location"])

            self.assertEqual([at(public, host) for host in ("SHOP.test.:443", "a.shop.test", "other.test")],
                             ["shop", "tenant", "any"])
            self.assertEqual(at(public, "www.shop.test", "/a?b"), (308, "https://shop.test/a?b"))
            self.assertEqual(at(public, "shop.test", "/old/a?b"), (302, "/new/a?b"))
            self.assertEqual([at(url, "localhost", "/metrics") for url in (private, public, other)],
                             ["metrics", "any", "any"])
            self.assertEqual(at(plain, "shop.test:80", "/metrics?a"), (308, "https://shop.test:8443/metrics?a"))
            self.assertEqual(at(plain, "other.test", "/.well-known/acme-challenge/token"), "proof")
            self.assertEqual(self.curl("--http2", "-k", "-H", "Host: a.shop.test", public), b"tenant")
            self.assertEqual(fetch(public, headers={"Host": "other.test", "X-Forwarded-Host": "shop.test"}).body,
                             b"any")

    def test_a_redirect_to_https_comes_before_any_password_prompt_and_is_logged(self):
        middleware = {"access_log": {"file": "log"}, "basic_auth": {"users": {"a": "b"}}}
        file = self.configure(listeners=[{**ANY_PORT, "redirect_to_https": True}, ANY_PORT], middleware=middleware)
        with self.serving("xfserve", file, listeners=2) as server:
            self.assertEqual(fetch(server.urls[0], headers={"Host": "a.test"}).headers["Location"], "https://a.test/")
            self.assertEqual(fetch(server.urls[1]).status, 401)
        self.assertEqual(re.findall(r'" (\d+) ', (self.site / "log").read_text()), ["308", "401"])

    def test_the_same_path_on_two_hosts_has_two_rate_limits_that_outlast_a_reload(self):
        limit = {"rate_limit": {"requests": 1, "period": "1h"}}
        file = self.configure(routes=[saying(host, hosts=[host], middleware=limit) for host in "ab"])
        with self.serving("xfserve", file) as server:
            self.assertEqual(fetch(server.urls[0], headers={"Host": "a"}).status, 200)
            self.assertIn("reloaded", server.reload())
            self.assertEqual([fetch(server.urls[0], headers={"Host": host}).status for host in "ab"], [429, 200])

    def test_a_guarded_area_with_an_allow_list_htpasswd_and_changed_fields(self):
        upstream, seen = self.start_peer()
        (self.site / "admins").write_text(htpasswd_line("B", "ann", "one") + htpasswd_line("m", "zoë", "twö"),
                                          encoding="utf-8-sig", newline="\r\n")
        middleware = {"trust_proxies": {"trusted_peers": ["127.0.0.1"]}, "access_log": {"file": "log"},
                      "request_ids": {},
                      "headers": {"request": {"remove": ["Authorization", "X-Forwarded-Host"],
                                              "set": {"X-Real-IP": "{client}", "X-Id": "{request_id}"}},
                                  "response": {"set": {"X-Robots-Tag": "all"}, "remove": ["X-Powered-By"]}}}
        guards = {"basic_auth": {"htpasswd": "admins"}, "allow": {"from": ["10.0.0.0/8"]},
                  "headers": {"response": {"set": {"X-Robots-Tag": ["none", "noai"]}}}}
        file = self.configure(middleware=middleware,
                              routes=[{"path": "/", "middleware": guards, "proxy": {"upstreams": [upstream]}}])
        inside = {"X-Forwarded-For": "10.1.1.1", "X_Real_IP": "10.9.9.9", "Connection": "X-Real-IP"}
        with self.serving("xfserve", file) as server:
            answers = [fetch(server.urls[0], headers=fields) for fields in (
                basic("ann", "one"), inside | basic("ann", "two"), inside | basic("ann", "one"),
                inside | basic("zoë", "twö"))]
            self.assertEqual([each.status for each in answers], [403, 401, 200, 200])
            for each in answers:
                self.assertEqual((each.headers.get_all("X-Robots-Tag"), each.headers["X-Powered-By"]),
                                 (["none", "noai"], None))
            self.assertEqual((seen[0].fields["x-real-ip"], seen[0].fields["x-id"]),
                             ("10.1.1.1", answers[2].headers["X-Request-Id"]))
            self.assertFalse({"authorization", "x_real_ip", "x-forwarded-host"} & set(seen[0].fields))

            (self.site / "admins").write_text(htpasswd_line("B", "bob", "three"))
            self.assertIn("reloaded", server.reload())
            self.assertEqual(fetch(server.urls[0], headers=inside | basic("ann", "one")).status, 401)
        self.assertEqual([line.split()[2] for line in (self.site / "log").read_text().splitlines()],
                         ["-", "-", "ann", r"zo\xC3\xAB", "-"])

    def test_forward_auth_asks_a_service_and_passes_on_only_what_that_says(self):
        upstream, seen = self.start_peer()
        service, asked = self.start_peer()
        guard = {"forward_auth": {"url": service + "/auth?a=b", "copy_headers": ["X-Forwarded-Email", "X-User"]}}
        file = self.configure(middleware={"access_log": {"format": "json", "file": "log"}},
                              routes=[{"path": "/wiki/", "middleware": guard, "proxy": {"upstreams": [upstream]}}])
        forged = {"X-User": "eve", "X_User": "eve", "X-Forwarded-Uri": "/eve", "X-Original-URL": "/eve",
                  "X-Forwarded-Host": "eve",
                  "X-Forwarded-Email": "eve", "Connection": "X-User, X-Forwarded-Uri", "Host": "Wiki.Test.:81"}
        with self.serving("xfserve", file) as server:
            url = server.urls[0]
            self.assertEqual(fetch(url, "/wiki/a?b", "POST", b"text", headers={**forged, "Cookie": "ann"}).status, 200)
            self.assertEqual((asked[0].line, asked[0].body), ("GET /auth?a=b", b""))
            self.assertEqual([asked[0].fields["x-forwarded-" + name] for name in ("method", "proto", "host", "uri",
                                                                                  "for")],
                             ["POST", "http", "wiki.test:81", "/wiki/a?b", "127.0.0.1"])
            self.assertEqual((seen[0].line, seen[0].body, seen[0].fields["x-user"],
                              seen[0].fields["x-forwarded-email"]),
                             ("POST /a?b", b"text", "ann", "ann@shop.test"))
            self.assertNotIn("eve", repr(asked))
            self.assertFalse({"x_user"} & set(seen[0].fields))

            host, port = url.removeprefix("http://").split(":")
            with socket.create_connection((host, int(port)), PATIENCE) as raw:
                raw.sendall(b"POST /wiki/ HTTP/1.1\r\nHost: a\r\nCookie: guest\r\nX-User: eve\r\n"
                            b"Transfer-Encoding: chunked\r\n\r\n"
                            b"1\r\na\r\n0\r\nX-User: eve\r\nx_user: eve\r\nX-Sum: 1\r\n\r\n")
                self.assertEqual(raw.recv(12, socket.MSG_WAITALL), b"HTTP/1.1 200")
            self.assertIn(b"X-Sum: 1", seen[1].body)
            self.assertNotIn("eve", repr(seen[1]))

            turned_away = fetch(url, "/wiki/")
            self.assertEqual((turned_away.status, turned_away.headers["Location"], turned_away.body),
                             (302, "/login", b"peer"))
            self.assertEqual(fetch(url, "/wiki/", headers={"Cookie": "banned"}).status, 403)
            self.assertEqual((len(asked), len(seen)), (4, 2))
        self.assertEqual([json.loads(line).get("user") for line in (self.site / "log").read_text().splitlines()],
                         ["ann", None, None, None])

    def test_error_pages_replace_our_errors_and_not_an_upstreams(self):
        upstream, _ = self.start_peer()
        dead = "http://" + self.refusing_address()
        for name in ("404.html", "50x.html", "50x.json"):
            (self.site / name).write_text(name)
        routes = [{"path": "/up/", "proxy": {"upstreams": [upstream]}},
                  {"path": "/down/", "proxy": {"upstreams": [dead]}},
                  {"path": "/api/", "proxy": {"upstreams": [dead]}, "middleware": {"error_pages": {"502": "50x.json"}}},
                  saying("secret", "/wiki", middleware={"forward_auth": {"url": dead}})]
        middleware = {"error_pages": {"404": "404.html", "502": "50x.html"}, "compression": {"min_size": 1}}
        with self.serving("xfserve", self.configure(middleware=middleware, routes=routes), quiet=False) as server:
            answers = [fetch(server.urls[0], path) for path in ("/none", "/up/missing", "/down/", "/api/", "/wiki")]
            self.assertEqual([(each.status, each.body, each.headers.get_content_type()) for each in answers],
                             [(404, b"404.html", "text/html"), (404, b"peer", "text/plain"),
                              (502, b"50x.html", "text/html"),
                              (502, b"50x.json", "application/json"), (502, b"50x.html", "text/html")])
            self.assertEqual(self.curl("--compressed", server.urls[0]), b"404.html")


class Checking(ProgramTest):
    def refused(self, message, **members):
        with self.subTest(message):
            complaint = self.complaint_of("xfserve", "--check", self.configure(**members))
            self.assertIn("site/server.json: " + message, complaint)
            return complaint

    def warnings_for(self, *routes):
        outcome = self.run_program("xfserve", "--check", self.configure(routes=routes))
        self.assertEqual(outcome.returncode, 0, outcome.stderr)
        return re.findall(r"server\.json: (.*)", outcome.stderr)

    def test_a_route_that_can_never_match_is_named(self):
        named = [{**ANY_PORT, "name": "web"}, {**ANY_PORT, "name": "plain", "redirect_to_https": True}]
        for message, routes in [
                ('routes[0].listeners[0]: no listener is named "wep"', [saying("", listeners=["wep"])]),
                ("routes[0].hosts: the list is empty", [saying("", hosts=[])]),
                ('routes[0].hosts[0]: "_" is no wildcard', [saying("", hosts=["_"])]),
                ("routes[0].hosts[0]: a route's host: it has a port", [saying("", hosts=["a.test:443"])]),
                ("routes[0]: it can never match, since each of its listeners redirects",
                 [saying("", listeners=["plain"])]),
                ("routes[0]: it can never match, since each listener has a route of its own for that path, "
                 "such as routes[1]",
                 [saying(""), saying("", listeners=["web"])]),
                ('routes[1].path: "/" is also the path of routes[0] for b.test',
                 [saying("", hosts=["a.test", "b.test"]), saying("", hosts=["B.test."])])]:
            self.refused(message, listeners=named, routes=routes)

    def test_a_host_that_hides_a_guard_is_a_warning(self):
        guard = {"allow": {"from": ["10.0.0.0/8"]}}
        admin, shop = saying("", "/admin/", middleware=guard), saying("", hosts=["a.test"])
        hidden = ('routes[1]: for a.test it takes "/admin/" without the guard of routes[0]: '
                  "give this host a guarded route too")
        self.assertEqual(self.warnings_for(admin, shop), [hidden])
        self.assertEqual(self.warnings_for({**admin, "hosts": ["*.test"]}, shop), [hidden])
        self.assertEqual(self.warnings_for({"path": "/admin/", "respond": {"status": 403}}, shop), [hidden])
        self.assertEqual(self.warnings_for({**admin, "hosts": ["*.test", "a.test"]}, shop), [])
        self.assertEqual(self.warnings_for({**admin, "hosts": ["*.example"]}, shop), [])
        self.assertEqual(self.warnings_for(admin, {**shop, "path": "/shop/"}), [])
        self.assertEqual(self.warnings_for({"path": "/", "respond": {"status": 404}}, shop), [])

    def test_a_redirect_to_itself_is_a_warning(self):
        loops = {"/old/": ["/old/", "/old/new?a", "/old/{rest}?{query}", "{target}", "/old{path}",
                           "{scheme}://{host}{target}", "http://a.test/old"],
                 "/": ["/login", "http://{host}"], "/a": ["/a"]}
        others = {"/old/": ["/older", "/{rest}", "/old/kept", "/old/../new", "https://{host}{target}",
                            "http://b.test{target}", "http://{host}:81{target}", "//b.test/old/"],
                  "/a": ["{path}/", "a/b"]}
        routes, wanted = [], []
        for locations in (loops, others):
            for path in locations:
                for to in locations[path]:
                    if locations is loops:
                        wanted.append(f"routes[{len(routes)}]: it redirects to itself")
                    host = f"site{len(routes)}.test"
                    routes += [{"hosts": [host], "path": path, "redirect": {"to": to.replace("a.test", host)}},
                               saying("", "/old/kept", hosts=[host])]
        self.assertEqual([line.split(",")[0] for line in self.warnings_for(*routes)], wanted)

    def test_a_weak_password_is_refused_by_name_and_not_shown(self):
        for kind, name in {"s": "is a {SHA} hash", "d": "DES crypt hash", "p": "is in plain text"}.items():
            line = htpasswd_line(kind, "bob", "hunter2")
            (self.site / "users").write_text("# staff\n" + line)
            complaint = self.refused("middleware.basic_auth.htpasswd: site/users: line 2: the password of bob ",
                                     middleware={"basic_auth": {"htpasswd": "users"}})
            self.assertIn(name, complaint)
            self.assertNotIn(line.strip().split(":")[1], complaint)

    def test_other_mistakes_are_named(self):
        self.refused("routes[0].redirect.to: redirect: {uri} is no placeholder",
                     routes=[{"path": "/", "redirect": {"to": "/{uri}"}}])
        self.refused("listeners[0].redirect_to_https: this listener has TLS",
                     listeners=[{**ANY_PORT, "tls": "self-signed", "redirect_to_https": True}])
        for message, middleware in [
                ("headers.request.set.A: {request_id} would be empty",
                 {"headers": {"request": {"set": {"A": "{request_id}"}}}}),
                ("headers.request.remove[0]: request_headers: Host cannot",
                 {"headers": {"request": {"remove": ["Host"]}}}),
                ("error_pages.5xx: the key is not a status", {"error_pages": {"5xx": "a"}}),
                ("error_pages.404: site/a: No such file", {"error_pages": {"404": "a"}}),
                ("allow.from: there must be at least one", {"allow": {"from": []}}),
                ("forward_auth.url: ", {"forward_auth": {"url": "localhost:4180"}}),
                ("basic_auth: give users or htpasswd", {"basic_auth": {}})]:
            self.refused("middleware." + message, middleware=middleware)


if __name__ == "__main__":
    unittest.main()
