"""Commands as people paste them run in a shell, once with curl and once with xfetch in its place."""

from __future__ import annotations

import json
import os
import pty
import random
import re
import shutil
import socket
import stat
import subprocess
import tempfile
import threading
import time
import unittest
from contextlib import suppress
from http.cookiejar import MozillaCookieJar
from pathlib import Path

from programs import BIN, PATIENCE, ProgramTest

ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
XFETCH = str(BIN / "xfetch")

# Each has the exit code, and the command. A line that starts with a space goes on from the one before.
BROWSERS = r"""
0 curl $url'/search?f\[a\]=1&g=\{x\}' -H 'accept: text/html,*/*;q=0.8' -H 'accept-language: en-GB,en;q=0.9'
  -b 'id=7; theme=dark' -H 'priority: u=0, i' -H 'sec-ch-ua: "Chromium";v="140", "Not=A?Brand";v="24"' -H 'x-empty;'
  -H 'user-agent: Mozilla/5.0 (X11; Linux x86_64)'
0 curl --url $secure/api -X 'PATCH' -H 'content-type: application/json' -H 'Connection: keep-alive'
  --data-raw $'{"a":"it\'s\u0021"}' --compressed --insecure
0 curl $url/form -H 'content-type: multipart/form-data; boundary=----B1'
  --data-raw $'------B1\r\nContent-Disposition: form-data; name="a"\r\n\r\n1\r\n------B1--\r\n'
0 curl $url'/a?f[a]=1' --globoff --compressed -X POST -H 'Accept-Encoding: gzip, deflate, br, zstd'
  -H 'Connection: keep-alive' -H 'Cookie: id=7' -H 'TE: trailers' --data-raw '@a=1&b=[2]'
0 curl $url/a -X POST -H 'Content-Length: 0' -H 'Connection: keep-alive'
0 curl $url/packed/gzip --compressed -H 'Accept-Encoding: gzip, deflate, br, zstd'
0 curl $url/status/200 -I -H 'Connection: keep-alive'
0 curl -g $url'/a\[1\]'
0 curl -i -N -H 'Connection: Upgrade' -H 'Upgrade: websocket' $url/raw/switched
"""

REQUESTS = r"""
0 curl --data-raw @lines.txt --data-ascii @lines.txt --data-raw '' $url
0 curl --data-urlencode 'a=b c&d=é*~+' --data-urlencode '=x=y' --data-urlencode 'just text'
  --data-urlencode f@lines.txt
  --data-urlencode @lines.txt --data-urlencode 'mail=a@b' --data-urlencode empty= -d raw=%20 $url
26 curl -T missing.txt $url
0 curl --json '{"a":' --json ' 1}' $url
0 curl --json @lines.txt -X PUT -H 'Accept: text/x' -H 'Content-Type: a/b' $url
0 echo '[1]' | curl --json @- $url
0 curl -d @<(echo a=1) $url/first $url/second
0 curl -G -d a=1 --data-urlencode 'q=x y' $url $url'/p?z=0#part' $url'/p?'
0 curl -G -I -d a=1 -o /dev/null -w '%{method} %{url_effective}' $url/status/200
0 curl --url-query 'q=x y' --url-query +r=%20 -d a=1 $url
0 curl --form-string 'a=@lines.txt;type=x' -F b=2 $url
0 curl -T lines.txt $url/named $url/plain
0 cp lines.txt 'a b.txt'; curl -T './a b.txt' $url/folder/ -T lines.txt $url -T lines.txt $url'/f/?q=/'
0 curl -T ../large.bin -X POST $url/large
0 curl -T lines.txt -L $url/redirect/307?to=/moved
0 cat ../large.bin | curl -T - $url/piped/
0 curl -T - $url/from-a-file < lines.txt
0 curl -T lines.txt -C 3 $url/rest; curl -T lines.txt -C - $url/all; curl -T ../large.bin -C 9 $url/rest
0 curl -A 'Mine/1.0' -e http://from.test/ -L $url/redirect/302?to=/; curl -A '' -e 'x;auto' $url
0 curl -H 'Connection: close' $url
0 curl -A one -H 'User-Agent: two' -e one -H 'Referer:' $url
0 curl --oauth2-bearer t0ken $url; curl --basic -u a:b $url
0 curl -r 2-4 $url/digits; curl -r 7 $url/digits; curl -r -3 $url; curl -r 0-1,4-5 $url
0 curl --url $url/1 $url/2 --url $url/3 -N -# --no-progress-meter
0 curl --unix-socket ../node.sock http://localhost/v1/info -x $nobody
7 curl --unix-socket missing.sock http://localhost/
0 curl -4 --resolve a.test:$port:127.0.0.1 a.test:$port/x $url/y
0 curl --proto '=https' --tlsv1.2 -sSf -k $secure/tls $old/tls
0 curl --tlsv1.3 -k $secure/tls; curl --tls-max 1.2 -k $secure/tls
35 curl --tlsv1.3 -k $old/tls
1 curl --proto =https $url
1 curl --proto -all,+HTTP,ftp -k $url $secure
1 curl --proto =https -kL $secure/redirect/302?to=$url/
1 curl --proto-redir -http -L $url/redirect/302?to=/
28 curl --connect-timeout 0.1 -k https://$silent/
0 curl --connect-timeout 30 $url
"""

FILES = r"""
0 curl -O $url/a/file.txt?x=/y -o second $url/2 -O $url/a%20b%2Fc $url/shown
0 curl --remote-name-all --output-dir out/deep --create-dirs $url/1 $url/2 -w '%{filename_effective} '
0 curl -LO $url/redirect/302?to=/other
23 curl -O $url/folder/
23 curl -O $url/a/..
0 curl -OJ $url/fields/u -G --data-urlencode 'Content-Disposition=attachment; filename="a b;c.txt"; size=7'
0 curl -OJ $url/fields/u -G --data-urlencode 'Content-Disposition=attachment; filename=../../up.txt'
0 curl -OJ $url/fields/u -G --data-urlencode 'Content-Disposition=attachment; filename=..\..\up.txt'
0 curl -OJ $url/fields/u
23 curl -OJ $url/fields/u -G --data-urlencode 'Content-Disposition=attachment; filename=lines.txt'
0 printf 0123 > digits; curl -C - -O $url/digits; curl -C - -O $url/digits
0 curl -C - -o new $url/digits; curl -C 8 -o lines.txt $url/digits; curl -C 6 $url/digits
33 curl -C - -o lines.txt $url/status/200
22 curl -f -C - -o lines.txt $url/status/404
0 curl -D heads -L $url/redirect/302?to=/chunks; curl -D - -o /dev/null $url/status/404
22 curl -f -D heads $url/status/404
0 curl -c jar -L $url/redirect/302?to=/; curl -b jar -c jar $url/a
0 curl -c - -o /dev/null --resolve www.a.test:$port:127.0.0.1 www.a.test:$port/fields -G
  --data-urlencode 'Set-Cookie=a=1; Domain=a.test; HttpOnly; Path=/' --data-urlencode Set-Cookie=b=
  --data-urlencode "Set-Cookie=c=3; Expires=$tomorrow" --data-urlencode 'Set-Cookie=d=4; Max-Age=0'
  | grep -v '^# ' | sort
0 curl -D heads $url/redirect/302?to=/; curl -b heads $url/a; curl -c /dev/null -L $url/redirect/302?to=/
"""

REPORTS = r"""
0 curl -o /dev/null -w '%{http_code} %{response_code} %{http_version} %{scheme} %{method} %{urlnum}\n' -k $secure
  -o /dev/null $url/raw/close
0 curl -w '%{size_download} %{size_header} %{size_upload} %{num_headers} %{num_connects}\n' -d abc $url/status/200
  $url/status/404
0 curl --compressed -o /dev/null -w '%{size_download}' $url/packed/gzip
0 curl -w '%{redirect_url} %{num_redirects} %{url} %{url_effective}\n' $url/redirect/302?to=../../x
0 curl -L -d a -w '%{redirect_url}|%{num_redirects} %{url_effective} %{method} %{num_connects}' $url/redirect/302?to=/x
0 curl -w '%{remote_ip} %{remote_port} %{local_ip} %{content_type} %header{X-a} %header{none}.%{referer}' -e from
  $url'/fields?Content-Type=a/b&X-A=1&X-A=2'
0 curl -w '100%% %x \t\r\q\\n %{stderr}unseen%{stdout} %{nonsense}%{onerror}fine' $url/status/200
0 curl -w 'a%{open' $url
0 printf 'code:\n %%{http_code}\\n\r\n' > format; curl -w @format $url/status/200
7 curl -w '%{http_code} %{size_download} %{time_appconnect} %{onerror}%{exitcode}' $nobody
22 curl -f -w '%{http_code} %{exitcode}' $url/status/404
22 curl --fail-with-body -i $url/status/404
0 curl --fail-with-body $url/status/200
22 curl -f --fail-early $url/status/500 $url/status/200
0 curl -v -A same -H 'Connection: close' -L -d a=1 $url/redirect/303?to=/status/200 2>&1 >/dev/null
  | grep '^[<>]' | sort
0 curl -f --retry 2 -w '%{http_code}' --retry-delay 1 -T lines.txt $url/flaky/503
22 curl -f --retry 2 $url/flaky/404
22 curl -f --retry 5 --retry-max-time 60 $url'/flaky/429?after=120'
0 curl --retry 3 -m 0.5 -o file $url/digits/stalls
"""


class PastedCommands(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        own = self.make_certificate("own")
        node = subprocess.Popen(["node", str(Path(__file__).with_name("node_server.js")), f"site/{own['cert']}",
                                 f"site/{own['key']}", "node.sock"], cwd=self.folder, stdout=subprocess.PIPE, text=True)
        self.addCleanup(node.communicate)
        self.addCleanup(node.kill)
        assert node.stdout is not None
        plain, secure, _, old = node.stdout.readline().split()
        silent = socket.create_server(("127.0.0.1", 0))
        self.addCleanup(silent.close)
        self.url = f"http://127.0.0.1:{plain}"
        self.names = {"url": self.url, "port": plain, "secure": f"https://127.0.0.1:{secure}",
                      "old": f"https://127.0.0.1:{old}", "nobody": self.refusing_address(),
                      "silent": f"127.0.0.1:{silent.getsockname()[1]}",
                      "tomorrow": time.strftime("%a, %d %b %Y %T GMT", time.gmtime(time.time() + 86_400))}

    def shell(self, program: str, command: str) -> tuple[int, bytes, bytes, dict[str, bytes]]:
        """The exit code, both outputs, and the files that it leaves in a folder of its own."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        (folder / "lines.txt").write_bytes(b"one\r\ntwo\n")
        run = subprocess.run(["bash", "-c", f'curl() {{ command "$program" -q -s "$@"; }}; {command}'], cwd=folder,
                             env=ENVIRONMENT | self.names | {"program": program}, stdin=subprocess.DEVNULL,
                             capture_output=True, timeout=PATIENCE)
        files = {str(path.relative_to(folder)): re.sub(rb"(?m)^# .*\n", b"", path.read_bytes())
                 for path in folder.rglob("*") if path.is_file()}
        shutil.rmtree(folder)
        return run.returncode, run.stdout, run.stderr, files

    def xfetch(self, command: str) -> tuple[int, str]:
        code, printed, _, _ = self.shell(XFETCH, command)
        return code, printed.decode()

    def compare(self, cases: str) -> None:
        for line in cases.replace("\n ", "").strip().splitlines():
            code, command = line.split(" ", 1)
            with self.subTest(command):
                expected, got = self.shell("curl", command), self.shell(XFETCH, command)
                self.assertEqual(expected[0], int(code), expected)
                self.assertEqual((got[0], got[1], got[3]), (expected[0], expected[1], expected[3]), got[2])

    def test_what_chromium_and_firefox_copy(self) -> None:
        self.compare(BROWSERS)

    def test_requests_and_connections(self) -> None:
        (self.folder / "large.bin").write_bytes(random.Random(1).randbytes(17_000_000))
        self.compare(REQUESTS)

    def test_files_and_cookies(self) -> None:
        self.compare(FILES)

    def test_reports_and_retries(self) -> None:
        self.compare(REPORTS)

    def test_the_times_come_in_order_and_json_has_curls_types(self) -> None:
        command = "curl -k -o /dev/null -w '%{json}' $secure"
        ours, theirs = (json.loads(self.shell(program, command)[1]) for program in (XFETCH, "curl"))
        self.assertEqual([name for name in ours if not isinstance(ours[name], type(theirs[name]))], [])
        steps = ("namelookup", "connect", "appconnect", "pretransfer", "starttransfer", "total")
        times = [ours[f"time_{name}"] for name in steps]
        self.assertEqual([0, *times], sorted([0, *times]))
        self.assertNotIn(0, times)
        command = "curl -o /dev/null -w '%{header_json}' $url'/fields?X-A=1&x-a=%222%22'"
        self.assertEqual(*(json.loads(self.shell(program, command)[1]) for program in (XFETCH, "curl")))

    def test_a_retry_writes_nothing_twice(self) -> None:
        again = "curl --retry 3 --retry-delay 0.01"
        self.assertRegex(self.xfetch(f"{again} -i $url/flaky/502?times=3")[1], "^HTTP/1.1 200 OK")
        self.assertEqual(self.xfetch(f"{again} $url/flaky/502?times=4"), (0, "not now\n"))
        self.assertEqual(self.xfetch(f"{again} -m 1 $url/digits/stalls?once"), (28, "0123"))
        self.assertEqual(self.xfetch(f"{again} -m 0.5 -C - $url/digits/stalls?resumed"), (0, "0123456789"))
        self.assertEqual(self.xfetch(f"echo a | {again} -fT - $url/flaky/503"), (22, ""))
        self.assertEqual(self.xfetch(f"{again} -f --retry-all-errors -o /dev/null $url/flaky/404"), (0, ""))
        self.assertEqual(self.xfetch(f'{again} -f --retry-max-time 60 -G --data-urlencode "after=$tomorrow" '
                                     "$url/flaky/503"), (22, ""))
        for flags, waits in ([], 0), (["--retry-connrefused"], 2):
            run = self.run_program("xfetch", "--noproxy", "*", "--retry", "2", "--retry-delay", "0.01", *flags,
                                   self.names["nobody"])
            self.assertEqual((run.returncode, run.stderr.count("trying again")), (7, waits))

    def test_a_deadline_ends_an_upload_whose_pipe_is_silent(self) -> None:
        self.assertEqual(self.xfetch("mkfifo pipe; exec 3<>pipe; curl -m 0.1 -T - $url <&3"), (28, ""))

    def test_a_file_is_complete_only_if_it_is_as_long_as_the_servers(self) -> None:
        self.assertEqual(self.xfetch("printf 0123456789 > digits; curl -fC - -O $url/digits"), (0, ""))
        self.assertEqual(self.xfetch("printf 0123456789a > digits; curl -C - -O $url/digits"), (33, ""))

    def test_a_server_names_no_hidden_file_and_none_outside_the_folder(self) -> None:
        def files_after(name: str, before: str = "") -> tuple[int, set[str]]:
            code, _, _, files = self.shell(XFETCH, f"mkdir in; cd in; {before} curl -OJ $url/fields/own -G "
                                                   f"--data-urlencode 'Content-Disposition=inline; filename={name}'")
            return code, set(files) - {"lines.txt"}

        for name in ("..", "a/..", ".profile", "a/.profile", "-", "-rf", "a/", '""', "a\u009b2J", "a\u202etxt.sh"):
            self.assertEqual(files_after(name), (0, {"in/own"}), name)
        self.assertEqual(files_after(f"{self.folder}/é.txt"), (0, {"in/é.txt"}))
        self.assertEqual(files_after("link", before="ln -s ../outside link;"), (23, set()))

    def test_a_server_replaces_no_file_by_naming_it_only_before_a_retry(self) -> None:
        listener = socket.create_server(("127.0.0.1", 0))
        listener.settimeout(PATIENCE)
        self.addCleanup(listener.close)

        def serve() -> None:
            for field in (b"Content-Disposition: attachment; filename=lines.txt\r\n", b""):
                with listener.accept()[0] as client:
                    client.recv(4096)
                    client.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 3\r\n%s\r\nnew" % field)

        server = threading.Thread(target=serve)
        server.start()
        code, _, _, files = self.shell(XFETCH, "curl -OJ --retry 1 --retry-all-errors --retry-delay 0.01 "
                                               f"127.0.0.1:{listener.getsockname()[1]}/own")
        server.join()
        self.assertEqual((code, files), (23, {"lines.txt": b"one\r\ntwo\n"}))

    def test_no_field_controls_a_terminal(self) -> None:
        for flags in (["-i"], ["-D", "-"], ["-v"], ["-w", "%header{x-a}"], ["-w", "%{stderr}%{content_type}"]):
            screen, device = pty.openpty()
            self.addCleanup(os.close, screen)
            subprocess.run([XFETCH, *flags, f"{self.url}/fields?X-A=é%C2%9B2J&Content-Type=é%C2%9B2J"], env=ENVIRONMENT,
                           stdout=device, stderr=device, timeout=PATIENCE, check=True)
            os.close(device)
            shown = b""
            with suppress(OSError):  # which is how a terminal ends
                while piece := os.read(screen, 4096):
                    shown += piece
            self.assertIn(r"é\xC2\x9B2J", shown.decode(), flags)
            self.assertNotIn("\u009b", shown.decode(), flags)
        self.assertIn("X-A: \u009b2J", self.xfetch("curl -i $url/fields?X-A=%C2%9B2J")[1])

    def test_verbose_tells_of_the_connection_and_shows_no_password(self) -> None:
        told = self.shell(XFETCH, "curl -vk -u ann:s3cret -H 'Proxy-Authorization: s3cret' $secure $secure")[2].decode()
        for line in ("* Connected to 127.0.0.1:", "* TLSv1.3 with ", "* Certificate: CN=localhost, not verified",
                     "> Authorization: Basic ***\r\n", "> Proxy-Authorization: ***\r\n", "* Reusing the connection"):
            self.assertIn(line, told)

    def test_a_jar_is_private_and_curl_and_python_read_it(self) -> None:
        jar = self.folder / "jar"
        self.assertEqual(self.xfetch("curl -c ../jar $url/redirect/302?to=/"), (0, "moved\n"))
        self.assertEqual(stat.S_IMODE(jar.stat().st_mode), 0o600)
        self.assertIn(b'["cookie","hop=1"]', self.shell("curl", "curl -b ../jar $url")[1])
        read = MozillaCookieJar()
        read.load(str(jar), ignore_discard=True, ignore_expires=True)
        self.assertEqual([(each.name, each.value) for each in read], [("hop", "1")])
        self.assertEqual(self.xfetch("curl -c missing/jar $url/status/204")[0], 23)

    def test_a_name_without_an_address_of_the_family_is_unknown(self) -> None:
        code, _, told, _ = self.shell(XFETCH, "curl -S6 --resolve a.test:$port:127.0.0.1 a.test:$port")
        self.assertEqual(code, 6)
        self.assertIn(b"a.test: it has no IPv6 address", told)


if __name__ == "__main__":
    unittest.main()
