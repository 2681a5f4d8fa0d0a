"""What a greedy peer makes a real server hold, by the server's resident memory."""

import resource
import tempfile
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import greedy_peers as peers
from greedy_peers import MIB, ROWS, Service, status_after
from h2_frames import Connection
from programs import BIN

FOR_A_CONNECTION = 96 * MIB
FOR_A_STALLED_STREAM = 128 << 10
CROWD = 1000


def statuses_of(peer: Connection) -> Counter[int]:
    peer.sync()
    return Counter(peer.statuses.values())


class FairShares(unittest.TestCase):
    folder: Path

    @classmethod
    def setUpClass(cls) -> None:
        cls.folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        peers.make_site(cls.folder)
        most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))

    def check_answers(self, service: Service) -> None:
        service.await_rest()
        self.assertIsNone(service.process.poll(), "the server has died")
        with service.connect() as light:
            self.assertEqual(status_after(light), 200)

    @contextmanager
    def playing(self, name: str, most: int = FOR_A_CONNECTION) -> Iterator[tuple[Service, Any]]:
        """Yields once the row has been played, and has made the server's memory grow by no more than `most`."""
        row = ROWS[name]
        with peers.serving(BIN, self.folder, row.program, row.address_space, row.limits) as service:
            with service.connect() as first:  # brings in the code that any request needs
                status_after(first, peers.head("GET", "/bytes/100000"))
            before = service.memory()
            played = row.play(service)
            self.check_answers(service)
            self.growth = service.memory("VmHWM") - before
            print(f"{name}: {self.growth >> 10} KiB")
            self.assertLessEqual(self.growth, most)
            yield service, played

    def test_brotli_uploads(self) -> None:
        with self.playing("brotli-uploads") as (_, peer):
            self.assertEqual(set(statuses_of(peer)), {503})
            self.assertLess(len(peer.ended), peers.STREAMS)
            self.assertGreater(self.growth, 15 * MIB)

    def test_deflated_messages(self) -> None:
        with self.playing("deflated-messages") as (_, peer):
            self.assertEqual(statuses_of(peer), {200: peers.STREAMS})
            self.assertGreater(self.growth, 15 * MIB)

    def test_unread_zstd_answers(self) -> None:
        with self.playing("zstd-answers") as (_, peer):
            self.assertEqual(statuses_of(peer), {200: peers.STREAMS})

    def test_unread_brotli_answers_in_little_address_space(self) -> None:
        with self.playing("brotli-answers", 3 * FOR_A_CONNECTION) as (_, three):
            self.assertGreater(sum(statuses_of(peer)[200] for peer in three), 0)

    def test_json(self) -> None:
        for name, status in ("json-bomb", 413), ("largest-json", 200):
            with self.subTest(name), self.playing(name) as (_, peer):
                self.assertEqual(status_after(peer, b""), status)

    @contextmanager
    def stalling(self, name: str) -> Iterator[Any]:
        """Plays the row twice, since the first time also fills the server's pool of free blocks."""
        with self.playing(name) as (service, _):
            before = service.memory()
            played = ROWS[name].play(service)
            self.check_answers(service)
            for_each = (service.memory() - before) // peers.STALLED
            print(f"{name}: {for_each >> 10} KiB for each further one")
            self.assertLessEqual(for_each, FOR_A_STALLED_STREAM)
            yield played

    def test_stalled_downloads(self) -> None:
        with self.stalling("stalled-downloads") as readers:
            self.assertEqual({reader.recv(12) for reader in readers}, {b"HTTP/1.1 200"})

    def test_stalled_streams(self) -> None:
        with self.stalling("stalled-streams") as peer:
            self.assertEqual(statuses_of(peer), {200: peers.STALLED})

    def test_websockets_leave_connections_to_others(self) -> None:
        with self.playing("websockets") as (service, peer):
            self.assertIn(200, statuses_of(peer))
            self.assertEqual([status_after(service.connect()) for _ in range(3)], [200] * 3)

    def test_pipelined_requests(self) -> None:
        for name in "heads", "gets":
            with self.subTest(name), self.playing(name) as (_, compressed):
                self.assertEqual(compressed, peers.PIPELINED)

    def test_abandoned_listings_are_not_made(self) -> None:
        with self.playing("listings") as (service, _):
            for_all_abandoned = service.cpu_ticks()
            reader = service.connect()
            for _ in range(20):
                self.assertEqual(status_after(reader, peers.head("GET", "/files/many/")), 200)
            self.assertLess(for_all_abandoned, service.cpu_ticks() - for_all_abandoned)

    def check_crowd(self, program: str, *kinds: Callable[[Service], object]) -> None:
        with peers.serving(BIN, self.folder, program, 512 * MIB) as service:
            for number in range(CROWD):
                kinds[number % len(kinds)](service)
            self.check_answers(service)
            print(f"a crowd at {program}: {service.memory('VmHWM') >> 20} MiB")

    def test_a_crowd_of_senders(self) -> None:
        self.check_crowd("testbed", peers.brotli_uploads, peers.json_bomb,
                         lambda service: peers.deflated_messages(service, waits_for_windows=False))

    def test_a_crowd_of_stalled_readers(self) -> None:
        self.check_crowd("xfserve", peers.stalled_download, lambda service: peers.unread_answers(service, "zstd"),
                         lambda service: peers.unread_answers(service, "br"))


if __name__ == "__main__":
    unittest.main()
