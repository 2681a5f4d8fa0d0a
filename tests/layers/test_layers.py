"""Holds the project to its layering, and shows on a made-up tree that each rule can fail."""

import tempfile
import unittest
from pathlib import Path

from layers import checked_files, find_violations

HEADERS = (
    "core/include/xfuture/asio.hpp", "core/include/xfuture/core/a.hpp", "core/include/xfuture/core/detail/a.hpp",
    "core/internal/a.hpp", "core/src/loop/a.hpp", "core/src/future/a.hpp",
    "net/include/xfuture/net/a.hpp", "net/internal/a.hpp", "net/src/a.hpp",
    "core/internal/platform/a.hpp", "net/src/platform/a.hpp",
    "http/src/h1/machine.hpp", "http/src/h1/writer.hpp", "http/src/machine/a.hpp", "http/src/exchange/a.hpp",
    "http/src/server/a.hpp",
    "http/include/xfuture/http/json.hpp", "conf/src/a.hpp", "tools/a.hpp", "tests/support/a.hpp",
    "api/include/xfuture/api/a.hpp", "postgres/include/xfuture/postgres.hpp", "redis/include/xfuture/redis.hpp",
)

ALLOWED = (
    ("net/src/x.cpp", "<xfuture/core/detail/a.hpp>"),
    ("net/src/x.cpp", '"core/internal/a.hpp"'),
    ("net/src/x.cpp", '"net/src/a.hpp"'),
    ("net/internal/x.hpp", "<asio/io_context.hpp>"),
    ("net/include/xfuture/net/x.hpp", "<xfuture/core/detail/a.hpp>"),
    ("core/include/xfuture/asio.hpp", "<asio/io_context.hpp>"),
    ("http/include/xfuture/http/json.hpp", "<nlohmann/json.hpp>"),
    ("core/src/future/x.cpp", "<string_view>"),
    ("core/src/future/x.cpp", "<xfuture/core/detail/a.hpp>"),
    ("core/src/future/x.cpp", '"core/src/future/a.hpp"'),
    ("net/include/xfuture/net/asio.hpp", "<asio/write.hpp>"),
    ("net/src/platform/x.cpp", "<sys/sendfile.h>"),
    ("net/src/platform/x.cpp", '"core/internal/platform/a.hpp"'),
    ("http/src/h2/x.cpp", '"http/src/machine/a.hpp"'),
    ("http/src/client/x.cpp", '"http/src/h1/machine.hpp"'),
    ("conf/src/x.cpp", '"conf/src/a.hpp"'),
    ("conf/src/x.cpp", "<xfuture/api/a.hpp>"),
    ("conf/src/x.cpp", "<xfuture/redis.hpp>"),
    ("examples/x.cpp", "<xfuture/postgres.hpp>"),
    ("api/src/json/x.cpp", "<simdjson.h>"),
    ("tools/x.cpp", '"a.hpp"'),
    ("tools/x.cpp", "<CLI/CLI.hpp>"),
    ("tests/testbed/x.cpp", "<xfuture/http/json.hpp>"),
)

REFUSED = (
    ("http/src/message/x.cpp", '"http/src/machine/a.hpp"', "may not know"),
    ("http/src/h2/x.cpp", '"http/src/h1/machine.hpp"', "may not know"),
    ("http/src/h2/x.cpp", '"net/internal/a.hpp"', "knows no socket"),
    ("http/src/h2/x.cpp", "<nghttp2/nghttp2.h>", "only for the tests"),
    ("http/src/exchange/x.cpp", '"http/src/h1/machine.hpp"', "may not know"),
    ("http/src/exchange/x.cpp", '"http/src/server/a.hpp"', "may not know"),
    ("http/src/client/x.cpp", '"http/src/h1/writer.hpp"', "frames its messages"),
    ("http/src/handlers/proxy/x.cpp", '"http/src/exchange/a.hpp"', "may not know"),
    ("core/src/loop/x.cpp", "<xfuture/net/a.hpp>", "not to the left"),
    ("core/internal/x.hpp", '"net/internal/a.hpp"', "not to the left"),
    ("net/src/x.cpp", '"tests/support/a.hpp"', "not to the left"),
    ("examples/x.cpp", '"tools/a.hpp"', "not to the left"),
    ("tests/testbed/x.cpp", '"tests/support/a.hpp"', "not to the left"),
    ("net/src/x.cpp", '"core/src/loop/a.hpp"', "private to core"),
    ("net/src/x.cpp", "<core/src/loop/a.hpp>", "private to core"),
    ("net/src/x.cpp", '"../../core/src/loop/a.hpp"', "private to core"),
    ("net/src/x.cpp", "<xfuture/net/missing.hpp>", "no such header"),
    ("net/include/xfuture/net/x.hpp", '"net/src/a.hpp"', "not installed"),
    ("net/include/xfuture/net/x.hpp", '"core/internal/a.hpp"', "not installed"),
    ("net/include/xfuture/net/x.hpp", "<asio.hpp>", "exposes a dependency"),
    ("net/include/xfuture/net/x.hpp", "<openssl/ssl.h>", "exposes a dependency"),
    ("net/include/xfuture/net/x.hpp", "<boost/context/fiber.hpp>", "exposes a dependency"),
    ("net/include/xfuture/net/detail/x.hpp", "<liburing.h>", "platform room"),
    ("net/src/driver/x.cpp", "<linux/sockios.h>", "platform room"),
    ("tls/src/platform/x.cpp", "<sys/random.h>", "platform room"),
    ("net/src/x.cpp", '"net/src/platform/a.hpp"', "platform room"),
    ("net/src/x.cpp", '"core/internal/platform/a.hpp"', "platform room"),
    ("core/src/platform/x.cpp", "<sys/epoll.h>", "on Asio"),
    ("http/include/xfuture/http/x.hpp", "<nlohmann/json_fwd.hpp>", "exposes a dependency"),
    ("http/include/xfuture/http.hpp", "<xfuture/http/json.hpp>", "exposes a dependency"),
    ("http/include/xfuture/http/json.hpp", "<asio.hpp>", "exposes a dependency"),
    ("core/src/future/x.cpp", "<unistd.h>", "standard library"),
    ("core/src/future/x.cpp", "<xfuture/asio.hpp>", "standard library"),
    ("core/src/future/x.cpp", '"core/internal/a.hpp"', "standard library"),
    ("conf/src/x.cpp", '"net/internal/a.hpp"', "public API"),
    ("api/src/x.cpp", '"net/internal/a.hpp"', "public API"),
    ("postgres/src/x.cpp", "<xfuture/core/detail/a.hpp>", "public API"),
    ("redis/src/x.cpp", '"core/internal/a.hpp"', "public API"),
    ("postgres/src/x.cpp", "<xfuture/http/json.hpp>", "not to the left"),
    ("redis/src/x.cpp", "<xfuture/api/a.hpp>", "not to the left"),
    ("api/src/x.cpp", "<xfuture/postgres.hpp>", "not to the left"),
    ("api/include/xfuture/api/x.hpp", "<simdjson.h>", "exposes a dependency"),
    ("tools/x.cpp", '"conf/src/a.hpp"', "public API"),
    ("examples/x.cpp", "<xfuture/core/detail/a.hpp>", "public API"),
    ("tests/testbed/x.cpp", '"net/internal/a.hpp"', "public API"),
)

LINUX_CALLS = ("::accept4(socket, nullptr, nullptr, 0);", "::socket(family, type | SOCK_NONBLOCK, 0);",
               'std::ifstream status("/proc/self/status");')


def violations_in_made_up_tree(path: str, header: str) -> list[str]:
    return violations_of_line(path, f"#include {header}")


def violations_of_line(path: str, line: str) -> list[str]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name in (*HEADERS, path):
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).touch()
        (root / path).write_text(f"#include <vector>\n{line}\n")
        return find_violations(root)


class Layers(unittest.TestCase):
    def test_the_project_keeps_to_its_layers(self) -> None:
        root = Path(__file__).resolve().parents[2]
        self.assertTrue(list(checked_files(root)))
        violations = find_violations(root)
        self.assertFalse(violations, "\n" + "\n".join(violations))

    def test_sound_includes_pass(self) -> None:
        for path, header in ALLOWED:
            with self.subTest(path=path, header=header):
                self.assertEqual(violations_in_made_up_tree(path, header), [])

    def test_only_a_platform_room_makes_the_calls_of_linux(self) -> None:
        for call in LINUX_CALLS:
            with self.subTest(call=call):
                self.assertEqual(violations_of_line("net/src/platform/x.cpp", call), [])
                self.assertEqual(violations_of_line("net/src/x.cpp", f"// {call}"), [])
                found = "".join(violations_of_line("net/src/x.cpp", call))
                self.assertRegex(found, "^net/src/x.cpp:2: .*platform room")

    def test_a_cycle_of_rooms_is_named(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            for room, other in ("ab", "ba"):
                Path(folder, "net/src", room).mkdir(parents=True)
                Path(folder, "net/src", room, "x.hpp").write_text(f'#include "net/src/{other}/x.hpp"\n')
            self.assertEqual(find_violations(Path(folder)), ["these rooms include each other: net/src/a, net/src/b"])

    def test_each_breach_is_named_with_its_place(self) -> None:
        for path, header, reason in REFUSED:
            with self.subTest(path=path, header=header):
                violations = violations_in_made_up_tree(path, header)
                self.assertEqual(len(violations), 1)
                self.assertIn(f"{path}:2: ", violations[0])
                self.assertIn(reason, violations[0])


if __name__ == "__main__":
    unittest.main()
