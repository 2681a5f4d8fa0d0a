"""Makes a configuration that was written for another machine loadable on this one."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from programs import ProgramTest

ROOT = Path(__file__).resolve().parents[2]
SECRET = "secret"
HTPASSWD = "ann:$apr1$salt$" + "A" * 22


def parse_with_comments(text: str) -> Any:
    return json.loads(re.sub(r'("(?:\\.|[^"\\])*")|//[^\n]*|/\*.*?\*/', lambda found: found[1] or "", text, flags=re.S))


def named_files(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """The key and the path of each file, folder or variable that `value` names."""
    if isinstance(value, list):
        for item in value:
            yield from named_files(item, key)
    elif isinstance(value, dict) and key not in ("app", "set", "resource"):
        for name, member in value.items():
            if not isinstance(member, str):
                yield from named_files(member, name)
            elif key == "error_pages":
                yield "file", member
            elif name == "fallback":
                yield "file", f"{value['root']}/{member}"
            elif name in ("cert", "key", "ca", "client_ca", "root", "htpasswd", "storage", "env", "file",
                          "password_file", "key_password_file", "pid_file"):
                yield name, member


class ConfigurationTest(ProgramTest):
    def install(self, text: str) -> str:
        """Saves it in a new site/, with a stand-in for all that it names. Absolute paths move into that folder."""
        shutil.rmtree(self.site)
        self.site.mkdir()
        for key, name in named_files(parse_with_comments(text)):
            if key == "env":
                os.environ[name] = SECRET
                continue
            text = text.replace(json.dumps(name), json.dumps(name.lstrip("/")))
            path = self.site / name.lstrip("/")
            (path if key == "root" else path.parent).mkdir(parents=True, exist_ok=True)
            if key in ("cert", "key", "ca", "client_ca"):
                path.write_text(self.key_and_certificate())
            elif key not in ("root", "storage"):
                path.write_text(HTPASSWD if key == "htpasswd" else SECRET)
        return self.save(text.encode())

    def key_and_certificate(self) -> str:
        if not (self.folder / "own.pem").exists():
            self.make_certificate("../own")
        return (self.folder / "own.key").read_text() + (self.folder / "own.pem").read_text()

    def check(self, file: str) -> None:
        """Fails on a refusal or a warning, unless the file needs Redis and this build has none."""
        outcome = self.run_program("xfserve", "--check", file)
        if "this build has no Redis client" not in outcome.stderr:
            self.assertEqual((outcome.stderr, outcome.stdout), ("", f"{file} is valid\n"))
