"""What xfserve says about its flags, and about a configuration that is wrong."""

from __future__ import annotations

import unittest

from programs import ANY_PORT, ProgramTest


class Flags(ProgramTest):
    def test_help_and_version_succeed(self) -> None:
        self.assertIn("--check", self.output_of("xfserve", "--help"))
        self.assertRegex(self.output_of("xfserve", "--version"), r"^xfserve \d+\.\d+\.\d+\n$")
        self.assertIn("HOST:PORT", self.output_of("hello", "--help"))

    def test_a_bad_argument_is_named(self) -> None:
        self.assertIn("--bogus", self.complaint_of("xfserve", "--bogus"))
        self.assertIn("--chek", self.complaint_of("xfserve", "--chek", self.configure()))
        self.assertIn("second.json", self.complaint_of("xfserve", self.configure(), "second.json"))
        self.assertIn("name a configuration file", self.complaint_of("xfserve"))
        self.assertIn("the path is empty", self.complaint_of("xfserve", ""))
        self.assertIn("--port", self.complaint_of("hello", "--port", "0"))
        self.assertIn("extra", self.complaint_of("hello", "127.0.0.1:0", "extra"))
        self.assertIn("no port", self.complaint_of("hello", "nonsense"))

    def test_a_pid_file_in_a_missing_folder_is_named(self) -> None:
        complaint = self.complaint_of("xfserve", "--check", self.configure(pid_file="absent/pid"))
        self.assertRegex(complaint, "pid_file.*No such file or directory")

    def test_a_file_that_cannot_be_read_is_named(self) -> None:
        self.assertEqual(self.complaint_of("xfserve", "absent"), "xfserve: absent: No such file or directory\n")
        self.assertIn("--listen is for a folder", self.complaint_of("xfserve", "absent", "--listen", "127.0.0.1:0"))
        self.assertIn("no port", self.complaint_of("xfserve", "site", "--listen", "nonsense"))


class Refusals(ProgramTest):
    def refused(self, file: str, message: str) -> None:
        """`message` is how the line goes on after the file's name."""
        with self.subTest(message):
            wanted = f"xfserve: {file}: {message}"
            self.assertEqual(self.complaint_of("xfserve", "--check", file)[:len(wanted)], wanted)

    def text(self, content: str, message: str, encoding: str = "utf-8") -> None:
        self.refused(self.save(content.encode(encoding)), message)

    def members(self, message: str, **members: object) -> None:
        self.refused(self.configure(**members), message)

    def listener(self, message: str, **members: object) -> None:
        self.members("listeners[1]" + message, listeners=[ANY_PORT, {**ANY_PORT, **members}])

    def route(self, message: str, **members: object) -> None:
        self.members("routes[1]" + message, routes=[{"path": "/first", "respond": {}}, members])

    def respond(self, message: str, **members: object) -> None:
        self.route(".respond" + message, path="/", respond=members)

    def test_a_syntax_error_has_its_line_and_column(self) -> None:
        self.text('{\n  "threads" 2\n}', "line 2, column 13: unexpected number literal; expected ':'")
        self.text('{\r\n/* two\r\nlines */ "é": ?}', "line 3, column 15: expected a number")
        self.text("{]", "line 1, column 2: unexpected ']'", encoding="utf-8-sig")
        self.text('{"routes": [', "line 1, column 13: unexpected end of input")
        self.text("{} {}", "line 1, column 4: unexpected '{'; expected end of input")
        self.text('{"threads": 1e999}', "line 1, column 17: the number is too large")

    def test_a_common_slip_is_told_its_fix(self) -> None:
        self.text('{"threads": 2,\n}', "line 2, column 1: remove the comma")
        self.text('{"routes": [1, ]}', "line 1, column 16: remove the comma")
        self.text("{'threads': 2}", "line 1, column 2: expected a number, true, false or null, or a string or key in")
        self.text("{\u201cthreads\u201d: 2}", "line 1, column 2: only a string may hold this character")
        self.text("# mine\n{}", "line 1, column 1: a comment starts with //")
        self.text(r'{"a": "www\index"}', "line 1, column 12: a backslash in a string must be doubled")
        self.text('{"a": "one\ntwo"}', "line 1, column 11: a string must end on its line")

    def test_another_encoding_is_told_to_use_utf_8(self) -> None:
        for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32"):
            self.text("{}", "the file holds NUL bytes, as UTF-16 and UTF-32 do: save it as UTF-8", encoding)
        self.text('{"a": "café"}', "line 1, column 12: this is not UTF-8", encoding="cp1252")

    def test_size_and_depth_are_limited(self) -> None:
        self.text(" \r\n", "the file is empty")
        self.text(" " * 2**22 + "{}", "the file is larger than 4 MiB")
        self.text("[" * 32 + "]" * 32, "expected an object, but found a list")
        self.text("[" * 100_000, "[0]" * 20 + "...: nested more than 32 deep")
        self.members(f'threads: expected a whole number from 1 to 1024, or "auto", '
                     f'but found the string "x{"é" * 29}..."\n',
                     threads="x" + "é" * 1000)
        with open(self.site / "huge", "wb") as huge:
            huge.truncate(2**26 + 1)
        self.respond(".file: site/huge: the file is larger than 64 MiB", file="huge")

    def test_an_unknown_key_is_shown_the_known_ones(self) -> None:
        self.text('{"port": 80}', "port: unknown key; expected $schema, threads, http2, ")
        self.text('{"threads ": 1}', '"threads ": unknown key')
        self.members("limits.body: unknown key", limits={"body": 1})
        self.listener(".port: unknown key; expected address, tls, proxy_protocol_from", port=80)
        self.listener(".tls.certificate: unknown key; expected cert, key, ", tls={"certificate": "a"})
        self.route(".method: unknown key; expected path, respond, ", method="GET")
        self.respond(".code: unknown key", code=200)

    def test_a_near_miss_is_told_the_key_that_was_meant(self) -> None:
        for typed, meant in {"listener": "listeners", "Routes": "routes", "rotues": "routes", "midleware": "middleware",
                             "cancelOnHalfClose": "cancel_on_half_close", "time-out": "timeouts"}.items():
            self.text(f'{{"{typed}": 1}}', f'{typed}: unknown key; did you mean "{meant}"?')
        self.members('timeouts.read: unknown key; did you mean "head"?', timeouts={"read": "1s"})
        self.respond(".size: unknown key; expected status", size=1)

    def test_middleware_that_cannot_work_is_refused(self) -> None:
        (self.site / "wide").write_text("secret", encoding="utf-16")
        cases: list[tuple[str, object, str]] = [
            ("compression", True, ": expected an object of options, or {} for the defaults, but found true"),
            ("access_log", {"format": "xml"}, '.format: expected "text" or "json", but found the string "xml"'),
            ("access_log", {"file": "absent/log"}, ".file: open site/absent/log: No such file"),
            ("cors", {"origins": ["app.example"]}, ': cors: "app.example" is not an origin'),
            ("trust_proxies", {"trusted_peers": ["10.0.0.1/8"]}, '.trusted_peers[0]: address range "10.0.0.1/8"'),
            ("deadline", {"limit": "0s"}, ".limit: expected a time above zero"),
            ("basic_auth", {"users": {}}, ".users: there must be at least one"),
            ("basic_auth", {"users": {"a": 1234}}, ".users.a: expected a string, or an object with file or env\n"),
            ("basic_auth", {"users": "a:b"}, ".users: expected an object, with a name as the key of each secret\n"),
            ("basic_auth", {"users": {"a": {"file": "absent"}}}, ".users.a.file: site/absent: No such file"),
            ("basic_auth", {"users": {"a": {"file": "wide"}}}, ".users.a.file: site/wide: the file holds NUL bytes"),
            ("bearer_auth", {"tokens": {"a": {"env": "XF_NONE"}}}, '.tokens.a.env: the variable "XF_NONE" is not set'),
            ("bearer_auth", {"tokens": {"a": ""}}, ": bearer_auth: the token of a is empty")]
        for name, options, message in cases:
            self.members(f"middleware.{name}{message}", middleware={name: options})

    def test_two_kinds_of_authentication_for_one_request_are_refused(self) -> None:
        basic, bearer = {"basic_auth": {"users": {"a": "b"}}}, {"bearer_auth": {"tokens": {"a": "b"}}}
        self.members("middleware.bearer_auth: no request could pass both", middleware={**basic, **bearer})
        self.members("routes[0].middleware.basic_auth: no request could pass both this and middleware.bearer_auth",
                     middleware=bearer, routes=[{"path": "/", "respond": {}, "middleware": basic}])

    def test_a_repeated_key_is_refused_at_any_depth(self) -> None:
        self.text('{"threads": 1, "threads": 1}', "threads: the key is repeated")
        self.text('{"routes": [{}, [], {"respond": {"status": 200, "headers": {}, "st\\u0061tus": 404}}]}',
                  "routes[2].respond.status: the key is repeated")

    def test_a_missing_key_is_named(self) -> None:
        self.text("{}", 'the key "listeners" is missing')
        self.members("listeners: there must be at least one", listeners=[])
        self.members('listeners[0]: the key "address" is missing', listeners=[{}])
        self.listener('.tls: the key "key" is missing', tls={"cert": "a.pem"})
        self.route(": give one of respond, files, proxy, websocket, operations or redirect", path="/")
        self.route(': the key "path" is missing', respond={})

    def test_a_wrong_type_says_what_was_expected_and_found(self) -> None:
        self.members("listeners: expected a list, but found an object", listeners=ANY_PORT)
        self.members("routes: expected a list, but found null", routes=None)
        self.members("routes[0]: expected an object, but found the string", routes=["/"])
        self.listener(".address: expected a string, but found 8080", address=8080)
        self.listener('.tls: expected "self-signed", or an object with cert and key, but found true', tls=True)
        self.listener('.tls: expected "self-signed"', tls="selfsigned")
        self.respond('.status: expected a whole number from 200 to 599, but found the string "200"', status="200")
        self.respond(".body: expected a string, but found an object", body={})
        self.respond(".headers.Age[1]: expected a string, but found 2", headers={"Age": ["1", 2]})

    def test_a_number_out_of_range_is_shown_the_range(self) -> None:
        for threads in (0, -1, 1025, 1.5, 2**64):
            self.members(f"threads: expected a whole number from 1 to 1024, but found {threads}", threads=threads)
        for status in (199, 600):
            self.respond(f".status: expected a whole number from 200 to 599, but found {status}", status=status)
        for size in (0, "17MiB", 1.5, "nanB"):
            self.members("limits.max_head: expected a whole number of bytes from 1 to 16777216",
                         limits={"max_head": size})
        self.members("limits.max_memory: less than 4 MiB would not be enough", limits={"max_memory": "1KiB"})

    def test_a_unit_is_never_guessed(self) -> None:
        for size in ("8MB", "8", "1,5KiB"):
            self.members("limits.max_body: expected a number of bytes, or a size in", limits={"max_body": size})
        for time in (30, "30", "s", "1m30s"):
            self.members('timeouts.idle: expected a time in ms, s, m or h such as "30s"', timeouts={"idle": time})
        for time in ("-1s", "9000h", "infs"):
            self.members("timeouts.shutdown: expected a time that is not negative", timeouts={"shutdown": time})
        self.members("timeouts.head: expected a time above zero", timeouts={"head": "0s"})

    def test_a_bad_or_repeated_address_is_refused(self) -> None:
        self.listener('.address: address "8080": it has no port', address="8080")
        self.listener(".address: expected a socket's name or index", address="systemd:")
        self.members("listeners[1].address: 127.0.0.1:8080 is also the address of listeners[0]",
                     listeners=[{"address": "127.0.0.1:8080"}, {"address": "localhost:8080"}])

    def test_a_missing_file_is_named_as_it_was_looked_for(self) -> None:
        self.respond(".file: site/absent.html: No such file or directory", file="absent.html")
        self.respond(".file: site/.: Is a directory", file=".")
        self.respond(".file: expected a path", file="")
        self.respond(".file: expected a path", file="server.json\0.html")
        self.listener(".tls: load the certificate site/a.pem: No such file", tls={"cert": "a.pem", "key": "a.key"})

    def test_a_key_that_does_not_match_stops_the_check_and_the_start(self) -> None:
        mixed = {"cert": self.make_certificate("a")["cert"], "key": self.make_certificate("b")["key"]}
        self.listener(".tls: load the key site/b.key: it does not match the certificate site/a.pem", tls=mixed)
        self.assertIn("does not match", self.complaint_of("xfserve", "site/server.json"))

    def test_a_path_that_would_not_match_as_meant_is_refused(self) -> None:
        for path, reason in {"api": "does not start with a slash", "/users/{id}": "has braces", "/api/*": "has braces",
                             "/a?b=1": "has a query", "/a%20b": "has a percent escape", "/a ": "ends in a space",
                             "/first": "is also the path of routes[0]"}.items():
            self.route(f'.path: "{path}" {reason}', path=path, respond={})
        self.route('.path: "/a\\x0ab" ends in a space or has a control character', path="/a\nb", respond={})
        self.route(f'.path: "{"/" * 60}..." is longer than 1024 bytes', path="/" * 1025, respond={})

    def test_a_proxy_that_cannot_work_is_refused(self) -> None:
        one = ["http://127.0.0.1:1"]
        cases: list[tuple[str, dict[str, object]]] = [
            (".upstreams: there must be at least one", {"upstreams": []}),
            ('.upstreams[1]: upstream "a:1": it does not start with http://', {"upstreams": [*one, "a:1"]}),
            ('.balance: expected "round_robin", "fewest_in_flight", ', {"balance": "random"}),
            ('.host: expected "client" or "upstream"', {"host": "a.test"}),
            ('.trusted_peers[0]: address range "10.0.0.1/8"', {"trusted_peers": ["10.0.0.1/8"]}),
            ('.http2: expected "negotiated", "prior_knowledge" or "off"', {"http2": "on"}),
            (".timeouts.head: expected a time above zero", {"timeouts": {"head": "0s"}}),
            ('.tls: the key "key" is missing', {"tls": {"cert": "a.pem"}})]
        for message, members in cases:
            self.route(".proxy" + message, path="/", proxy=dict(members, upstreams=members.get("upstreams", one)))

    def test_a_folder_that_cannot_be_served_as_written_is_refused(self) -> None:
        self.route(": give respond or files, and not both", path="/", respond={}, files={"root": "."})
        self.route('.path: "/a" does not end in a slash', path="/a", files={"root": "."})
        self.route('.files: the key "root" is missing', path="/", files={})
        self.route(".files.root: site/absent: No such file or directory", path="/", files={"root": "absent"})
        self.route(".files.root: site/server.json: Not a directory", path="/", files={"root": "server.json"})
        options: list[tuple[str, object, str]] = [
            ("index", "../a", "an index page must be a file's bare name"),
            ("fallback", "absent.html", "site/.: it has no file absent.html"),
            ("fallback", "../site/server.json", "the fallback must be a file's path under the root"),
            ("listing", "yes", "expected true or false"),
            ("cache_control", "a\nb", "set a header: the value of Cache-Control holds a line feed"),
            ("media_types", {"gpx": "text/xml"}, "a media type needs an extension with its dot")]
        for key, value, reason in options:
            self.route(f".files.{key}: {reason}", path="/", files={"root": ".", key: value})

    def test_a_response_that_cannot_be_sent_as_written_is_refused(self) -> None:
        self.respond(": give a body or a file, and not both", body="a", file="server.json")
        self.respond(": a response of status 204 cannot have a body", status=204, body="a")
        self.respond(".content_type: expected a media type", content_type="html")
        self.respond(".content_type: headers has a Content-Type too", content_type="a/b",
                     headers={"content-type": "a/b"})
        self.respond(".headers.content-length: the server sets this header itself", headers={"content-length": "1"})
        self.respond(".headers.vary: the header is repeated", headers={"Vary": "a", "vary": "b"})
        self.respond(".headers.A: set a header: the value of A holds a carriage return", headers={"A": "1\r\nB: 2"})
        self.respond('.headers."A B": set a header: the name holds a space', headers={"A B": "1"})


if __name__ == "__main__":
    unittest.main()
