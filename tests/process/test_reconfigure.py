"""The limits, timeouts and listeners that SIGHUP changes."""

import os
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from http_calls import connect, fetch
from programs import ANY_PORT, PATIENCE, free_port, is_listening
from supervised import SupervisedTest, saying


def ask(connection, target="/", body=None):
    connection.request("GET", target, body)
    answer = connection.getresponse()
    return answer.status, answer.read(), answer.headers["Connection"]


def port_of(url):
    return int(url.rsplit(":", 1)[1])


class Reconfiguring(SupervisedTest):
    def kept(self, url):
        connection = self.enterContext(closing(connect(url)))
        self.assertEqual(ask(connection)[0], 200)
        connection.auto_open = 0
        return connection

    def test_limits_and_timeouts_apply_on_every_loop_and_to_open_connections(self):
        routes = [*saying("ok"), {"path": "/metrics", "operations": "metrics"}]
        [url] = self.start(self.configure(threads=2, routes=routes))
        earlier = [self.kept(url) for _ in range(6)]
        self.configure(threads=2, routes=routes, http2=False, timeouts={"idle": "100ms"},
                       limits={"max_body": 4, "max_target": 20, "max_memory": "64MiB"})
        self.reload()
        self.assertEqual([ask(each, body=b"12345")[0] for each in earlier[:2]], [413, 413])
        self.assertEqual([ask(each, "/" + "a" * 30)[0] for each in earlier[2:4]], [414, 414])
        self.assertEqual(ask(earlier[4], body=b"1234")[0], 200)
        earlier[4].sock.settimeout(30)  # less than the default
        self.assertEqual(earlier[4].sock.recv(1), b"")
        self.assertRegex(fetch(url, "/metrics").body.decode(), r"(?m)^\w*memory\w* 67108864$")
        with socket.create_connection(("127.0.0.1", port_of(url)), PATIENCE) as raw:
            raw.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
            self.assertEqual(raw.recv(8), b"HTTP/1.1")

        self.configure(threads=2, routes=routes)
        self.reload()
        self.assertEqual(ask(earlier[5], "/" + "a" * 30, b"12345")[0], 200)
        self.stop()

    def test_a_new_limit_for_each_client_counts_the_connections_that_are_open(self):
        def limit_to(**limits):
            self.configure(threads=2, routes=saying("ok"), limits=limits)
            self.reload()

        def status():
            with socket.create_connection(("127.0.0.1", port_of(url)), PATIENCE) as raw:
                raw.sendall(b"GET / HTTP/1.0\r\n\r\n")
                return raw.recv(12)[9:]

        [url] = self.start(self.configure(threads=2, routes=saying("ok")))
        earlier = [self.kept(url) for _ in range(2)]
        limit_to(max_connections_per_client=2)
        self.assertEqual(status(), b"503")
        limit_to()
        self.assertEqual(status(), b"200")
        for each in earlier:
            each.close()
        limit_to(max_connections_per_client=1)
        self.until(lambda: status() == b"200")
        self.stop()

    def test_listeners_come_and_go_while_another_serves(self):
        steady = {**ANY_PORT, "name": "steady"}
        url, leaving = self.start(self.configure(threads=2, listeners=[steady, ANY_PORT], routes=saying("ok")),
                                  listeners=2)[:2]
        lasting, on_leaving = self.kept(url), self.kept(leaving)
        with self.under_load(lambda: self.assertEqual(ask(lasting), (200, b"ok", None)),
                             lambda: self.assertEqual(fetch(url).body, b"ok")):
            self.configure(threads=2, listeners=[{"address": "unix:new.sock"}, steady], routes=saying("ok"),
                           pid_file="pid")
            self.reload()
            self.assertEqual(self.curl("--unix-socket", "site/new.sock", "http://a/"), b"ok")
            self.assertEqual(self.urls(3)[2:], ["http://unix:site/new.sock"])
            self.assertEqual((self.site / "pid").read_text(), f"{self.main}\n")
            self.assertFalse(is_listening(port_of(leaving)))
            self.assertEqual(ask(on_leaving), (200, b"ok", "close"))

            self.configure(threads=2, listeners=[steady], routes=saying("ok"))
            self.reload()
            self.assertEqual([each.name for each in self.site.iterdir()], ["server.json"])
        self.stop()

    def test_a_listener_keeps_its_socket_when_its_name_or_protocol_changes(self):
        routes = [{"listeners": ["b"], "path": "/b", "respond": {"body": "b"}}, *saying("other")]
        [url] = self.start(self.configure(listeners=[{**ANY_PORT, "name": "a"}], routes=routes[1:]))
        earlier = self.kept(url)
        self.configure(listeners=[{**ANY_PORT, "name": "b"}], routes=routes)
        self.reload()
        self.assertEqual(ask(earlier, "/b"), (200, b"b", None))

        self.configure(listeners=[{**ANY_PORT, "tls": "self-signed"}], routes=saying("secure"))
        self.reload()
        self.assertEqual(fetch(url.replace("http", "https")).body, b"secure")
        self.assertEqual(ask(earlier)[2], "close")

        with socket.create_server(("127.0.0.1", 0)) as upstream:
            upstream.settimeout(PATIENCE)
            self.save(b'{"tcp": [{"address": "127.0.0.1:0", "upstreams": ["127.0.0.1:%d"]}]}'
                      % upstream.getsockname()[1])
            self.reload()
            with socket.create_connection(("127.0.0.1", port_of(url)), PATIENCE) as raw, upstream.accept()[0] as far:
                far.sendall(b"relayed")
                self.assertEqual(raw.recv(7), b"relayed")
        self.stop()

    def test_a_listener_moves_between_one_interface_and_all_on_its_port(self):
        port = free_port(on_every_address=True)
        self.start(self.configure(listeners=[{"address": f"127.0.0.1:{port}"}], routes=saying("ok")))
        for host, has_others in ("0.0.0.0", True), ("127.0.0.1", False):
            self.configure(listeners=[{"address": f"{host}:{port}"}], routes=saying(host))
            self.reload()
            self.assertEqual(fetch(f"http://127.0.0.1:{port}").body.decode(), host, self.errors())
            with socket.socket() as probe:
                self.assertEqual(probe.connect_ex(("127.0.0.2", port)) == 0, has_others)
        self.stop()

    def test_the_wildcard_addresses_serve_the_same_families_as_after_a_start(self):
        def listen_on(*hosts):
            return self.configure(listeners=[{"address": f"{host}:{port}"} for host in hosts])

        def serves(family, host):
            with socket.socket(family) as probe:
                return probe.connect_ex((host, port)) == 0

        try:
            socket.create_server(("::1", 0), family=socket.AF_INET6).close()
        except OSError:
            self.skipTest("there is no IPv6")
        port = free_port(on_every_address=True)
        self.start(listen_on("0.0.0.0"))
        for change in self.reload, lambda: self.await_exit(self.upgrade()):
            for hosts in ["[::]"], ["0.0.0.0"], ["0.0.0.0", "[::]"], ["[::]"], ["0.0.0.0", "[::]"], ["0.0.0.0"]:
                listen_on(*hosts)
                change()
                self.assertEqual((serves(socket.AF_INET, "127.0.0.1"), serves(socket.AF_INET6, "::1")),
                                 (True, "[::]" in hosts), (hosts, self.errors()))
        self.stop()

    def test_an_address_that_is_taken_changes_nothing(self):
        [url] = self.start(self.configure(routes=saying("old")))
        with socket.create_server(("127.0.0.1", 0)) as other:
            taken = f"127.0.0.1:{other.getsockname()[1]}"
            self.configure(listeners=[{"address": "unix:new.sock"}, {"address": taken}], routes=saying("new"),
                           limits={"max_body": 1})
            self.reload()
        self.await_error(f"not reloaded: listen on {taken}: Address already in use")
        self.assertEqual(fetch(url, body=b"12").body, b"old")
        self.assertFalse((self.site / "new.sock").exists())
        self.stop()

    def test_a_reload_during_the_start_is_not_taken_for_readiness(self):
        with socket.create_server(("127.0.0.1", 0)) as upstream, ThreadPoolExecutor(1) as pool:
            upstream.settimeout(PATIENCE)
            proxy = {"upstreams": [f"http://127.0.0.1:{upstream.getsockname()[1]}"],
                     "health": {"path": "/", "timeout": "1m"}}
            starting = pool.submit(self.start, self.configure(routes=[{"path": "/", "proxy": proxy}]))
            with upstream.accept()[0]:  # the start waits for this check
                self.until(lambda: hasattr(self, "main"))
                self.configure(routes=saying("new"))
                os.kill(self.main, signal.SIGHUP)
                self.await_error("reloaded")
            self.assertEqual(fetch(starting.result()[0]).body, b"new")
        self.stop()


if __name__ == "__main__":
    unittest.main()
