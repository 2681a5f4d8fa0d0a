"""Finds the libraries' code that ends a future by hand, where it should report to the bridge."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LIBRARIES = ("core", "net", "postgres", "tls", "http", "websocket", "redis", "conf")

# A bare promise, a state of its own, or the right to write one.
BY_HAND = re.compile(r"\bmake_promise<|\bnew (\w+::)*state<|[.>](claim|release_promise)\(\)")

# A file or a folder, and why it is no adapter that bypasses the bridge.
EXEMPT = {
    "core/src/future": "the future and the bridge themselves",
    "core/include/xfuture/core/future.hpp": "futures that are complete at birth",
    "core/include/xfuture/core/promise.hpp": "the promise itself",
    "core/include/xfuture/core/bridge.hpp": "the bridge itself",
    "core/include/xfuture/core/detail/bridge_core.hpp": "the bridge itself",
    "core/include/xfuture/core/coroutine.hpp": "a coroutine is the producer of its own future",
    "core/include/xfuture/core/detail/combination.hpp": "a combinator is the producer of its own future",
    "core/src/graph": "the collector closes garbage",
    "core/internal/loop_operation.hpp": "gives its state to its bridge",
    "core/include/xfuture/core/channel.hpp": "gives its promise to a bridge if it has to wait",
    "core/include/xfuture/core/detail/pool_work.hpp": "gives its promise to a bridge",
    "core/src/sync/pool_work.cpp": "is a bridge, and reports a value that its function has stored",
    "core/include/xfuture/core/task_group.hpp": "tells that a member has started; the member is the operation",
    "core/src/loop/runtime.cpp": "tells threads to start and to stop",
    "http/src/testing/test_client.cpp": "a signal that never comes",
    "http/src/handlers/operations/metrics.cpp": "a signal that never comes",
    "http/src/message/written_body.cpp": "a future that is cancelled at birth",
    "http/src/listening/open_listener.hpp": "tells whoever accepts on it to stop",
    "http/src/server/server_core.cpp": "tells the workers of the server's stages",
    "http/src/server/server_core.hpp": "tells the workers of the server's stages",
    "http/src/server/worker.hpp": "tells the server that a worker has no connection left",
}


def files_that_end_futures_by_hand() -> list[Path]:
    sources = (path for library in LIBRARIES for path in (ROOT / library).rglob("*.[ch]pp"))
    return sorted(path.relative_to(ROOT) for path in sources if BY_HAND.search(path.read_text(encoding="utf-8")))


class OneBridgeTest(unittest.TestCase):
    def test_no_adapter_ends_a_future_by_hand(self) -> None:
        found = [str(path) for path in files_that_end_futures_by_hand() if not any(map(path.is_relative_to, EXEMPT))]
        self.assertEqual(found, [], "report to xf::bridge, or give the reason in EXEMPT")

    def test_each_exemption_is_needed(self) -> None:
        found = files_that_end_futures_by_hand()
        self.assertEqual([name for name in EXEMPT if not any(path.is_relative_to(name) for path in found)], [])


if __name__ == "__main__":
    unittest.main()
