"""Finds the includes and the system calls that break the project's layering."""

from __future__ import annotations

import graphlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# The modules that each module may include.
BELOW = {
    "core": (),
    "net": ("core",),
    "tls": ("core", "net"),
    "http": ("core", "net", "tls"),
    "websocket": ("core", "net", "tls", "http"),
    "api": ("core", "net", "tls", "http"),
    "postgres": ("core", "net"),
    "redis": ("core", "net", "tls", "http", "websocket"),
    "conf": ("core", "net", "tls", "http", "websocket", "api", "postgres", "redis"),
}
MODULES = tuple(BELOW)
PROGRAMS = ("tools", "examples", "tests/testbed")
ON_PUBLIC_API_ONLY = ("api", "postgres", "redis", "conf", *PROGRAMS)
STANDARD_LIBRARY_ONLY = ("core/src/future", "core/internal/blocker.hpp", "core/internal/brief_spin.hpp",
                         "core/internal/current_span.hpp", "core/internal/ending.hpp",
                         "core/internal/raising_category.hpp", "core/internal/utf8.hpp", "core/internal/wait_link.hpp")

DEPENDENCY = re.compile(r"(ares|asio|openssl|liburing|nghttp2|boost|nlohmann|simdjson|hiredis|libpq-fe)[/.]")
# The public headers that are named for a dependency, and so may include it.
GATEWAYS = {"xfuture/asio.hpp": "asio", "xfuture/asio": "asio", "xfuture/net/asio.hpp": "asio",
            "xfuture/http/json.hpp": "nlohmann",
            "xfuture/http/detail/json_readers.hpp": "nlohmann"}

# The other rooms that each room of the way through HTTP may include.
HTTP_ROOMS = {
    "message": (),
    "json": ("message", "content"),
    "machine": ("message",),
    "h1": ("message", "machine"),
    "h2": ("message", "machine"),
    "exchange": ("message", "machine"),
    "process": ("message",),
    "listening": ("process",),
    "server": ("message", "content", "machine", "h1", "h2", "exchange", "listening", "process"),
    "client": ("message", "content", "coding", "machine", "h1", "h2", "exchange"),
    "balancing": ("message",),
    "handlers": ("message", "content", "coding", "balancing"),
}
MACHINES = ("http/src/machine", "http/src/h1", "http/src/h2")
# All that a machine may take from outside the rooms. None of it knows a socket, a clock, a future or a handler.
FOR_MACHINES = re.compile(r"""core/include/xfuture/core/(bytes|error|detail/(byte_buffer|list|pool))\.hpp
  | http/include/xfuture/http/(headers|detail/(headers_access|version_code))\.hpp
  | http/internal/(scratch|websocket_key)\.hpp | net/internal/send_queue\.hpp""", re.VERBOSE)
# What other rooms may see of a version: enough to make its machine, and nothing to frame with.
MACHINE_HEADER = "machine.hpp"

PLATFORM_ROOMS = ("core/src/platform", "core/internal/platform", "net/src/platform")
# The sources of http that still ask Linux about files, memory and time themselves.
LINUX_IN_HTTP = ("date.cpp", "draft_file.cpp", "folder.cpp", "metrics.cpp", "open_file.cpp")
LINUX_ONLY = re.compile(
    r"""<(?:linux/\w+|liburing|sys/(?:eventfd|inotify|prctl|random|sendfile|signalfd|statfs|syscall|timerfd|vfs))\.h>
      | "/(?:proc|sys)/
      | (?<!\w)::(?:accept4|dup3|fallocate|getrandom|gettid|ioctl|madvise|pipe2|ppoll|p(?:read|write)v2|splice|statx)\b
      | \b(?:sigtimedwait|io_uring_\w+|pthread_\w+_np|sched_[gs]etaffinity)\b
      | \b(?:CLOCK_\w+_COARSE|MAP_NORESERVE|MAP_STACK|MSG_MORE|O_PATH|O_TMPFILE|POLLRDHUP|RWF_\w+|SIOC\w+
            |SOCK_CLOEXEC|SOCK_NONBLOCK|TCP_CORK|TCP_INFO|TCP_QUICKACK)\b""", re.VERBOSE)
EPOLL = re.compile(r"<sys/epoll\.h>|\bepoll_\w+")
COMMENT = re.compile(r"(?:^|\s)//.*")

INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
STANDARD_HEADER = re.compile(r"[a-z_]+")


@dataclass(frozen=True)
class File:
    """A file of the project, by its path from the root."""

    path: PurePosixPath

    @property
    def layer(self) -> str:
        return next((name for name in PROGRAMS if self.path.is_relative_to(name)), self.path.parts[0])

    def is_in(self, room: str) -> bool:
        return self.layer in MODULES and self.path.is_relative_to(f"{self.layer}/{room}")

    @property
    def room(self) -> str | None:
        return "/".join(self.path.parts[:3]) if self.is_in("src") and len(self.path.parts) > 3 else None

    @property
    def installed_as(self) -> str | None:
        return "/".join(self.path.parts[2:]) if self.is_in("include") else None

    @property
    def gateway_to(self) -> str | None:
        name = PurePosixPath(self.installed_as or "")
        return next((dependency for path, dependency in GATEWAYS.items() if name.is_relative_to(path)), None)

    @property
    def is_of_the_platform(self) -> bool:
        return any(self.path.is_relative_to(room) for room in PLATFORM_ROOMS)

    @property
    def is_of_the_future(self) -> bool:
        return any(self.path.is_relative_to(path) for path in STANDARD_LIBRARY_ONLY)


def find_violations(root: Path) -> list[str]:
    """One line for each offending include or call: "path:line: name: reason", and one for a cycle of rooms."""
    violations = []
    rooms: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for file in checked_files(root):
        for number, line in enumerate((root / file.path).read_text(encoding="utf-8").splitlines(), start=1):
            if breach := _judge_system_calls(file, COMMENT.sub("", line)):
                violations.append(f"{file.path}:{number}: {breach}")
                continue
            if (include := INCLUDE.match(line)) is None:
                continue
            target = _resolve(root, file, include[1])
            if target:
                reason = _judge_inside(file, target) or _judge_http_rooms(file, target)
            else:
                reason = _judge_outside(file, include[1])
            if reason:
                violations.append(f"{file.path}:{number}: {include[1]}: {reason}")
            if target and file.room and target.room and target.room != file.room:
                rooms.add(file.room, target.room)
    try:
        rooms.prepare()
    except graphlib.CycleError as cycle:
        violations.append(f"these rooms include each other: {', '.join(sorted(set(cycle.args[1])))}")
    return violations


def checked_files(root: Path) -> Iterator[File]:
    for layer in MODULES + PROGRAMS:
        for path in sorted((root / layer).rglob("*")):
            if path.suffix in (".cpp", ".hpp", ".ipp", ".h"):
                yield File(PurePosixPath(path.relative_to(root)))


def _resolve(root: Path, file: File, header: str) -> File | None:
    for folder in (str(file.path.parent), ".", *(f"{module}/include" for module in MODULES)):
        path = os.path.normpath(f"{folder}/{header}")
        if (root / path).is_file():
            return File(PurePosixPath(path))
    return None


def _judge_system_calls(file: File, code: str) -> str | None:
    if file.layer not in MODULES:
        return None
    if found := EPOLL.search(code):
        return f"{found[0]}: the loop waits on io_uring or on Asio"
    if file.is_of_the_platform or (file.layer == "http" and file.path.name in LINUX_IN_HTTP):
        return None
    found = LINUX_ONLY.search(code)
    return f"{found[0]}: only a platform room may use what is Linux's own" if found else None


def _judge_inside(file: File, target: File) -> str | None:
    if file.installed_as and not target.installed_as:
        return "a public header includes one that is not installed"
    if file.installed_as and target.gateway_to not in (None, file.gateway_to):
        return "a public header exposes a dependency"
    if file.is_of_the_future and not target.is_of_the_future:
        if not target.path.is_relative_to("core/include") or target.gateway_to:
            return "the future stands on the standard library alone"
    if target.is_of_the_platform and not file.is_of_the_platform:
        return "only a platform room may include one: use internal/platform.hpp"
    if target.layer == file.layer:
        return None

    if target.layer not in BELOW.get(file.layer, MODULES):
        return f"{target.layer} is not to the left of {file.layer}"
    if file.layer in ON_PUBLIC_API_ONLY and (not target.installed_as or "detail" in target.path.parts):
        return f"{file.layer} may use only the public API"
    if not target.is_in("include") and not target.is_in("internal"):
        return f"it is private to {target.layer}"
    return None


def _judge_http_rooms(file: File, target: File) -> str | None:
    if file.layer != "http" or file.room is None or target.room == file.room:
        return None
    if target.room is None:
        knows_too_much = file.room in MACHINES and not FOR_MACHINES.fullmatch(str(target.path))
        return "a machine knows no socket, clock, future or handler" if knows_too_much else None
    own, other = file.path.parts[2], target.path.parts[2]
    if other not in HTTP_ROOMS.get(own, (other,)):
        return f"{own} may not know {other}"
    if other in ("h1", "h2") and target.path.name != MACHINE_HEADER:
        return f"only {other} frames its messages"
    return None


def _judge_outside(file: File, header: str) -> str | None:
    if header.startswith("xfuture/"):
        return "there is no such header"
    dependency = DEPENDENCY.match(header)
    if file.installed_as and dependency and file.gateway_to != dependency[1]:
        return "a public header exposes a dependency"
    if dependency and dependency[1] == "nghttp2":
        return "nghttp2 is only for the tests"
    if file.is_of_the_future and not STANDARD_HEADER.fullmatch(header):
        return "the future stands on the standard library alone"
    return None
