"""xfetch and curl get the same arguments, and must print the same bytes and end with the same code."""

from __future__ import annotations

import os
import random
import re
import shlex
import subprocess
import unittest
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest, free_port

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
ENVIRONMENT["LC_ALL"] = "C.UTF-8"  # in which curl reads a name outside ASCII

# The exit code, and the arguments. Every host that is not an address is given to --resolve or to the proxy.
NODE_CASES = """
0 {plain}/a/../b/./c?q=1&r=%20#fragment
0 127.0.0.1:{plain_port}
0 {plain}/count {plain}/count {plain}/count
0 -i {plain}/status/204 {plain}/status/304 {plain}/status/404
0 -I {plain}/status/200
0 -i {plain}/chunks
0 -i {plain}/raw/close
22 -f {plain}/status/500
0 -X PURGE -H 'X-A: 1' -H 'x-a:2' -H 'X-Empty;' -H 'Accept:' -H 'User-Agent: mine' -H 'Host: front.test' {plain}
0 -d a=1 --data-binary @lines.txt -d @lines.txt -d 'b=[2 3]' {plain}
0 -d '' {plain}
0 -d @- {plain}
0 -X PUT -H 'Content-Type: application/json' --data-binary '{{"a": [1, 2]}}' {plain}
0 -H 'Transfer-Encoding: chunked' -H 'Content-Type:' -d abc {plain}
0 --data-binary @large.bin {plain}
0 -F a=1 -F 'b="x;y";type=text/x' -F f=@lines.txt -F 'g=<lines.txt' -F 'h=@lines.txt;filename=é".bin;type=a/b' {plain}
0 -F f=@large.bin {plain}
0 -H 'Content-Type: multipart/form-data' -F a=b {plain}
0 -H 'Content-Type: multipart/form-data; charset=utf-8' -F a=b {plain}
0 http://a%3Ab:50%@127.0.0.1:{plain_port}
0 --resolve xn--bcher-kva.test:{plain_port}:127.0.0.1 http://Bücher.test:{plain_port}/
0 -L {plain}/redirect/302/c?to=../../x%257Ey%3Fsig=a%252fb%2541 {plain}/redirect/302/c?to=../../50%25-off%7C
0 -b missing.txt --resolve localhost:{plain_port}:127.0.0.1 localhost:{plain_port}/secret localhost:{plain_port}
0 -u 'me:p:w' {plain}
0 http://a%40b:c@127.0.0.1:{plain_port}
0 -b 'a=1; b=2' {plain}
0 -b jar.txt {plain}/in/side {plain}/out
0 -b missing.txt -L {plain}/redirect/302?to=/ {plain}
0 {plain}/redirect/302?to=/
0 -i -L {plain}/redirect/301?to=../../x
0 -L -d a=1 {plain}/redirect/302?to=/ {plain}/redirect/303?to=/ {plain}/redirect/307?to=/
0 -L -F f=@lines.txt {plain}/redirect/308?to=/
0 -L -u me:pw -H 'Cookie: a=1' --resolve b.test:{plain_port}:127.0.0.1 {plain}/redirect/302?to=//b.test:{plain_port}/
47 -L {plain}/redirect/302
0 --compressed {plain}/packed/gzip {plain}/packed/deflate
0 {plain}/packed/gzip
18 {plain}/raw/short
18 {plain}/raw/unfinished
52 {plain}/raw/nothing
28 --max-time 0.2 {plain}/hang
7 {nobody}
3 http://127.0.0.1:99999
0 --http1.1 --cacert {cert} {secure}/count {secure}/count
0 --http2 -k {secure}
0 -k {secure}/subject
0 -k --cert {cert} --key {key} {secure}/subject
60 --cacert {other} {secure}
60 --cacert {cert} --resolve wrong.test:{secure_port}:127.0.0.1 https://wrong.test:{secure_port}
35 -k https://127.0.0.1:{plain_port}
0 -x u:p@127.0.0.1:{proxy_port} http://far.test/a?b
0 -x u:p@127.0.0.1:{proxy_port} -k https://far.test/a
56 -x 127.0.0.1:{proxy_port} -k https://far.test/a
0 -x 127.0.0.1:{proxy_port} --noproxy 127.0.0.1 {plain}/direct
23 -o missing/file {plain}
"""

NGINX_CASES = """
0 -i {url}/lines.txt
0 -I {url}/large.bin
0 {url}/large.bin
0 -i -H 'Range: bytes=2-5' {url}/lines.txt
0 -i -H 'Range: bytes=999-' {url}/lines.txt
0 -i -H 'If-None-Match: *' {url}/lines.txt
0 -i --compressed {url}/lines.txt
0 -i -L {url}/site
0 -i {url}/missing
22 -f {url}/missing
0 --data-binary @large.bin {url}/small
0 -i -L -u me:pw {url}/who
"""


class BesideCurl(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        own = self.make_certificate("own")
        self.names = {"cert": f"site/{own['cert']}", "key": f"site/{own['key']}",
                      "other": f"site/{self.make_certificate('other')['cert']}", "nobody": self.refusing_address()}
        (self.site / "index.html").write_text("welcome")
        (self.folder / "lines.txt").write_bytes(b"one\r\ntwo\n")
        (self.folder / "large.bin").write_bytes(random.Random(1).randbytes(17_000_000))
        (self.folder / "jar.txt").write_text("# a comment\n#HttpOnly_127.0.0.1\tFALSE\t/in\tFALSE\t0\ta\t1\n"
                                             "127.0.0.1\tFALSE\t/\tFALSE\t1\told\t1\nb.test\tTRUE\t/\tFALSE\t0\tb\t1\n")

    def outcome(self, program: list[str], arguments: str) -> tuple[int, bytes]:
        run = subprocess.run([*program, "-s", *shlex.split(arguments)], cwd=self.folder, env=ENVIRONMENT,
                             input=b"from\ninput", capture_output=True, timeout=PATIENCE)
        self.assertEqual(run.stderr, b"")
        return run.returncode, re.sub(rb"(?im)^date: .*$", b"", run.stdout)

    def compare(self, cases: str, **names: str) -> None:
        for line in cases.strip().splitlines():
            code, arguments = line.format(**self.names, **names).split(" ", 1)
            with self.subTest(arguments):
                expected = self.outcome(["curl", "--disable", "--globoff"], arguments)
                self.assertEqual(expected[0], int(code))
                self.assertEqual(self.outcome([str(BIN / "xfetch")], arguments), expected)

    def test_against_node(self) -> None:
        command = ["node", str(Path(__file__).with_name("node_server.js")), self.names["cert"], self.names["key"]]
        with subprocess.Popen(command, cwd=self.folder, stdout=subprocess.PIPE, text=True) as node:
            try:
                assert node.stdout is not None
                plain, secure, proxy = node.stdout.readline().split()
                cases = NODE_CASES
                if b"br" in self.outcome([str(BIN / "xfetch")], f"--compressed -i 127.0.0.1:{plain}/packed/br")[1]:
                    cases += "0 --compressed {plain}/packed/br"
                self.compare(cases, plain=f"http://127.0.0.1:{plain}", secure=f"https://127.0.0.1:{secure}",
                             plain_port=plain, secure_port=secure, proxy_port=proxy)
            finally:
                node.kill()

    def test_against_nginx(self) -> None:
        plain, secure = free_port(), free_port()
        with self.nginx(f"""server {{
                listen 127.0.0.1:{plain};
                listen 127.0.0.1:{secure} ssl;
                ssl_certificate {self.names["cert"]};
                ssl_certificate_key {self.names["key"]};
                root {self.folder};
                error_log stderr crit;
                gzip on;
                gzip_min_length 1;
                location /small {{ client_max_body_size 1k; return 200; }}
                location /who {{ return 302 /name; }}
                location /name {{ return 200 $remote_user; }}
                location /drop {{ return 444; }}
                }}"""):
            self.compare(NGINX_CASES + "52 {url}/drop", url=f"http://127.0.0.1:{plain}")
            self.compare(NGINX_CASES, url=f"--http1.1 --cacert {self.names['cert']} https://127.0.0.1:{secure}")


if __name__ == "__main__":
    unittest.main()
