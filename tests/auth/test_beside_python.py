"""Tokens, cookies and spans, as PyJWT, `cryptography` and Python's own server read and write them."""

import base64
import hashlib
import hmac
import json
import os
import ssl
import struct
import threading
import time
import unittest
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed448, ed25519, rsa
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from http_calls import fetch
from programs import ProgramTest

SECRET = b"0123456789abcdef0123456789abcdef"
KEYS = {"rsa": ("RS256", rsa.generate_private_key(65537, 2048)),
        "p256": ("ES256", ec.generate_private_key(ec.SECP256R1())),
        "ed25519": ("EdDSA", ed25519.Ed25519PrivateKey.generate()),
        "ed448": ("EdDSA", ed448.Ed448PrivateKey.generate())}
USER = {"sub": "zoë", "tenant": "acme"}
COOKIE = "__Host-session"


def token_by(algorithm, key, kid=None, **changes):
    claims = {**USER, "iss": "us", "aud": "orders", "exp": int(time.time()) + 600, **changes}
    return jwt.encode(claims, key, algorithm, headers={"kid": kid} if kid else None)


def base64url(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def cipher_for(head):
    return AESGCM(hmac.digest(SECRET, b"xfuture session" + head, "sha256"))


def attributes_of(item):
    return {each["key"]: each["value"] for each in item["attributes"]}


class Peer(BaseHTTPRequestHandler):
    """An issuer that publishes its keys, and a collector."""

    def answer(self, status, document):
        sent = self.rfile.read(int(self.headers["Content-Length"] or 0))
        self.server.requests.append((self.path, self.headers, sent))
        self.send_response(status)
        content = json.dumps(document).encode()
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        writers = jwt.algorithms.get_default_algorithms()
        keys = [{**json.loads(writers[algorithm].to_jwk(key.public_key())), "kid": name}
                for name, (algorithm, key) in KEYS.items()]
        self.answer(200 if self.path == "/keys" else 404, {"keys": keys})

    def do_POST(self):
        self.answer(200, {})

    def log_message(self, *_):
        pass


class BesidePythonTest(ProgramTest):
    def setUp(self):
        super().setUp()
        (self.folder / "secret").write_bytes(SECRET)
        for name, (_, key) in KEYS.items():
            (self.folder / f"{name}.key").write_bytes(key.private_bytes(
                serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
            (self.folder / f"{name}.pub").write_bytes(key.public_key().public_bytes(
                serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo))
        files = self.make_certificate("issuer")
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.site / files["cert"], self.site / files["key"])
        self.issuer = self.start_peer(context)
        self.collector = self.start_peer()

    def start_peer(self, context=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Peer)
        server.requests = []
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server

    def service(self, quiet=True):
        return self.serving("auth_service", f"https://127.0.0.1:{self.issuer.server_port}/keys",
                            f"http://127.0.0.1:{self.collector.server_port}", quiet=quiet)

    def show(self, server, place, token):
        return fetch(server.urls[0], f"/{place}/me", headers={"Authorization": f"Bearer {token}"})

    def test_tokens_of_pyjwt_verify_with_given_keys_and_with_its_jwks(self):
        with self.service() as server:
            self.assertEqual(json.loads(self.show(server, "own", token_by("HS256", SECRET)).body), USER)
            for name, (algorithm, key) in KEYS.items():
                for place, kid in (("own", None), ("own", "any"), ("published", name), ("published", None)):
                    with self.subTest(name=name, place=place, kid=kid):
                        self.assertEqual(json.loads(self.show(server, place, token_by(algorithm, key, kid)).body), USER)
        self.assertEqual(len(self.issuer.requests), 1)

    def test_bad_tokens_of_pyjwt_are_refused(self):
        key = KEYS["rsa"][1]
        stranger = ec.generate_private_key(ec.SECP256R1())
        cases = [(token_by("none", None), "algorithm"), (token_by("PS256", key), "algorithm"),
                 (token_by("RS512", key), "algorithm"), (token_by("HS384", SECRET), "algorithm"),
                 (token_by("ES256", stranger, "p256"), "signature"), (token_by("RS256", key, aud="stock"), "audience"),
                 (token_by("RS256", key, iss="them"), "issuer"), (token_by("RS256", key, exp=1), "expired"),
                 (token_by("RS256", key, tenant=7), "tenant")]
        with self.service() as server:
            for token, reason in cases:
                for place in ("own", "published"):
                    with self.subTest(reason=reason, place=place):
                        answer = self.show(server, place, token)
                        self.assertEqual((answer.status, answer.headers["Content-Type"]),
                                         (401, "application/problem+json"))
                        self.assertIn(reason, json.loads(answer.body)["detail"])
                        self.assertIn('error="invalid_token"', answer.headers["WWW-Authenticate"])

    def test_keys_from_a_server_that_is_not_trusted_are_not_used(self):
        with self.service(quiet=False) as server:
            answer = self.show(server, "untrusted", token_by(*KEYS["rsa"]))
        self.assertEqual((answer.status, answer.headers["Retry-After"], self.issuer.requests), (503, "5", []))

    def test_pyjwt_verifies_our_tokens_with_our_jwks(self):
        with self.service() as server:
            published = json.loads(fetch(server.urls[0], "/jwks").body)["keys"]
            tokens = [json.loads(fetch(server.urls[0], f"/token/{index}").body) for index in range(5)]
        readers = jwt.algorithms.get_default_algorithms()
        keys = {None: SECRET, **{each["kid"]: readers[each["alg"]].from_jwk(json.dumps(each)) for each in published}}
        for token, algorithm in zip(tokens, ("HS256", "RS256", "ES256", "EdDSA", "EdDSA")):
            key = keys[jwt.get_unverified_header(token).get("kid")]
            claims = jwt.decode(token, key, [algorithm], issuer="us", audience="orders")
            self.assertEqual(claims.pop("exp") - claims.pop("iat"), 900)
            self.assertEqual(claims, {**USER, "iss": "us", "aud": "orders"})
        for each in published:
            members = {name: value for name, value in each.items() if name not in ("kid", "alg", "use")}
            self.assertLessEqual(set(members), {"kty", "n", "e", "crv", "x", "y"})
            thumbprint = hashlib.sha256(json.dumps(members, sort_keys=True, separators=(",", ":")).encode())
            self.assertEqual(each["kid"], base64url(thumbprint.digest()))

    def test_the_cookie_has_the_format_that_the_manual_gives(self):
        now = int(time.time())
        head = b"\1" + os.urandom(16)
        plain = struct.pack(">qq", now, now + 600) + json.dumps(USER).encode()
        ours = base64url(head + cipher_for(head).encrypt(bytes(12), plain, COOKIE.encode()))
        with self.service() as server:
            known = fetch(server.urls[0], "/site/me", headers={"Cookie": f"{COOKIE}={ours}"})
            login = fetch(server.urls[0], "/site/me", "POST", known.body, headers={"Content-Type": "application/json"})
        self.assertEqual(json.loads(known.body), USER)
        theirs = base64.urlsafe_b64decode(login.headers["Set-Cookie"].split(";")[0].split("=")[1] + "==")
        plain = cipher_for(theirs[:17]).decrypt(bytes(12), theirs[17:], COOKIE.encode())
        issued, expires = struct.unpack(">qq", plain[:16])
        self.assertEqual((theirs[0], expires - issued, json.loads(plain[16:])), (1, 7 * 86400, USER))
        self.assertTrue(now <= issued <= time.time())

    def test_the_document_names_both_schemes(self):
        with self.service() as server:
            document = json.loads(fetch(server.urls[0], "/openapi.json").body)
        schemes = document["components"]["securitySchemes"]
        self.assertEqual((schemes["jwt"]["scheme"], schemes["jwt"]["bearerFormat"]), ("bearer", "JWT"))
        self.assertEqual((schemes["session"]["in"], schemes["session"]["name"]), ("cookie", COOKIE))
        self.assertEqual(document["paths"]["/own/me"]["get"]["security"], [{"jwt": []}])

    def test_a_request_its_step_and_its_call_reach_the_collector_at_shutdown(self):
        trace, caller = "ab" * 16, "cd" * 8
        began = time.time_ns()
        with self.service() as server:
            fetch(server.urls[0], "/work", headers={"traceparent": f"00-{trace}-{caller}-01"})
        (_, called, _), (path, fields, content) = self.collector.requests
        self.assertEqual((path, fields["Content-Type"], fields["X-Key"]),
                         ("/v1/traces", "application/json", "of the collector"))
        [resource] = json.loads(content)["resourceSpans"]
        self.assertEqual(attributes_of(resource["resource"]),
                         {"service.name": {"stringValue": "tokens"}, "service.version": {"stringValue": "1.2"}})
        step, request, call = spans = sorted(resource["scopeSpans"][0]["spans"], key=lambda span: span["kind"])
        self.assertEqual([(span["traceId"], span["kind"], span["name"], span["parentSpanId"]) for span in spans],
                         [(trace, 1, 'a "step"\n\ufffd', request["spanId"]), (trace, 2, "GET /work", caller),
                          (trace, 3, "GET", step["spanId"])])
        for span in spans:
            self.assertTrue(began <= int(span["startTimeUnixNano"]) <= int(span["endTimeUnixNano"]) <= time.time_ns())
        self.assertEqual(called["traceparent"], f"00-{trace}-{call['spanId']}-01")
        self.assertEqual(step["status"], {"code": 2, "message": "it went wrong"})
        self.assertEqual(attributes_of(step), {"flag": {"boolValue": True}, "count": {"intValue": str(-2**63)},
                                               "share": {"doubleValue": 0.25}, "endless": {"doubleValue": "Infinity"}})
        port = self.collector.server_port
        self.assertEqual(attributes_of(call), {
            "http.request.method": {"stringValue": "GET"}, "server.address": {"stringValue": "127.0.0.1"},
            "url.full": {"stringValue": f"http://127.0.0.1:{port}/missing"}, "server.port": {"intValue": str(port)},
            "http.response.status_code": {"intValue": "404"}, "error.type": {"stringValue": "404"}})


if __name__ == "__main__":
    unittest.main()
