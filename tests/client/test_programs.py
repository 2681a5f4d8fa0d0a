"""xfetch where it is not compared with curl, and the crawler."""

from __future__ import annotations

import fcntl
import os
import pty
import select
import socket
import struct
import subprocess
import termios
import unittest
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress

from programs import ANY_PORT, BIN, PATIENCE, ProgramTest, Server, free_port

os.environ["no_proxy"] = "*"


class Xfetch(ProgramTest):
    def served(self, *flags: str) -> AbstractContextManager[Server]:
        return self.serving("testbed", "--listen", "127.0.0.1:0", *flags)

    def failure_of(self, *arguments: str) -> tuple[int, str]:
        outcome = self.run_program("xfetch", *arguments)
        self.assertEqual(outcome.stderr.count("\n"), 1, outcome.stderr)
        return outcome.returncode, outcome.stderr

    @contextmanager
    def terminal(self, columns: int, *arguments: str) -> Iterator[Iterator[bytes]]:
        """Runs xfetch on a terminal, and yields what it shows, a piece at a time."""
        screen, device = pty.openpty()
        self.addCleanup(os.close, screen)
        fcntl.ioctl(device, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))

        def pieces() -> Iterator[bytes]:
            with suppress(OSError):  # which is how a terminal ends
                while select.select([screen], [], [], PATIENCE)[0] and (piece := os.read(screen, 4096)):
                    yield piece

        with subprocess.Popen([str(BIN / "xfetch"), *arguments], cwd=self.folder, stdout=device, stderr=device) as run:
            os.close(device)
            try:
                yield pieces()
                self.assertEqual(run.wait(PATIENCE), 0)
            finally:
                run.kill()

    def on_terminal(self, columns: int, *arguments: str) -> list[str]:
        """The frames that it draws."""
        with self.terminal(columns, *arguments) as shown:
            return [frame for frame in b"".join(shown).decode().splitlines() if frame]

    def test_help_names_every_flag(self) -> None:
        shown = self.output_of("xfetch", "--help")
        for flag in ("-X -H -d --data-binary -F -u -b -o -i -I -L -f -s -k -x --cacert --cert --key --pass "
                     "--max-time --resolve --compressed --http1.1 --http2 --data-raw --data-urlencode --json -G -T -O "
                     "-C -c -D -w -v -N -A -e -r --url --retry --connect-timeout --proto --tlsv1.2 --tlsv1.3 "
                     "--unix-socket --fail-with-body").split():
            self.assertIn(flag, shown)

    def test_a_bad_argument_gets_one_line_that_names_it(self) -> None:
        nobody = self.refusing_address()
        url = f"http://{nobody}/"
        examples: list[tuple[list[str], int, str]] = [
            ([], 2, "name a URL"),
            (["--nonsense", url], 2, "--nonsense"),
            ([url, "-H"], 2, "--header"),
            (["-H", "Bare words", url], 2, "Bare...: it has no colon"),
            (["-H", "A: b\r\nC: d", url], 2, "carriage return"),
            (["--max-time", "soon", url], 2, "--max-time"),
            (["--max-time", "-1", url], 2, "--max-time"),
            (["--resolve", "a.test", url], 2, "HOST:PORT:ADDRESS"),
            (["--cacert", "missing.pem", url], 2, "missing.pem"),
            (["-x", f"ftp://{nobody}", url], 2, '"ftp" is none of'),
            (["-d", "a", "-F", "b=1", url], 2, "only one"),
            (["-T", "a", "-d", "b", url], 2, "only one"),
            (["-T", "a", "-T", "b", url], 2, "each -T needs a URL"),
            (["-f", "--fail-with-body", url], 2, "only one"),
            (["-OJ", "-C", "-", url], 2, "only one of -J and -C"),
            (["-C", "half", url], 2, "--continue-at"),
            (["-r", "start-end", url], 2, "FIRST-LAST"),
            (["--retry", "-1", url], 2, "--retry"),
            (["--connect-timeout", "nan", url], 2, "--connect-timeout"),
            (["-L", "-e", ";auto", url], 2, ";auto"),
            (["--unix-socket", "missing.sock", url], 7, "missing.sock"),
            (["--proto", "=https", url], 1, "--proto forbids http"),
            (["-O", url], 23, "no file name"),
            (["-D", "missing/heads", url], 23, "missing/heads: No such file"),
            (["-T", "missing.bin", url], 26, "missing.bin: No such file"),
            (["-w", "@missing.txt", url], 26, "missing.txt: No such file"),
            (["-F", "a", url], 2, "NAME=CONTENT"),
            (["-H", "@missing.txt", url], 26, "missing.txt: No such file"),
            (["-d", "@missing.txt", url], 26, "missing.txt: No such file"),
            (["-F", "a=@missing.bin", url], 26, "missing.bin: No such file"),
            ([f"ftp://{nobody}/"], 3, '"ftp" is neither'),
            ([url + "a\nb"], 3, "control character"),
        ]
        for arguments, code, words in examples:
            with self.subTest(arguments):
                got, line = self.failure_of(*arguments)
                self.assertEqual(got, code)
                self.assertIn(words, line)

    def test_no_error_shows_a_password(self) -> None:
        nobody = self.refusing_address()
        url = f"http://ann:s3cret@{nobody}/"
        for arguments in (
                [url], [url + "\1"], [f"ann:s3cret@{nobody}"], [f"ftp://ann:s3cret@{nobody}"], ["http://ann:s3cret@"],
                ["--noproxy", "", "-x", url, url], ["-x", f"ftp://ann:s3cret@{nobody}", url],
                ["--proxy-user=ann:s3cret", url], ["-Uann:s3cret", url], ["-sUann:s3cret", url], [f"--url={url}"],
                ["--max-time", url], ["--max-redirs", url], ["--resolve", url, url], ["--cacert", url, url],
                ["-F", url, url], ["-H", "Proxy-Authorization Basic s3cret", url]):
            with self.subTest(arguments):
                self.assertNotIn("s3cret", self.failure_of(*arguments)[1])

    def test_a_flag_that_looks_like_a_number_is_no_url(self) -> None:
        self.assertIn("there is no flag -0", self.failure_of("-0")[1])

    def test_a_text_file_reads_the_same_however_it_was_saved(self) -> None:
        samples = [("-H", "@saved", "X-A: é\nX-B: 2\n", '"x-a":["é"],"x-b":["2"]'),
                   ("-b", "saved", "127.0.0.1\tFALSE\t/\tFALSE\t0\ta\t1\n# a comment\n", '"cookies":{"a":"1"}'),
                   ("-b", "saved", "127.0.0.1\tfalse\t/\tFALSE\t\ta\t1\n127.0.0.1\tFALSE\t/\tFALSE\t0\t\tno name\n"
                    "127.0.0.1\tFALSE\t/\tFALSE\t4102444800.5\tb\t\n", '"cookies":{"a":"1","b":""}'),
                   ("-d", "@saved", "a=1\n&b=2\n", '"body_size":7')]
        with self.served() as server:
            for flag, argument, text, seen in samples:
                command = (flag, argument, f"{server.urls[0]}/inspect/")
                forms = ["\ufeff" + text, text.replace("\n", "\r\n"), text.replace("\n", "\r"), text.strip()]
                if flag != "-d":
                    forms += [" \t\n" + text.replace("\n", "  \n\n  ")]
                for form in forms:
                    (self.folder / "saved").write_bytes(form.encode())
                    self.assertIn(seen, self.output_of("xfetch", *command), form)
                (self.folder / "saved").write_bytes(text.encode("utf-16"))
                self.assertRegex(self.failure_of(*command)[1], "read saved: .*UTF-16")

    def test_a_bad_line_in_a_file_is_named(self) -> None:
        for flag, argument, line, words in [
            ("-H", "@saved", "Title", "NAME: VALUE"),
            ("-H", "@saved", "A b: c", "space"),
            ("-b", "saved", "a.test FALSE / FALSE 0 a 1", "tabs"),
            ("-b", "saved", "a.test\tyes\t/\tFALSE\t0\ta\t1", '"yes" is neither TRUE nor FALSE'),
            ("-b", "saved", "a.test\tTRUE\t/\tFALSE\t2,1E+09\ta\t1", '"2,1E+09" is not a time'),
            ("-b", "saved", "a b\tTRUE\t/\tFALSE\t0\ta\t1", "host is malformed"),
            ("-b", "saved", "a.test\tTRUE\t/\tFALSE\t0\ta\t1; Path=/b", "semicolon"),
            ("-b", "saved", "a.test\tTRUE\t/\tFALSE\t0\ta\t\x1b[0m", "control character"),
        ]:
            (self.folder / "saved").write_bytes(f"\r\n{line}\r\n".encode())
            code, complaint = self.failure_of(flag, argument, self.refusing_address())
            self.assertEqual(code, 2)
            self.assertIn("saved, line 2: ", complaint)
            self.assertIn(words, complaint)

    def test_files_take_the_urls_in_order_and_a_failure_spares_an_old_one(self) -> None:
        (self.folder / "old").write_text("kept")
        with self.served() as server:
            url = server.urls[0]
            outcome = self.run_program("xfetch", "-sSf", "-o", "old", f"{url}/missing", f"{url}/bytes/3", "-o", "new",
                                       "-o", "empty", f"{url}/bytes/0", f"{url}/plaintext")
        self.assertEqual((outcome.returncode, outcome.stdout), (22, "Hello, World!"))
        self.assertEqual(outcome.stderr, f"xfetch: {url}/missing: the server answered 404\n")
        self.assertEqual([(self.folder / name).read_text() for name in ("old", "new", "empty")], ["kept", "xxx", ""])

    def test_an_endless_body_meets_its_limits(self) -> None:
        with self.served() as server:
            endless = f"{server.urls[0]}/bytes/999999999999999"
            self.assertEqual(self.failure_of("-o", os.devnull, "--max-time", "0.2", endless)[0], 28)
            self.assertEqual(self.failure_of("-o", os.devnull, "--max-filesize", "100000", endless)[0], 63)
            self.assertEqual(self.failure_of("-o", "/dev/full", endless),
                             (23, "xfetch: write to /dev/full: No space left on device\n"))

    def test_an_expired_certificate_is_named(self) -> None:
        files = self.make_certificate("old")
        subprocess.run(["openssl", "x509", "-in", files["cert"], "-key", files["key"], "-days", "-1", "-out",
                        "expired.pem"], cwd=self.site, check=True, capture_output=True)
        with self.served("--cert", "site/expired.pem", "--key", f"site/{files['key']}") as server:
            assert server.process.stderr is not None
            self.assertIn("site/expired.pem: the certificate CN=localhost expired on", server.process.stderr.readline())
            code, line = self.failure_of("--cacert", "site/expired.pem", server.urls[0])
        self.assertEqual(code, 60)
        self.assertRegex(line, r"^xfetch: GET https://127.0.0.1:\d+/: during the TLS handshake .*certificate expired")

    def test_an_encrypted_key_works_with_its_password_on_both_sides(self) -> None:
        files = self.make_certificate("own")
        subprocess.run(["openssl", "pkey", "-in", files["key"], "-aes128", "-passout", "pass:s3cret", "-out",
                        "locked.key"], cwd=self.site, check=True, capture_output=True)
        (self.site / "password").write_text("s3cret\n")
        tls = {"cert": files["cert"], "key": "locked.key", "key_password_file": "password", "client_ca": files["cert"]}
        file = self.configure(listeners=[{**ANY_PORT, "tls": tls}], routes=[{"path": "/", "respond": {"body": "in"}}])
        with self.serving("xfserve", file) as server:
            flags = ["--cacert", "site/own.pem", "--cert", "site/own.pem", "--key", "site/locked.key", server.urls[0]]
            self.assertEqual(self.output_of("xfetch", "--pass", "s3cret", *flags), "in")
            self.assertIn("the password is wrong", self.failure_of("--pass", "other", *flags)[1])
            self.assertIn("no password was given", self.failure_of(*flags)[1])

    def test_the_bar_fits_its_terminal_and_shows_only_for_a_file(self) -> None:
        (self.folder / "sent").write_bytes(b"x" * 2048)
        with self.served() as server:
            known = ["-o", "file", "--data-binary", "@sent", f"{server.urls[0]}/echo"]
            frames = self.on_terminal(80, *known)
            self.assertRegex(frames[0], r"^\[ +\]   0% +0 B .* --:-- left$")
            self.assertRegex(frames[-1], r"^\[#+\] 100% +2\.0 KiB .*/s +\d+:\d\d +$")
            self.assertEqual({len(frame) for frame in frames}, {79})
            self.assertRegex(self.on_terminal(20, *known)[-1], r"^100% +2\.0 KiB.{4}$")
            unknown = ("-o", "file", f"{server.urls[0]}/bytes/5242880")
            self.assertRegex(self.on_terminal(80, *unknown)[-1], r"^ +5.0 MiB .*/s")
            self.assertEqual(self.on_terminal(80, "-s", *known), [])
            self.assertEqual(self.on_terminal(80, f"{server.urls[0]}/plaintext"), ["Hello, World!"])
            self.assertEqual(self.output_of("xfetch", *known), "")

    def test_the_bar_goes_on_while_the_server_is_silent(self) -> None:
        with socket.create_server(("127.0.0.1", 0)) as listener:
            listener.settimeout(PATIENCE)
            url = f"127.0.0.1:{listener.getsockname()[1]}"
            with self.terminal(80, "-o", "file", url) as shown, listener.accept()[0] as peer:
                peer.recv(4096)
                peer.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\na")
                frames = b""
                while frames.count(b" 50% ") < 2:
                    frames += next(shown)
                peer.sendall(b"b")
                self.assertIn(b"100% ", b"".join(shown))


class Crawler(ProgramTest):
    def test_it_visits_each_page_of_the_site_once(self) -> None:
        port = free_port()
        url = f"http://127.0.0.1:{port}"
        (self.site / "part").mkdir()
        links = ["a.html", "/a.html#top", "part", "mailto:me", f"http://{self.refusing_address()}/"]
        (self.site / "index.html").write_text("".join(f'<a href="{link}">' for link in links))
        (self.site / "a.html").write_text('<a href="/">')
        (self.site / "part/index.html").write_text('<a href="../gone.html">')
        with self.nginx(f"server {{ listen 127.0.0.1:{port}; root {self.site}; log_not_found off; }}"):
            outcome = self.run_program("crawler", url, "2")
            self.assertEqual(self.output_of("crawler", url, "2", "1"), f"200 {url}/\n")
        self.assertEqual(outcome.returncode, 1)
        self.assertEqual(sorted(outcome.stdout.replace(url, "").splitlines()),
                         ["200 /", "200 /a.html", "200 /part/", "301 /part", "404 /gone.html"])

    def test_a_bad_argument_is_named(self) -> None:
        self.assertIn("usage", self.output_of("crawler", "--help"))
        self.assertIn("bad URL", self.complaint_of("crawler", "nonsense"))
        self.assertIn("many", self.complaint_of("crawler", f"http://{self.refusing_address()}/", "many"))


if __name__ == "__main__":
    unittest.main()
