"""Pebble, an ACME authority for tests, with a DNS server that puts every name on 127.0.0.1. All stays on loopback."""

from __future__ import annotations

import json
import os
import ssl
import subprocess
from typing import Any

from http_calls import fetch
from programs import ProgramTest, free_port, is_listening

NO_CHECK_TIME = 0x200000  # OpenSSL's X509_V_FLAG_NO_CHECK_TIME


class Pebble:
    """It checks HTTP-01 on `http_port` and TLS-ALPN-01 on `tls_port`, so the server under test must listen there.
    It is down until `start`, and ends with the test."""

    def __init__(self, test: ProgramTest) -> None:
        ports = [free_port() for _ in range(6)]
        self.http_port, self.tls_port, self.port, self._management, self._dns, self._dns_management = ports
        self.directory = f"https://127.0.0.1:{self.port}/dir"
        self.identity = {part: test.site / name for part, name in test.make_certificate("pebble").items()}
        self.roots = test.folder / "pebble-roots.pem"  # of every start, since each makes a new one
        self._log = test.folder / "pebble.log"
        self._test = test
        self._processes: list[subprocess.Popen[bytes]] = []
        # The programs that the test starts must reach it directly.
        os.environ["no_proxy"] = "*"
        test.addCleanup(self.stop)

    def settings(self, **more: object) -> dict[str, Any]:
        """The value of "acme" in xfserve's file."""
        return {"agree_to_terms": True, "storage": "certificates", "directory": self.directory,
                "ca": str(self.identity["cert"]), **more}

    def start(self, life: int = 90 * 86400, rejected_nonces: int = 0) -> None:
        """Its certificates last `life` seconds, and it rejects that percentage of good nonces. It has no accounts."""
        config = self._test.folder / "pebble.json"
        config.write_text(json.dumps({"pebble": {
            "listenAddress": f"127.0.0.1:{self.port}", "managementListenAddress": f"127.0.0.1:{self._management}",
            "certificate": str(self.identity["cert"]), "privateKey": str(self.identity["key"]),
            "httpPort": self.http_port, "tlsPort": self.tls_port, "certificateValidityPeriod": life}}))
        # Each server of the mock that is not switched off, or given an address, listens on every interface.
        self._run(["pebble-challtestsrv", "-dns01", f"127.0.0.1:{self._dns}", "-http01", "", "-https01", "",
                   "-tlsalpn01", "", "-management", f"127.0.0.1:{self._dns_management}",
                   "-defaultIPv4", "127.0.0.1", "-defaultIPv6", ""], {}, [self._dns, self._dns_management])
        # On several threads it can deadlock: showing an order takes its read lock twice, while issuing takes the other.
        self._run(["pebble", "-strict", "-config", str(config), "-dnsserver", f"127.0.0.1:{self._dns}"],
                  {"GOMAXPROCS": "1", "PEBBLE_VA_NOSLEEP": "1", "PEBBLE_WFE_NONCEREJECT": str(rejected_nonces)},
                  [self.port, self._management])
        with self.roots.open("ab") as roots:
            roots.write(fetch(f"https://127.0.0.1:{self._management}", "/roots/0", ca_file=self.identity["cert"]).body)

    def stop(self) -> None:
        while self._processes:
            process = self._processes.pop()
            process.kill()
            process.wait()

    def misdirect(self, name: str) -> None:
        """Puts the name on another address of loopback, where its challenges fail."""
        record = json.dumps({"host": name, "addresses": ["127.0.0.2"]}).encode()
        self._test.assertEqual(fetch(f"http://127.0.0.1:{self._dns_management}", "/add-a", "POST", record).status, 200)

    def trusting(self, check_dates: bool = True) -> ssl.SSLContext:
        """For a client of the certificates that it has issued."""
        context = ssl.create_default_context(cafile=self.roots)
        if not check_dates:
            context.verify_flags |= ssl.VerifyFlags(NO_CHECK_TIME)
        return context

    def log(self) -> str:
        return self._log.read_text()

    def issued(self) -> int:
        return self.log().count("Issued certificate serial")

    def _run(self, command: list[str], variables: dict[str, str], ports: list[int]) -> None:
        with self._log.open("ab") as log:
            process = subprocess.Popen(command, env={"PATH": os.environ["PATH"], **variables}, stdout=log, stderr=log)
        self._processes.append(process)
        self._test.await_start(command[0], process, lambda: all(map(is_listening, ports)))
