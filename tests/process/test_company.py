"""A small company's front server, which is rotated, reloaded, renewed and upgraded under load."""

import json
import os
import signal
import socket
import ssl
import subprocess
import unittest
from collections import Counter
from contextlib import closing, suppress
from http.client import HTTPConnection

import socket_io
from http_calls import Answer, fetch
from pebble import Pebble
from programs import ANY_PORT, PATIENCE
from supervised import SupervisedTest

HOSTS = ["shop.test", "www.shop.test", "admin.shop.test"]
LOGIN = {"Authorization": "Basic YW5uOnNlY3JldA=="}  # ann:secret


def setUpModule():
    socket_io.install()


class Visitor(HTTPConnection):
    """It connects again after "Connection: close", and never repeats a request."""

    def __init__(self, test, host):
        super().__init__(host, timeout=PATIENCE)
        self.test = test

    def connect(self):
        plain = socket.create_connection(("127.0.0.1", self.test.pebble.tls_port), PATIENCE)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.sock = self.test.trust.wrap_socket(plain, server_hostname=self.host)

    def ask(self, target, status=200, body=None, **fields):
        self.request("POST" if body else "GET", target, body, {"User-Agent": "visitor", **fields})
        response = self.getresponse()
        answer = Answer(response.status, response.headers, response.read())
        self.test.answered.append(answer.status)
        self.test.assertEqual(answer.status, status, (self.host, target, answer.body))
        return answer


class Company(SupervisedTest):
    def describe(self, release):
        api = {"upstreams": self.apps, "health": {"path": "/healthz", "interval": "50ms", "timeout": "1m"}}
        chat = {"upstreams": self.chats, "balance": "cookie_hash", "strip_prefix": False}
        wiki = {"upstreams": self.apps[1:], "rewrite_location": True, "rewrite_cookie_path": True}
        guards = {"allow": {"from": ["127.0.0.1"]}, "basic_auth": {"htpasswd": "admins"},
                  "headers": {"request": {"remove": ["Authorization"]}, "response": {"set": {"X-Robots-Tag": "none"}}}}
        return self.configure(
            threads=2, pid_file="pid", limits={"max_body": f"{release}MiB"},
            listeners=[{"address": f"127.0.0.1:{self.pebble.http_port}", "redirect_to_https": True},
                       {"address": f"127.0.0.1:{self.pebble.tls_port}", "name": "public",
                        "tls": {"acme": self.pebble.settings(failure_pause="100ms")}},
                       {**ANY_PORT, "name": "private"}],
            middleware={"access_log": {"file": "access.log"}, "headers": {"response": {"set": {"X-Release": release}}}},
            routes=[{"hosts": ["www.shop.test"], "path": "/",
                     "redirect": {"to": "https://shop.test{target}", "status": 308}},
                    {"hosts": ["shop.test"], "path": "/", "files": {"root": "www", "fallback": "index.html"}},
                    {"hosts": ["shop.test"], "path": "/api/", "proxy": api},
                    # Node's client asks by address, and so comes in on the private listener.
                    {"hosts": ["shop.test", "127.0.0.1"], "path": "/socket.io/", "proxy": chat},
                    {"hosts": ["shop.test"], "path": "/wiki/", "proxy": wiki},
                    {"hosts": ["admin.shop.test"], "path": "/", "middleware": guards,
                     "proxy": {"upstreams": self.apps[1:]}},
                    {"listeners": ["private"], "path": "/metrics", "operations": "metrics"}])

    def visitor(self, host="shop.test"):
        return self.enterContext(closing(Visitor(self, host)))

    def serial(self, host):
        """That of the host's certificate, if it has one from Pebble."""
        with suppress(ssl.SSLError), closing(Visitor(self, host)) as visitor:
            visitor.connect()
            return visitor.sock.getpeercert()["serialNumber"]
        return None

    def arrive(self):
        """A newcomer types the name, and is led to the app."""
        first = fetch(self.plain, "/cart?a=1", headers={"Host": "www.shop.test"})
        self.assertEqual((first.status // 100, first.headers["Location"]), (3, "https://www.shop.test/cart?a=1"))
        with closing(Visitor(self, "www.shop.test")) as www, closing(Visitor(self, "shop.test")) as shop:
            self.assertEqual(www.ask("/cart?a=1", 308).headers["Location"], "https://shop.test/cart?a=1")
            self.assertEqual(shop.ask("/cart?a=1", Accept="text/html").body, b"<p>shop")

    def browse(self, shop):
        self.assertEqual(shop.ask("/app.js").body, b"run();" * 1000)
        self.assertEqual(shop.ask("/api/orders", body=b"{}").body, b"b")
        login = shop.ask("/wiki/login", 302).headers
        self.assertEqual((login["Location"], "Path=/wiki" in login["Set-Cookie"]), ("/wiki/home", True))
        self.assertEqual(shop.ask("/wiki/home", Cookie="session=1").body, b"session=1 at b")
        self.assertEqual(shop.ask("/metrics", Accept="text/html").body, b"<p>shop")

    def administer(self, admin):
        admin.ask("/", 401)
        answer = admin.ask("/", **LOGIN)
        self.assertEqual((answer.body, answer.headers["X-Robots-Tag"]), (b"b", "none"))

    def chat(self, shop):
        """A whole socket.io session by polling, which only the upstream that began it knows."""
        opened = shop.ask("/socket.io/?EIO=4&transport=polling")
        target = "/socket.io/?EIO=4&transport=polling&sid=" + json.loads(opened.body[1:])["sid"]
        cookie = opened.headers["Set-Cookie"].split(";")[0]
        for packet in b"40", b'421["who"]':
            shop.ask(target, body=packet, Cookie=cookie)
            heard = shop.ask(target, Cookie=cookie).body
        self.chatted.add(heard)

    def metrics(self):
        return fetch(self.private, "/metrics").body.decode()

    def test_not_one_request_fails(self):
        (self.site / "www").mkdir()
        (self.site / "www/index.html").write_text("<p>shop")
        (self.site / "www/app.js").write_text("run();" * 1000)
        hashed = subprocess.check_output(["openssl", "passwd", "-apr1", "secret"], text=True)
        (self.site / "admins").write_text("ann:" + hashed)
        self.apps, self.chats = ([socket_io.start_app(self, name) for name in pair] for pair in ("ab", "cd"))
        self.answered, self.chatted = [], set()
        self.pebble = Pebble(self)
        # A certificate is renewed after four seconds. A busy machine might let it expire, so dates are not checked.
        self.pebble.start(life=6)
        self.trust = self.pebble.trusting(check_dates=False)
        self.plain, _, self.private = self.start(self.describe("1"), listeners=3)
        self.until(lambda: all(map(self.serial, HOSTS)))

        shop = self.visitor()
        self.assertEqual({shop.ask("/api/").body for _ in range(4)}, {b"a", b"b"})
        fetch(self.apps[0], "/sick")
        self.await_error("an upstream is down")
        self.assertEqual(socket_io.heard_by_clients(self.private, 3, "cookies") - {"cc", "dd"}, set())
        admin, chatter, watcher = self.visitor("admin.shop.test"), self.visitor(), self.visitor()
        releases = []

        with self.under_load(self.arrive, lambda: self.browse(shop), lambda: self.administer(admin),
                             lambda: self.chat(chatter),
                             lambda: releases.append(watcher.ask("/").headers["X-Release"]),
                             lambda: self.assertRegex(self.metrics(), r"(?m)^xfuture_upstream_down.* 1$")) as go_on:
            (self.site / "access.log").rename(self.site / "access.log.1")
            os.kill(self.main, signal.SIGUSR1)
            self.until((self.site / "access.log").exists)
            go_on()

            self.describe("2")
            self.reload()
            go_on()

            first = self.serial("shop.test")
            self.until(lambda: self.serial("shop.test") not in (first, None))
            go_on()

            self.describe("3")
            self.await_exit(self.upgrade())
            self.until(lambda: len(self.chatted) == 2)
        self.assertEqual(socket_io.heard_by_clients(self.private, 3, "cookies") - {"cc", "dd"}, set())
        self.assertEqual((self.site / "pid").read_text(), f"{self.main}\n")
        self.stop()

        self.assertEqual((list(dict.fromkeys(releases)), self.chatted), (["1", "2", "3"], {b'431["c"]', b'431["d"]'}))
        logs = [(self.site / name).read_text().splitlines() for name in ("access.log.1", "access.log")]
        visits = [line.split() for log in logs for line in log if '"visitor"' in line]
        self.assertTrue(all(logs))
        self.assertEqual(Counter(int(each[8]) for each in visits), Counter(self.answered))
        self.assertEqual(sum(each[2] == "ann" for each in visits), self.answered.count(401))


if __name__ == "__main__":
    unittest.main()
