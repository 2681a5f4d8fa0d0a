"""xfserve's TCP relays, in front of nginx."""

import json
import signal
import socket
import ssl
import time
import unittest
from contextlib import closing
from http.client import HTTPConnection

from http_calls import fetch
from programs import ANY_PORT, PATIENCE, ProgramTest, free_port, is_listening


def port_of(url):
    return int(url.rsplit(":", 1)[1])


def connect(url, source="127.0.0.1"):
    return HTTPConnection("127.0.0.1", port_of(url), timeout=PATIENCE, source_address=(source, 0))


def ask(connection):
    """The body of nginx's answer, or a dash if the connection is reset."""
    try:
        connection.request("GET", "/")
        return connection.getresponse().read().decode()
    except ConnectionError:
        return "-"


def ask_once(url, source="127.0.0.1"):
    with closing(connect(url, source)) as connection:
        return ask(connection)


def site(port, text, flags="", more=""):
    return f'server {{ listen 127.0.0.1:{port} {flags}; {more} location / {{ return 200 "{text}"; }} }}'


class Relays(ProgramTest):
    def relays(self, *relays, **members):
        return self.save(json.dumps({"tcp": [{**ANY_PORT, **each} for each in relays], **members}).encode())

    def two_sites(self):
        ports = free_port(), free_port()
        self.enterContext(self.nginx(site(ports[0], "a") + site(ports[1], "b")))
        return [f"127.0.0.1:{port}" for port in ports]

    def test_nginx_reads_the_client_from_either_proxy_header_and_passes_the_checks(self):
        port = free_port()
        told = "$proxy_protocol_addr $proxy_protocol_server_addr:$proxy_protocol_server_port"
        health = {"path": "/", "timeout": "1m"}
        relays = [{"name": version, "upstreams": [f"127.0.0.1:{port}"], "send_proxy_protocol": version,
                   "health": health} for version in ("v1", "v2")]
        file = self.relays(*relays, listeners=[ANY_PORT], routes=[{"path": "/", "operations": "metrics"}])
        with self.nginx(site(port, told, "proxy_protocol")), self.serving("xfserve", file, listeners=3) as server:
            for url in server.urls[1:]:
                self.assertEqual(ask_once(url, "127.0.0.7"), "127.0.0.7 " + url.removeprefix("tcp://"))
            passed = {f'xfuture_upstream_up{{name="{name}",upstream="127.0.0.1:{port}"}} 1' for name in ("v1", "v2")}
            self.assertLessEqual(passed, set(fetch(server.urls[0]).body.decode().splitlines()))

    def test_clients_stay_on_their_upstreams_in_another_process_and_others_are_refused(self):
        # A client's port stays taken for a minute, and other tests need particular ports of 127.0.0.2 and 127.0.0.3.
        file = self.relays({"upstreams": self.two_sites(), "balance": "client_hash",
                            "allow": {"from": ["127.0.1.0/27"]}}, threads=2)
        rounds = []
        for _ in range(2):
            with self.serving("xfserve", file) as server:
                rounds.append("".join(ask_once(server.urls[0], f"127.0.1.{last}") for last in range(1, 34)))
        self.assertEqual(rounds[0], rounds[1])
        self.assertEqual((set(rounds[0][:31]), rounds[0][31:]), ({"a", "b"}, "--"))

    def test_tls_ends_at_the_relay_or_at_the_upstream_that_the_name_chooses(self):
        ports = {name: free_port() for name in ("a.test", "b.test", "plain")}
        own = self.make_certificate("own", "DNS:own.test")
        sites = site(ports["plain"], "plain")
        for name in ("a.test", "b.test"):
            files = self.make_certificate(name, "DNS:" + name)
            sites += site(ports[name], name, "ssl",
                          f"ssl_certificate site/{files['cert']}; ssl_certificate_key site/{files['key']};")
        by_name = [{"names": [name], "upstreams": [f"127.0.0.1:{ports[name]}"]} for name in ("a.test", "b.test")]
        file = self.relays({"server_names": by_name}, {"tls": own, "upstreams": [f"127.0.0.1:{ports['plain']}"]})
        with self.nginx(sites), self.serving("xfserve", file, listeners=2) as server:
            for url, name, trusted, body in [(server.urls[0], "a.test", "a.test", b"a.test"),
                                             (server.urls[0], "b.test", "b.test", b"b.test"),
                                             (server.urls[1], "own.test", "own", b"plain")]:
                place = f"{name}:{port_of(url)}"
                self.assertEqual(self.curl("--resolve", place + ":127.0.0.1", "--cacert", f"site/{trusted}.pem",
                                           f"https://{place}/"), body)
            with socket.create_connection(("127.0.0.1", port_of(server.urls[0])), PATIENCE) as plain:
                with self.assertRaises((ConnectionError, ssl.SSLEOFError)):
                    ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).wrap_socket(plain, server_hostname="c.test")

    def test_a_connection_outlasts_a_reload_and_a_shutdown_waits_for_it(self):
        a, b = self.two_sites()
        timeouts = {"shutdown": "1m"}
        with self.serving("xfserve", self.relays({"upstreams": [a]}, timeouts=timeouts)) as server:
            url = server.urls[0]
            with closing(connect(url)) as first:
                self.assertEqual(ask(first), "a")
                self.relays({"upstreams": [b]}, timeouts=timeouts, routes=1)
                self.assertIn("not reloaded", server.reload())
                self.assertEqual(ask_once(url), "a")
                self.relays({"upstreams": [b], "max_connections": 1}, timeouts=timeouts)
                self.assertIn("reloaded", server.reload())
                self.assertEqual(ask(first) + ask_once(url), "a-")
                self.relays({"upstreams": [b]}, timeouts=timeouts)
                self.assertIn("reloaded", server.reload())
                self.assertEqual(ask_once(url), "b")

                server.process.send_signal(signal.SIGTERM)
                deadline = time.monotonic() + PATIENCE
                while is_listening(port_of(url)):
                    self.assertLess(time.monotonic(), deadline)
                    time.sleep(0.005)
                self.assertEqual(ask(first), "a")
            self.assertEqual(server.process.wait(PATIENCE), 0)

    def test_a_mistake_is_named_with_its_place(self):
        one = ["127.0.0.1:1"]
        for message, relay in [
                ('tcp[0]: the key "upstreams" is missing', {}),
                ("tcp[0].upstreams[0]: upstream \"a:1\": a relay takes HOST:PORT", {"upstreams": ["http://u:pw@a:1"]}),
                ("tcp[0].upstreams: there must be at least one that is no backup",
                 {"upstreams": [{"address": one[0], "backup": True}]}),
                ("tcp[0].upstreams[1]: it is listed before with another weight",
                 {"upstreams": [*one, {"address": one[0], "weight": 2}]}),
                ("tcp[0].balance: expected ", {"upstreams": one, "balance": "cookie_hash"}),
                ("tcp[0].allow.from: there must be at least one", {"upstreams": one, "allow": {"from": []}}),
                ("tcp[0].health: health check: path does not start", {"upstreams": one, "health": {"path": "up"}}),
                ("tcp[0].server_names[0].names[1]: ", {"server_names": [{"names": ["a", "a b"], "upstreams": one}]}),
                ("the server name a is listed twice", {"server_names": [{"names": ["a"], "upstreams": one}] * 2})]:
            self.assertIn(message, self.complaint_of("xfserve", "--check", self.relays(relay)))
        taken = {"address": "127.0.0.1:8080"}
        self.assertIn("tcp[0].address: 127.0.0.1:8080 is also the address of listeners[0]", self.complaint_of(
            "xfserve", "--check", self.relays({**taken, "upstreams": one}, listeners=[taken])))


if __name__ == "__main__":
    unittest.main()
