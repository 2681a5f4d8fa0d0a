"""The samples are valid, and the schema says what xfserve does."""

from __future__ import annotations

import json
import os
import re
import unittest
from collections.abc import Iterator
from contextlib import ExitStack
from copy import deepcopy
from typing import Any

import jsonschema  # type: ignore

from configurations import ROOT, parse_with_comments
from programs import ANY_PORT, ProgramTest

SCHEMA = json.loads((ROOT / "conf/schema.json").read_text(encoding="utf-8"))
VALIDATOR = jsonschema.Draft202012Validator(SCHEMA)

IDENTITY = {"cert": "own.pem", "key": "own.key", "key_password_file": "secret"}
REDIS = {"address": "unix:redis.sock", "username": "a", "password_file": "secret", "prefix": "a:",
         "tls": {"ca": "own.pem"}, "timeout": "1s"}
HEALTH = {"path": "/", "host": "a", "interval": "1s", "timeout": "1s", "fails": 2}
ACME = {"agree_to_terms": True, "storage": "../certificates", "email": "a@b.test", "names": ["a.test"],
        "directory": "https://127.0.0.1:1/", "ca": "own.pem", "challenges": ["http-01"], "failure_pause": "1s"}
EVERY_KEY = json.dumps({
    "$schema": "schema.json", "threads": 2, "http2": False, "cancel_on_half_close": False, "pid_file": "pid",
    "listeners": [{"address": "127.0.0.1:0", "proxy_protocol_from": ["::1"], "name": "a", "redirect_to_https": False,
                   "tls": {**IDENTITY, "more_certificates": [IDENTITY], "client_ca": "own.pem", "acme": ACME}}],
    "limits": {"max_head": 1, "max_target": "1B", "max_body": "1.5 KiB", "max_buffered_body": "1MiB",
               "max_decoded_body": "1GiB", "max_parsed_json": 1,
               "max_json_depth": 1, "max_form_parts": 1, "max_connections": 1,
               "max_connections_per_client": 1, "max_streams": 1, "max_memory": "64MiB", "min_body_rate": 0},
    "timeouts": dict.fromkeys(["handshake", "head", "body", "write", "idle", "shutdown", "shutdown_delay", "upgrade"],
                              "1s"),
    "tcp": [{"address": "127.0.0.1:0", "name": "a",
             "upstreams": ["a:1", {"address": "b:1", "weight": 2, "backup": True}],
             "server_names": [{"names": ["a"], "upstreams": ["unix:a"]}], "balance": "client_hash", "health": {},
             "failure_pause": "0s", "allow": {"from": ["::1"]}, "tls": "self-signed", "send_proxy_protocol": "v2",
             "proxy_protocol_from": ["::1"], "timeouts": dict.fromkeys(["connect", "handshake", "idle"], "1s"),
             "max_connections": 1, "max_connections_per_client": 1}],
    "log": {"level": "info", "format": "text"}, "app": {},
    "tracing": {"service": "a", "endpoint": "https://127.0.0.1:1", "sample": 0.5, "follow_caller": True,
                "resource": {"a": "b"}, "headers": {"A": {"file": "secret"}}, "tls": {"ca": "own.pem"}},
    "middleware": {
        "trust_proxies": {"trusted_peers": ["unix"], "fields": "forwarded"},
        "access_log": {"format": "json", "file": "log"}, "request_ids": {},
        "deadline": {"limit": "1h"}, "compression": {"min_size": 1, "types": ["a/b"]},
        "security_headers": dict.fromkeys(["content_security_policy", "strict_transport_security", "referrer_policy",
                                           "content_type_options"], ""),
        "cors": {"origins": ["https://a"], "methods": ["GET"], "headers": ["A"], "expose_headers": ["A"],
                 "credentials": True, "max_age": "1m"},
        "rate_limit": {"requests": 1, "period": "1ms", "burst": 1, "max_keys": 1, "redis": REDIS,
                       "store_timeout": "1s"},
        "concurrency_limit": {"max_running": 1, "max_waiting": 0}},
    "routes": [
        {"path": "/0", "respond": {"status": 200, "body": "a", "content_type": "a/b", "headers": {"A": ["1"]}},
         "middleware": {"basic_auth": {"users": {"a": {"file": "secret"}}, "realm": "a"}}},
        {"path": "/", "hosts": ["a"], "listeners": ["a"], "redirect": {"to": "//b", "status": 301},
         "middleware": {"headers": dict.fromkeys(["request", "response"], {"set": {"A": "1"}, "remove": ["B"]}),
                        "error_pages": {"404": "secret"}, "allow": {"from": ["::1"]},
                        "basic_auth": {"htpasswd": "users"},
                        "forward_auth": {"url": "https://127.0.0.1:1", "copy_headers": ["A"], "user_header": "A",
                                         "timeout": "1s", "tls": {"ca": "own.pem"}}}},
        {"path": "/1", "respond": {"file": "secret"}, "max_body": 1},
        {"path": "/2", "operations": "tasks",
         "middleware": {"bearer_auth": {"tokens": {"a": "a", "b": {"env": "XFUTURE_TOKEN"}}, "realm": "a"}}},
        {"path": "/3/", "files": {"root": ".", "index": "secret", "listing": True, "precompressed": True,
                                  "fallback": "secret", "cache_control": "a", "media_types": {".a": "a/b"}}},
        {"path": "/4", "proxy": {"upstreams": ["unix:app.sock", {"url": "http://a", "weight": 2, "backup": True}],
                                 "balance": "cookie_hash", "cookie": "a", "health": HEALTH, "host": "client",
                                 "strip_prefix": False, "rewrite_location": True, "rewrite_cookie_path": True,
                                 "trusted_peers": ["::1"], "tls": {"ca": "own.pem", **IDENTITY},
                                 "timeouts": dict.fromkeys(["connect", "head", "body", "idle", "tunnel"], "1s"),
                                 "http2": "off", "failure_pause": "0s", "max_connections": 1}},
        {"path": "/5", "websocket": {"mode": "topics", "subprotocols": ["a"], "origins": ["https://a"],
                                     "compression": "off", "max_message": 1, "ping_interval": "1s",
                                     "ping_timeout": "1s", "close_timeout": "1s", "max_backlog": 1, "redis": REDIS}}]})


def members_of(value: Any, rule: Any, place: str = "") -> Iterator[tuple[Any, Any, Any, str]]:
    """Each container and key at any depth below `value`, with the schema's rule for that member, and its place."""
    for key in list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else []:
        own = rule["items"] if isinstance(key, int) else rule.get("properties", {}).get(key)
        own = own or rule["additionalProperties"]
        own = own["anyOf"][isinstance(value[key], dict)] if "anyOf" in own else own
        own = SCHEMA["$defs"][own["$ref"].split("/")[-1]] if "$ref" in own else own
        name = f"[{key}]" if isinstance(key, int) else f'."{key}"' if "." in key else f".{key}"
        yield value, key, own, (place + name).removeprefix(".")
        yield from members_of(value[key], own, place + name)


class Samples(ProgramTest):
    def test_every_sample_passes_the_check_and_the_schema(self) -> None:
        jsonschema.Draft202012Validator.check_schema(SCHEMA)
        samples = sorted(ROOT.glob("conf/*/*.json"))
        self.assertGreaterEqual(len(samples), 4)
        for sample in samples:
            with self.subTest(sample.name):
                self.assertEqual(self.output_of("xfserve", "--check", str(sample)), f"{sample} is valid\n")
                VALIDATOR.validate(parse_with_comments(sample.read_text(encoding="utf-8")))


class Agreement(ProgramTest):
    def setUp(self) -> None:
        super().setUp()
        self.make_certificate("own")
        (self.site / "secret").write_text("secret")
        (self.site / "users").write_text("a:$apr1$salt$" + "A" * 22)
        os.environ["XFUTURE_TOKEN"] = "token"
        self.document = json.loads(EVERY_KEY)
        if "has no Redis" in self.run_program("xfserve", "--check", self.configure(**self.document)).stderr:
            del self.document["routes"][-1]["websocket"]["redis"]
            for key in ("redis", "store_timeout"):
                del self.document["middleware"]["rate_limit"][key]
        self.output_of("xfserve", "--check", self.configure(**self.document))
        VALIDATOR.validate(self.document)
        # A reload reads a file as --check does, and costs no new process for each of the hundreds that follow.
        stack = ExitStack()
        self.addCleanup(stack.close)
        self.server = stack.enter_context(self.serving("xfserve", self.configure()))
        self.original = deepcopy(self.document)

    def changed_part(self) -> dict[str, Any]:
        """The document without the sections and routes that are as they were, which the schema would accept again."""
        part = {key: value for key, value in self.document.items() if self.original.get(key, ...) != value}
        if isinstance(part.get("routes"), list):
            part["routes"] = [route for route in part["routes"] if route not in self.original["routes"]]
        return {"listeners": [ANY_PORT], **part}

    def refusal_by_both(self, container: Any, key: Any, value: object) -> str:
        before = container.copy()
        container[key] = value
        self.assertFalse(VALIDATOR.is_valid(self.changed_part()), (key, value))
        self.configure(**self.document)
        complaint = self.server.reload()
        container.clear()
        (container.update if isinstance(container, dict) else container.extend)(before)
        return complaint.removeprefix("xfserve: not reloaded: site/server.json: ").rstrip()

    def test_the_reference_names_every_key(self) -> None:
        page = (ROOT / "docs/reference/xfserve.md").read_text(encoding="utf-8")
        rules = [SCHEMA, *(rule for _, _, rule, _ in members_of(self.document, SCHEMA))]
        keys = {key for rule in rules for key in rule.get("properties", {})}
        self.assertEqual(keys - set(re.findall(r'(?:`|`{ "|### )([$\w]+)[`"\n]', page)), set())

    def test_both_know_the_same_keys(self) -> None:
        objects = [(container[key], rule) for container, key, rule, _ in members_of(self.document, SCHEMA)]
        for value, rule in [(self.document, SCHEMA), *objects]:
            if "properties" in rule:
                known = self.refusal_by_both(value, "zzzzzz", 1).split("unknown key; expected ")[1]
                self.assertCountEqual(re.split(", | or ", known), list(rule["properties"]) or ["none"])

    def test_both_refuse_a_wrong_type_anywhere_and_a_number_out_of_range(self) -> None:
        for container, key, rule, place in list(members_of(self.document, SCHEMA)):
            for wrong in [None, *([rule["minimum"] - 1, rule["maximum"] + 1] if "maximum" in rule else [])]:
                self.assertRegex(self.refusal_by_both(container, key, wrong), f"^{re.escape(place)}: expected ")


if __name__ == "__main__":
    unittest.main()
