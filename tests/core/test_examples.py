"""Runs the examples of jobs, embedding and step functions, whose folder is the first argument."""

from __future__ import annotations

import os
import pwd
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

PROGRAMS = Path(sys.argv.pop(1))
PATIENCE = 60
# libpq takes its defaults from these, and they could name another server.
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith("PG")}


def run(program: str, *arguments: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(PROGRAMS / program), *arguments], capture_output=True, text=True, timeout=PATIENCE,
                          env=ENVIRONMENT)


class ExampleTest(unittest.TestCase):
    def lines_of(self, program: str) -> list[str]:
        ended = run(program)
        self.assertEqual((ended.returncode, ended.stderr), (0, ""))
        return [line.strip() for line in ended.stdout.splitlines()]

    def test_jobs_interleave_only_once_their_function_waits(self) -> None:
        self.assertEqual(self.lines_of("jobs"), [
            "from the cache:", "Ann asks", "Ann pays 370 cents", "Bob asks", "Bob pays 400 cents",
            "from the loader:", "Ann asks", "Bob asks", "Bob pays 400 cents", "Ann pays 370 cents"])

    def test_values_and_cancellation_cross_between_asio_and_futures(self) -> None:
        self.assertEqual(self.lines_of("inside_asio"), ["the answer is 42", "the slow answer was cancelled"])


def server_programs() -> Path:
    """Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if found is None:
        raise FileNotFoundError("there is no initdb. Debian package: postgresql")
    return Path(found).resolve().parent


class PostgresTest(unittest.TestCase):
    """Has a server of its own, which listens only on a socket in a private folder."""

    folder: str

    @classmethod
    def setUpClass(cls) -> None:
        temporary = tempfile.TemporaryDirectory()
        cls.addClassCleanup(temporary.cleanup)
        cls.folder = temporary.name
        launch: dict[str, Any] = {"cwd": cls.folder, "env": ENVIRONMENT, "text": True}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            account = pwd.getpwnam("nobody")
            os.chown(cls.folder, account.pw_uid, account.pw_gid)
            launch.update(user=account.pw_uid, group=account.pw_gid, extra_groups=[])

        programs = server_programs()
        subprocess.run([programs / "initdb", "--pgdata=data", "--username=tester", "--auth=trust", "--locale=C",
                        "--no-sync"], check=True, stdout=subprocess.DEVNULL, **launch)
        server = subprocess.Popen([programs / "postgres", "-D", "data", "-k", cls.folder, "-h", "", "-F"],
                                  stderr=subprocess.PIPE, **launch)
        cls.addClassCleanup(server.communicate)
        cls.addClassCleanup(server.send_signal, signal.SIGINT)
        assert server.stderr is not None
        log = ""
        while "ready to accept connections" not in log:
            line = server.stderr.readline()
            assert line, f"the server did not start:\n{log}"
            log += line

    def ask(self, *queries: str, database: str = "postgres") -> tuple[int, str]:
        ended = run("postgres", f"host='{self.folder}' user=tester dbname={database}", *queries)
        return ended.returncode, ended.stdout + ended.stderr

    def test_a_query_gives_its_rows(self) -> None:
        self.assertEqual(self.ask("select n, n * n from generate_series(1, 3) n"), (0, "1\t1\n2\t4\n3\t9\n"))

    def test_a_large_query_and_a_large_answer_take_many_steps(self) -> None:
        word = "x" * 100_000
        self.assertEqual(self.ask(f"select repeat('{word}', 20)"), (0, word * 20 + "\n"))

    def test_queries_run_side_by_side(self) -> None:
        wait_for_the_other = "do $$ begin while not exists (select from pg_largeobject_metadata) loop end loop; end $$"
        self.assertEqual(self.ask(wait_for_the_other, "select lo_create(7)"), (0, "7\n"))

    def test_a_failed_query_cancels_the_others_and_says_why(self) -> None:
        self.assertEqual(self.ask("select pg_sleep(3600)", "select 1 / 0"), (1, "query: ERROR:  division by zero\n"))

    def test_a_refused_connection_says_why(self) -> None:
        status, output = self.ask("select 1", database="missing")
        self.assertEqual(status, 1)
        self.assertRegex(output, '^connect: .*database "missing" does not exist')


if __name__ == "__main__":
    unittest.main()
