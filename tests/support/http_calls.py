"""Requests with Python's own client."""

from __future__ import annotations

import ssl
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from pathlib import Path

from programs import PATIENCE


@dataclass
class Answer:
    status: int
    headers: HTTPMessage
    body: bytes


def connect(url: str, ca_file: Path | None = None) -> HTTPConnection:
    scheme, address = url.split("://")
    if scheme == "http":
        return HTTPConnection(address, timeout=PATIENCE)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if ca_file:
        context.load_verify_locations(ca_file)
    else:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    return HTTPSConnection(address, timeout=PATIENCE, context=context)


def fetch(url: str, target: str = "/", method: str = "GET", body: bytes | None = None,
          ca_file: Path | None = None, headers: dict[str, str] | None = None) -> Answer:
    with closing(connect(url, ca_file)) as connection:
        connection.request(method, target, body, headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())
