"""SIGUSR2 hands the listeners to a new process, and systemd hears of each step."""

import os
import signal
import socket
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from http_calls import connect, fetch
from programs import ANY_PORT, BIN, PATIENCE, free_port, is_listening
from supervised import SupervisedTest, saying

UNIX = {"address": "unix:http.sock"}


def ask(connection, target="/"):
    connection.request("GET", target)
    answer = connection.getresponse()
    return answer.status, answer.read(), answer.headers["Connection"]


class Upgrading(SupervisedTest):
    def by_unix_socket(self):
        with socket.socket(socket.AF_UNIX) as raw:
            raw.settimeout(PATIENCE)
            raw.connect(str(self.site / "http.sock"))
            raw.sendall(b"GET / HTTP/1.0\r\n\r\n")
            with raw.makefile("rb") as answer:
                return answer.read().split(b"\r\n\r\n")[1]

    def named(self):
        return int((self.site / "pid").read_text())

    def test_three_upgrades_under_load_lose_no_request(self):
        listeners = [ANY_PORT, {**ANY_PORT, "tls": self.make_certificate("own")}, UNIX]

        def write(version):
            return self.configure(threads=[1, 2, "auto", 1][version], listeners=listeners, routes=saying(version),
                                  pid_file="pid", middleware={"access_log": {"file": "log"}},
                                  timeouts={"shutdown_delay": "1h" if version < 3 else "0s"})

        plain, secure, _ = self.start(write(0), listeners=3)
        # These connect again after "Connection: close", and fail if a connection is closed without it.
        kept = [self.enterContext(closing(connect(url))) for url in (plain, secure)]
        clients = [lambda: self.assertEqual(ask(kept[0])[0], 200), lambda: self.assertEqual(ask(kept[1])[0], 200),
                   lambda: self.assertEqual(fetch(plain).status, 200),
                   lambda: self.assertEqual(fetch(secure).status, 200), lambda: int(self.by_unix_socket())]
        with self.under_load(*clients) as await_rounds:
            for version in 1, 2, 3:
                write(version)
                self.await_exit(self.upgrade())
                self.assertEqual((self.named(), int(self.by_unix_socket())), (self.main, version))
                await_rounds()
        self.assertEqual(self.urls(12), self.urls(3)[:3] * 4)
        self.stop()
        self.assertEqual((self.site / "log").read_text().count('" 200 '), self.rounds.total() + 3)
        self.assertFalse((self.site / "pid").exists() or (self.site / "http.sock").exists())
        self.assertRegex(self.errors(), r"\A(xfserve: upgraded: process \d+ serves now\n){3}\Z")

    def test_the_old_process_finishes_its_requests_and_stays_ready_for_idle_connections(self):
        def is_told_to_close():
            status, body, connection = ask(idle, "/ready")
            self.assertEqual((status, body), (200, b"ok\n"))
            return connection == "close"

        with socket.create_server(("127.0.0.1", 0)) as upstream:
            upstream.settimeout(PATIENCE)
            routes = [{"path": "/ready", "operations": "ready"},
                      {"path": "/", "proxy": {"upstreams": [f"http://127.0.0.1:{upstream.getsockname()[1]}"]}}]
            [url] = self.start(self.configure(routes=routes, timeouts={"shutdown": "1m"}))
            idle, busy = (self.enterContext(closing(connect(url))) for _ in range(2))
            self.assertEqual(ask(idle, "/ready")[::2], (200, None))
            busy.request("GET", "/slow")
            with upstream.accept()[0] as origin:
                origin.recv(4096)
                self.configure(routes=saying("new"))
                old = self.upgrade()
                self.until(is_told_to_close)
                self.assertEqual(fetch(url).body, b"new")
                origin.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nslow")
                answer = busy.getresponse()
                self.assertEqual((answer.read(), answer.headers["Connection"]), (b"slow", "close"))
        self.await_exit(old)
        self.stop()

    def test_the_old_process_goes_on_whenever_the_new_one_fails(self):
        def write(**more):
            return self.configure(**{"listeners": [ANY_PORT, UNIX], "routes": saying("old"), "pid_file": "pid", **more})

        def fails(reason):
            self.begin(signal.SIGUSR2)
            self.assertEqual(self.notice(), {"READY": "1"})
            self.await_error(f"not upgraded: {reason}")
            self.assertEqual((self.named(), self.by_unix_socket()), (self.first.pid, b"old"))
            (self.folder / "errors").write_text("")

        url = self.start(write(), listeners=2)[0]
        with self.under_load(lambda: self.assertEqual(fetch(url).body, b"old")):
            write(routes=7)
            fails("upgrade: the new process exited with 1 before it was ready")
            write(pid_file="missing/pid")  # by then it has taken the sockets
            fails("upgrade: the new process exited with 1 before it was ready")
            self.install_script("echo $$ > site/pid; kill -KILL $$")
            fails("upgrade: the new process was ended by signal 9 before it was ready")
            self.program.unlink()
            fails("start ./program: No such file or directory")

            self.install("xfserve")
            self.install_script("exec sleep 100")
            write(timeouts={"upgrade": "100ms"})
            self.reload()
            fails("upgrade: the new process was not ready in time")
            self.install("xfserve")
            write()
            self.reload()
            self.await_exit(self.upgrade())
        self.stop()

    def test_during_an_upgrade_a_reload_is_refused_and_a_shutdown_ends_both(self):
        self.start(self.configure(listeners=[UNIX], routes=saying("old")))
        self.install_script("exec sleep 100")
        self.begin(signal.SIGUSR2)
        os.kill(self.main, signal.SIGHUP)
        self.await_error("not reloaded: reconfigure: an upgrade is under way")
        os.kill(self.main, signal.SIGTERM)
        self.assertEqual([self.notice(), self.notice()], [{"READY": "1"}, {"STOPPING": "1"}])
        self.await_exit(self.main)
        self.assertRaises(ProcessLookupError, os.killpg, self.first.pid, 0)
        self.assertFalse((self.site / "http.sock").exists())

    def test_the_new_process_may_have_other_listeners(self):
        port = free_port(on_every_address=True)
        gone = self.start(self.configure(listeners=[ANY_PORT, UNIX, {"address": f"127.0.0.1:{port}"}]), listeners=3)[0]
        self.configure(listeners=[{"address": f"0.0.0.0:{port}"}], routes=saying("new"))
        self.await_exit(self.upgrade())
        self.assertEqual(fetch(f"http://127.0.0.2:{port}").body, b"new")
        self.assertFalse(is_listening(int(gone.rsplit(":", 1)[1])) or (self.site / "http.sock").exists())
        self.stop()

    def test_the_sockets_of_systemd_pass_from_process_to_process(self):
        self.install_script(f'ln -sf "{BIN}/xfserve" program\n'
                            'LISTEN_PID=$$ LISTEN_FDS=1 LISTEN_FDNAMES=web exec ./program "$@" 3<&0 </dev/null')
        with socket.create_server(("127.0.0.1", 0)) as held:
            [url] = self.start(self.configure(listeners=[{"address": "systemd:web"}]), stdin=held.fileno())
        for address in "systemd:web", "systemd:0":
            self.configure(listeners=[{"address": address}], routes=saying(address))
            self.await_exit(self.upgrade())
            self.assertEqual(fetch(url).body.decode(), address)
        self.stop()

    def test_an_http2_request_under_way_is_answered_by_the_old_process(self):
        with socket.create_server(("127.0.0.1", 0)) as upstream:
            upstream.settimeout(PATIENCE)
            proxy = {"upstreams": [f"http://127.0.0.1:{upstream.getsockname()[1]}"]}
            [url] = self.start(self.configure(routes=[{"path": "/", "proxy": proxy}], timeouts={"shutdown": "1m"}))
            with ThreadPoolExecutor(1) as pool:
                asked = pool.submit(self.curl, "--http2-prior-knowledge", url)
                with upstream.accept()[0] as origin:
                    origin.recv(4096)
                    old = self.upgrade()
                    origin.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nslow")
                    self.assertEqual(asked.result(), b"slow")
        self.await_exit(old)
        self.stop()

    def test_a_program_that_embeds_two_servers_hands_over_both(self):
        self.install("two_servers")
        urls = self.start(listeners=2)
        with self.under_load(*(lambda url=url: int(fetch(url).body) for url in urls)):
            successor = int(fetch(urls[1], "/upgrade").body)
            self.assertEqual([self.notice().get("MAINPID") for _ in range(2)], [None, str(successor)])
            self.await_exit(self.first.pid)
        self.assertEqual([int(fetch(url).body) for url in urls] + [self.named()], [successor] * 3)
        self.assertEqual((self.urls(4), self.errors()), (urls * 2, ""))


if __name__ == "__main__":
    unittest.main()
