"""Installs the packages that a folder of tests pins into the build tree, once, and runs none of their scripts."""

from __future__ import annotations

import fcntl
import shutil
import subprocess
from pathlib import Path

from programs import BIN

TESTS = Path(__file__).resolve().parent.parent


def copy_of(folder: str) -> Path:
    """Where `install` puts that folder of tests/, with its node_modules."""
    return BIN.parent / "tests" / folder


def install(folder: str) -> None:
    """Tests that share a folder may call this at the same time."""
    source, copy = TESTS / folder, copy_of(folder)
    copy.mkdir(parents=True, exist_ok=True)
    with (copy / "install.lock").open("w") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        for file in source.iterdir():
            if not (copy / file.name).exists() or (copy / file.name).read_bytes() != file.read_bytes():
                shutil.copy(file, copy)
        pinned, installed = (source / "package-lock.json").read_bytes(), copy / "node_modules/installed.lock"
        if not installed.exists() or installed.read_bytes() != pinned:
            subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund"], cwd=copy, check=True,
                           timeout=300)
            installed.write_bytes(pinned)
