"""xfserve gets, stores and renews its certificates, from Pebble on loopback."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
import unittest
from contextlib import closing, contextmanager, suppress
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from http_calls import fetch
from pebble import Pebble
from programs import BIN, PATIENCE, ProgramTest, free_port, is_listening

GOT = "got a certificate"
FAILED = "could not get a certificate"


def page(*hosts, **more):
    return {"hosts": list(hosts), "path": "/", "respond": {"body": "hello"}, **more}


class Quiet(BaseHTTPRequestHandler):
    def answer(self, status, body=b"", **fields):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **fields}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class WithPebble(ProgramTest):
    def setUp(self):
        super().setUp()
        self.pebble = Pebble(self)
        self.private_port = free_port()
        self.storage = self.site / "certificates"

    def describe(self, routes=(page("a.test"),), tls=None, more=(), plain=True, middleware=None, **acme):
        listeners = [{"address": f"127.0.0.1:{self.pebble.tls_port}", "name": "public",
                      "tls": {"acme": self.pebble.settings(**acme), **(tls or {})}},
                     {"address": f"127.0.0.1:{self.private_port}", "name": "private"}, *more]
        if plain:
            listeners.append({"address": f"127.0.0.1:{self.pebble.http_port}", "redirect_to_https": True})
        return self.configure(threads=2, listeners=listeners, log={"level": "debug"}, middleware=middleware or {},
                              routes=[*routes, {"listeners": ["private"], "path": "/m", "operations": "metrics"}])

    @contextmanager
    def running(self, *arguments):
        with (self.folder / "log").open("w") as log, subprocess.Popen(
                [BIN / "xfserve", *arguments], cwd=self.folder, stdout=subprocess.PIPE, stderr=log) as self.process:
            try:
                self.assertIn(b"listening on", self.process.stdout.readline(), self.log())
                yield
                self.process.terminate()
                self.assertEqual(self.process.wait(PATIENCE), 0, self.log())
            finally:
                self.process.kill()

    @contextmanager
    def mock(self, handler, secure=False):
        with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
            if secure:
                context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                context.load_cert_chain(self.pebble.identity["cert"], self.pebble.identity["key"])
                server.socket = context.wrap_socket(server.socket, server_side=True)
            threading.Thread(target=server.serve_forever, args=[0.02]).start()
            try:
                yield f"{'https' if secure else 'http'}://127.0.0.1:{server.server_port}"
            finally:
                server.shutdown()

    def log(self):
        return (self.folder / "log").read_text()

    def await_log(self, text, count=1):
        deadline = time.monotonic() + PATIENCE
        while self.log().count(text) < count:
            self.assertTrue(self.process.poll() is None and time.monotonic() < deadline, self.log())
            time.sleep(0.01)

    def await_free_ports(self):
        """The kernel takes down an io_uring, and the sockets that it polls, some time after a process is killed."""
        deadline = time.monotonic() + PATIENCE
        while any(map(is_listening, (self.pebble.tls_port, self.pebble.http_port, self.private_port))):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)

    def reload(self):
        count = self.log().count("reloaded site")
        self.process.send_signal(signal.SIGHUP)
        self.await_log("reloaded site", count + 1)

    def pauses(self):
        return [float(each) for each in re.findall(r"retry_in=([\d.]+)", self.log())]

    def connect(self, name, context=None, port=None):
        connection = HTTPConnection(name, timeout=PATIENCE)
        plain = socket.create_connection(("127.0.0.1", port or self.pebble.tls_port), PATIENCE)
        connection.sock = (context or self.pebble.trusting(check_dates=False)).wrap_socket(plain, server_hostname=name)
        return closing(connection)

    def served(self, name="a.test", status=200, **how):
        """The verified certificate with which a request is answered."""
        with self.connect(name, **how) as connection:
            certificate = connection.sock.getpeercert()
            connection.request("GET", "/")
            self.assertEqual(connection.getresponse().status, status)
            return certificate

    def metric(self, series):
        text = fetch(f"http://127.0.0.1:{self.private_port}", "/m").body.decode()
        return float(re.search(f"^{re.escape(series)} (.*)$", text, re.MULTILINE)[1])

    def expiry(self, name="a.test", source="acme"):
        return self.metric(f'tls_certificate_expiry_timestamp_seconds{{name="{name}",source="{source}"}}')

    def stored(self, pattern):
        [path] = self.storage.glob("v1/*/" + pattern)
        return path


class Ordering(WithPebble):
    def test_http_challenges_pass_the_redirect_and_the_guards_and_rejected_nonces_are_replaced(self):
        self.pebble.start(rejected_nonces=50)
        routes = [page("a.test", "B.test.", "127.0.0.1", "*.c.test", "localhost"), page("bücher.test"),
                  page("hidden.test", listeners=["private"])]
        guards = {"allow": {"from": ["10.0.0.0/8"]}, "basic_auth": {"users": {"a": "b"}}}
        with self.running(self.describe(routes, middleware=guards, challenges=["http-01"], email="ops@a.test",
                                        failure_pause="100ms")):
            self.await_log(GOT, 3)
            for name in ("a.test", "b.test", "xn--bcher-kva.test"):
                certificate = self.served(name, 403, context=self.pebble.trusting())
                self.assertEqual(certificate["subjectAltName"], (("DNS", name),))
            with self.assertRaisesRegex(ssl.SSLError, "UNRECOGNIZED_NAME"):
                self.served("hidden.test")
            # Once it is met, a challenge is a request like any other.
            token = re.search(r"/\.well-known/acme-challenge/[\w-]+", self.pebble.log())[0]
            self.assertEqual(fetch(f"http://127.0.0.1:{self.pebble.http_port}", token).status, 403)
        self.assertIn("the authority rejected a nonce", self.log())
        self.assertNotIn("badNonce", self.log())
        self.assertEqual(self.pebble.issued(), 3)

    def test_a_tls_challenge_needs_no_client_certificate_and_is_answered_by_every_listener_of_the_storage(self):
        self.pebble.start()
        client = self.make_certificate("client")
        other = {"address": f"127.0.0.1:{free_port()}", "tls": {"acme": self.pebble.settings(names=["b.test"])}}
        with self.running(self.describe([page("a.test", "b.test")], {"client_ca": client["cert"]}, [other], plain=False,
                                        names=["a.test"])):
            self.await_log(GOT, 2)
            with self.assertRaises((ssl.SSLError, ConnectionError)):
                self.served()
            known = self.pebble.trusting()
            known.load_cert_chain(self.site / client["cert"], self.site / client["key"])
            self.served(context=known)
            self.served("b.test", port=int(other["address"].split(":")[1]))
        self.assertNotIn("failed", self.log())

    def test_a_failed_challenge_is_followed_by_the_next_and_a_failed_name_holds_up_no_other(self):
        self.pebble.start()
        self.pebble.misdirect("lost.test")
        with self.running(self.describe([page("lost.test", "a.test")], plain=False,
                                        challenges=["http-01", "tls-alpn-01"])):
            self.await_log(GOT)
            self.await_log(FAILED)
            self.served()
            self.assertRegex(self.log(), "a challenge failed name=a.test.*http-01.*connection refused")
            self.assertRegex(self.log(),
                             FAILED + " name=lost.test.*http-01: connection: .*; tls-alpn-01: .*Failed to connect")

    def test_a_restart_and_a_reload_keep_what_was_got_and_files_serve_their_own_names(self):
        self.pebble.start()
        files = self.make_certificate("own", "DNS:*.files.test")
        with self.running(self.describe([page("a.test", "www.files.test")], files)):
            self.await_log(GOT)
            first = self.served()
            own = self.served("www.files.test", context=ssl.create_default_context(cafile=self.site / files["cert"]))
            self.assertEqual(self.expiry(), ssl.cert_time_to_seconds(first["notAfter"]))
            self.assertEqual(self.expiry("*.files.test", "static"), ssl.cert_time_to_seconds(own["notAfter"]))

            self.describe([page("a.test", "b.test")])
            self.reload()
            self.await_log(GOT, 2)
            self.assertEqual(self.served(), first)
            self.assertEqual(str(self.expiry("*.files.test", "static")), "nan")

            removed = self.served("b.test")
            self.stored("certificates/b.test.pem").unlink()
            self.reload()
            self.await_log(GOT, 3)
            self.assertNotEqual(self.served("b.test"), removed)

        modes = {path.name: path.stat().st_mode & 0o777 for path in [self.storage, *self.storage.rglob("*")]}
        self.assertEqual(modes, {"certificates": 0o700, "v1": 0o700, self.stored("lock").parent.name: 0o700,
                                 **dict.fromkeys(["lock", "account.pem", "a.test.pem", "b.test.pem"], 0o600)})
        self.stored("certificates/b.test.pem").write_text("damaged")
        with self.running(self.describe([page("a.test", "b.test")], email="new@a.test")):
            self.assertEqual(self.served(), first)
            self.await_log(GOT)
            self.served("b.test")
        self.assertRegex(self.log(), "a stored certificate cannot be used.*b.test.pem")
        self.assertEqual((self.pebble.issued(), self.pebble.log().count("accounts in memory")), (4, 1))

    def test_one_line_serves_an_upstream_with_a_certificate(self):
        class Upstream(Quiet):
            def do_GET(self):
                self.answer(200, self.headers["X-Forwarded-Proto"].encode())

        self.pebble.start()
        plain = f"127.0.0.1:{self.pebble.http_port}"
        os.environ["XDG_STATE_HOME"] = str(self.folder / "state")
        os.environ.pop("STATE_DIRECTORY", None)
        with self.mock(Upstream) as upstream:
            with self.serving("xfserve", "--proxy", upstream, "--listen", "127.0.0.1:0") as server:
                self.assertEqual(fetch(server.urls[0]).body, b"http")
            with self.running("--proxy", upstream, "--host", "a.test", "--host", "b.test", "--agree-to-terms",
                              "--listen", f"127.0.0.1:{self.pebble.tls_port}", "--listen-http", plain,
                              "--acme-directory", self.pebble.directory, "--acme-ca", self.pebble.identity["cert"]):
                self.await_log(GOT, 2)
                with self.connect("b.test") as connection:
                    connection.request("GET", "/")
                    self.assertEqual(connection.getresponse().read(), b"https")
                moved = fetch("http://" + plain, "/x?y", headers={"Host": "a.test"})
                self.assertEqual(moved.headers["Location"], f"https://a.test:{self.pebble.tls_port}/x?y")
        self.assertEqual(len(list(self.folder.glob("state/xfserve/certificates/v1/*/certificates/*.pem"))), 2)


class Setbacks(WithPebble):
    def test_it_backs_off_while_the_authority_is_down_and_serves_the_old_certificate_until_it_has_renewed(self):
        with self.running(self.describe(failure_pause="50ms")):
            self.await_log(FAILED, 3)
            for count, pause in enumerate(self.pauses()[:3]):
                self.assertTrue(0.0375 * 2**count <= pause <= 0.05 * 2**count, self.log())
            self.assertIn("Connection refused", self.log())
            self.assertEqual(self.expiry(), 0)

            self.pebble.start(life=6)
            self.await_log(GOT)
            self.pebble.stop()
            failures, successes = self.log().count(FAILED), self.log().count(GOT)
            first = self.served()
            with self.connect("a.test") as earlier:
                self.await_log(FAILED, failures + 1)
                start, end = (ssl.cert_time_to_seconds(first[key]) for key in ("notBefore", "notAfter"))
                self.assertGreaterEqual(time.time(), end - (end - start) / 3)
                self.assertEqual(self.served(), first)

                self.pebble.start()
                self.await_log(GOT, successes + 1)
                self.assertEqual(self.expiry(), ssl.cert_time_to_seconds(self.served()["notAfter"]))
                self.assertGreater(self.expiry(), end)
                earlier.request("GET", "/")
                self.assertEqual(earlier.getresponse().read(), b"hello")
            self.assertEqual(self.metric('acme_attempts_total{outcome="ok"}'), successes + 1)
            self.assertEqual(self.metric('acme_attempts_total{outcome="failed"}'), self.log().count(FAILED))

    def test_an_authority_that_asks_for_a_pause_gets_it_even_after_a_reload(self):
        asked = []

        class Busy(Quiet):
            def do_GET(self):
                asked.append(self.path)
                self.answer(429, b'{"type": "urn:ietf:params:acme:error:rateLimited", "detail": "a\\nb"}',
                            Retry_After=self.date_time_string(time.time() + 7200) if len(asked) > 1 else 3600)

        with self.mock(Busy, secure=True) as url, self.running(self.describe(directory=url, failure_pause="1ms")):
            self.await_log(FAILED)
            self.describe([page("a.test", "b.test")], directory=url, failure_pause="1ms")
            self.reload()
            self.await_log(FAILED, 2)
        self.assertEqual(re.findall(FAILED + r" name=(\S+) retry_in", self.log()), ["a.test", "b.test"])
        self.assertEqual((len(asked), self.pauses()[0]), (2, 3600))
        self.assertAlmostEqual(self.pauses()[1], 7200, delta=PATIENCE)
        self.assertIn("answered 429: rateLimited: a\\", self.log())

    def test_a_kill_at_any_step_of_storing_leaves_the_earlier_file_whole(self):
        self.pebble.start(life=5)
        file = self.describe(failure_pause="50ms")
        with self.running(file):
            self.await_log(GOT)
        path = self.stored("certificates/a.test.pem")
        before = path.read_bytes()
        for calls in ("fsync", "linkat", "?rename,?renameat,renameat2"):
            issued = self.pebble.issued()
            with subprocess.Popen(["strace", "-f", "-o", os.devnull, "-e", "trace=" + calls,
                                   "-e", f"inject={calls}:error=EIO:signal=KILL", BIN / "xfserve", file],
                                  cwd=self.folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                                  start_new_session=True) as traced:
                try:
                    self.assertEqual(traced.wait(PATIENCE), -signal.SIGKILL)
                finally:
                    with suppress(ProcessLookupError):
                        os.killpg(traced.pid, signal.SIGKILL)
            self.await_free_ports()
            self.assertGreater(self.pebble.issued(), issued)
            self.assertEqual(path.read_bytes(), before)
            self.assertEqual({each.stat().st_mode & 0o777 for each in path.parent.iterdir()}, {0o600})
        with self.running(file):
            self.served()
            self.await_log(GOT)
        self.assertNotEqual(path.read_bytes(), before)
        self.assertEqual(list(path.parent.iterdir()), [path])

    def test_it_waits_for_the_lock_and_then_takes_what_its_holder_has_stored(self):
        self.pebble.start()
        with self.running(self.describe()):
            self.await_log(GOT)
            first = self.served()
        path = self.stored("certificates/a.test.pem")
        aside = path.rename(self.folder / "aside")
        with self.stored("lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            with self.running(self.describe()):  # and a shutdown does not wait for it
                self.await_log("waiting for another process")
            with self.running(self.describe()):
                self.await_log("waiting for another process")
                aside.rename(path)
                fcntl.flock(lock, fcntl.LOCK_UN)
                self.await_start("the certificate", self.process, lambda: self.expiry() != 0)
                self.assertEqual(self.served(), first)
        self.assertEqual(self.pebble.issued(), 1)

    def test_a_certificate_that_cannot_be_stored_is_served_and_is_stored_later_without_another_order(self):
        self.pebble.start()
        with self.running(self.describe()):
            self.await_log(GOT)
        path = self.stored("certificates/a.test.pem")
        path.unlink()
        path.mkdir()
        with self.running(self.describe(failure_pause="20ms")):
            self.await_log("is served, but could not be stored", 2)
            self.served()
            shutil.rmtree(path)
            self.await_log(GOT)
        self.assertEqual((path.is_file(), self.pebble.issued()), (True, 2))


class Checking(WithPebble):
    def refusal(self, *arguments, **members):
        return self.complaint_of("xfserve", "--check", self.describe(*arguments, **members))

    def test_a_check_contacts_nobody_and_creates_nothing(self):
        with socket.create_server(("127.0.0.1", self.pebble.port)) as authority:
            self.output_of("xfserve", "--check", self.describe())
            self.output_of("xfserve", "--check", "--proxy", "http://127.0.0.1:1", "--host", "a.test",
                           "--agree-to-terms", "--storage", str(self.storage),
                           "--acme-directory", self.pebble.directory)
            authority.setblocking(False)
            self.assertRaises(BlockingIOError, authority.accept)
        self.assertFalse(self.storage.exists())

    def test_a_bad_setting_is_named(self):
        for members, reason in [
                ({"agree_to_terms": False}, "acme.agree_to_terms: an authority gives"),
                ({"names": ["a.test", "*.a.test"]}, "acme.names[1]: a wildcard"),
                ({"names": ["127.0.0.1"]}, "it is an address"), ({"names": ["[::1]"]}, "it is an address"),
                ({"names": ["../a"]}, "it is not a host's name"), ({"names": ["a_b.test"]}, "only letters"),
                ({"names": []}, "at least one"), ({"challenges": []}, "at least one"),
                ({"challenges": ["dns-01"]}, "acme.challenges[0]: expected"),
                ({"routes": [page("*.a.test")]}, "no route of this listener has a host"),
                ({"directory": "http://127.0.0.1:1/"}, "not an HTTPS URL"), ({"email": "ops"}, "one plain address"),
                ({"ca": "absent"}, "absent: No such file"), ({"storage": "pebble.pem/x"}, "Not a directory"),
                ({"tls": {"cert": "pebble.pem"}}, "key"),
                ({"routes": [{"hosts": ["a.test"], "path": "/", "files": {"root": "."}}]},
                 "acme.storage: it lies in routes[0].files.root"),
                ({"more": [{"address": "127.0.0.1:0", "tls": {"acme": self.pebble.settings(email="a@a.test")}}]},
                 "needs the same email")]:
            with self.subTest(reason):
                self.assertIn(reason, self.refusal(**members))

    def test_a_relay_cannot_answer_challenges(self):
        relay = {"address": "127.0.0.1:0", "upstreams": [self.refusing_address()],
                 "tls": {"acme": self.pebble.settings(names=["a.test"])}}
        self.assertIn("tcp[0].tls.acme: only an HTTP listener",
                      self.complaint_of("xfserve", "--check", self.configure(tcp=[relay])))

    def test_a_bad_flag_is_named(self):
        proxy = ["--check", "--proxy", "http://127.0.0.1:1"]
        local = ["--acme-directory", self.pebble.directory, "--storage", "kept"]
        for flags, reason in [([*proxy, "--host", "a.test", *local], "add --agree-to-terms"),
                              ([*proxy, "--host", "localhost", "--agree-to-terms", *local], "reach localhost"),
                              ([*proxy, "--email", "a@a.test"], "--email requires --host"),
                              ([*proxy, "site"], "excludes"), (["--check", "--host", "a.test"], "requires --proxy"),
                              (["--check", "--proxy", "ftp://a"], "ftp://a")]:
            with self.subTest(reason):
                self.assertIn(reason, self.complaint_of("xfserve", *flags))


if __name__ == "__main__":
    unittest.main()
