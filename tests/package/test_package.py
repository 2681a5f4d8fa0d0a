"""Uses xfuture from outside its checkout: from what CPack makes of the tree XFUTURE_BUILD, and through FetchContent."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
import unittest
from functools import cache
from pathlib import Path

HERE = Path(__file__).resolve().parent
SOURCE = HERE.parents[1]
BUILD = Path(os.environ["XFUTURE_BUILD"])
CXX = os.environ["CXX"]
OPTIONAL = ["URING", "POSTGRES", "BROTLI", "ZSTD", "REDIS"]


def attempt(*command: object, **environment: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], env={**os.environ, **environment}, text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT)


def run(*command: object, **environment: str) -> str:
    outcome = attempt(*command, **environment)
    if outcome.returncode != 0:
        raise AssertionError(f"{outcome.args} failed:\n{outcome.stdout}")
    return outcome.stdout


def files_under(folder: Path) -> list[Path]:
    return sorted(path.relative_to(folder) for path in folder.rglob("*") if path.is_file())


@cache
def included_by(header: Path, root: Path) -> frozenset[Path]:
    direct = {root / name for name in re.findall(r"^#include <(xfuture/.*)>", header.read_text(), re.MULTILINE)}
    return frozenset(direct.union(*(included_by(each, root) for each in direct)))


def standard_library_of(compiler: str) -> Path:
    return Path(run(compiler, "-print-file-name=libstdc++.so").strip()).resolve()


class OutsideTest(unittest.TestCase):
    scratch: Path

    @classmethod
    def setUpClass(cls) -> None:
        folder = tempfile.TemporaryDirectory()
        cls.addClassCleanup(folder.cleanup)
        cls.scratch = Path(folder.name)

    def build(self, project: str, *options: str) -> Path:
        tree = self.scratch / project
        run("cmake", "-G", "Ninja", "-S", HERE / project, "-B", tree, *options)
        run("cmake", "--build", tree, "--parallel", 2)
        return tree

    def check_serves(self, program: Path) -> None:
        self.assertIn("hello, package", run(program))

    def check_both_serve(self, tree: Path) -> None:
        self.check_serves(tree / "consumer")
        self.check_serves(tree / "service")


class PackedTest(OutsideTest):
    prefix: Path

    @classmethod
    def setUpClass(cls) -> None:
        super().setUpClass()
        run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", cls.scratch)
        cls.prefix = cls.scratch / "moved prefix"
        cls.prefix.mkdir()
        run("tar", "--extract", "--strip-components=1", "-f", *cls.scratch.glob("*.tar.gz"), "-C", cls.prefix)

    def test_the_deb_holds_what_the_tarball_does(self) -> None:
        (deb,) = self.scratch.glob("*.deb")
        run("dpkg-deb", "--extract", deb, self.scratch / "deb")
        self.assertEqual(files_under(self.scratch / "deb/usr"), files_under(self.prefix))
        self.assertIn("libssl-dev", run("dpkg-deb", "--field", deb, "Depends"))

    def test_nothing_points_into_the_source_or_build_tree(self) -> None:
        described = [*self.prefix.rglob("*.cmake"), *self.prefix.rglob("*.pc")]
        self.assertTrue(described)
        for path in described:
            self.assertNotIn(f"{SOURCE}/", path.read_text(), path)
            self.assertNotIn(f"{BUILD}/", path.read_text(), path)

    def test_the_installed_headers_are_the_public_ones(self) -> None:
        public = sorted(header for folder in SOURCE.glob("*/include") for header in files_under(folder))
        self.assertEqual(files_under(self.prefix / "include"), public)

    def test_each_public_header_compiles_alone(self) -> None:
        include = self.prefix / "include"
        headers = [include / header for header in files_under(include) if "detail" not in header.parts]
        compiler = [CXX, "-std=c++20", "-w", "-I", include]
        # Most of the time goes to a few headers that many include. Each gets the largest of its own precompiled.
        common = {include / f"xfuture/{name}.hpp": self.scratch / f"{Path(name).name}.hpp"
                  for name in ("http/handler", "net/stream", "core/future", "core/error")}
        for shared, precompiled in common.items():
            precompiled.write_text(f'#include "{shared}"\n')
            run(*compiler, "-x", "c++-header", precompiled, "-c", "-o", f"{precompiled}.gch")
        for header in headers:
            choices = [["-include", common[each]] for each in common if each in included_by(header, include)]
            run(*compiler, *next(iter(choices), []), "-fsyntax-only", "-x", "c++", header)

    def test_the_programs_run(self) -> None:
        run(self.prefix / "bin/xfserve", "--check", SOURCE / "examples/demo/server.json")
        self.assertIn("--max-time", run(self.prefix / "bin/xfetch", "--help"))

    def test_find_package_gives_programs_that_serve(self) -> None:
        self.check_both_serve(self.build("consumer", f"-DCMAKE_PREFIX_PATH={self.prefix}"))

    def test_pkg_config_gives_programs_that_serve(self) -> None:
        (described,) = self.prefix.rglob("xfuture-http.pc")
        databases = ["postgres", "redis"]
        if not all(described.with_name(f"xfuture-{name}.pc").exists() for name in databases):
            databases = []
        for source, libraries in (("main", ["http", "graph"]), ("service", ["api", "conf", "websocket", *databases])):
            flags = run("pkg-config", "--cflags", "--libs", *(f"xfuture-{name}" for name in libraries),
                        PKG_CONFIG_PATH=str(described.parent))
            run(CXX, "-std=c++20", *(["-DWITH_DATABASES"] if databases else []), HERE / f"consumer/{source}.cpp",
                "-o", self.scratch / source, *shlex.split(flags))
            self.check_serves(self.scratch / source)

    @unittest.skipUnless(shutil.which("g++-12"), "there is no g++-12")
    def test_gcc_12_builds_a_program_without_coroutines_and_explains_one_with(self) -> None:
        if standard_library_of(CXX) != standard_library_of("g++-12"):
            self.skipTest("the libraries were built against a libstdc++ that g++-12 does not have")
        tree = self.build("old_gcc", f"-DCMAKE_PREFIX_PATH={self.prefix}", "-DCMAKE_CXX_COMPILER=g++-12")
        self.check_serves(tree / "consumer")


class FetchedTest(OutsideTest):
    def test_a_shared_build_without_optional_libraries_serves_as_a_subproject_and_installed(self) -> None:
        # A repository of its own, so that changes that are not yet committed are tested too.
        origin = self.scratch / "origin"
        shutil.copytree(SOURCE, origin, ignore=shutil.ignore_patterns("build", ".*"))
        for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=", "commit", "-m", "all"]):
            run("git", "-C", origin, *step, GIT_CONFIG_GLOBAL=os.devnull)

        tree = self.build("parent", f"-DORIGIN={origin.as_uri()}", "-DBUILD_SHARED_LIBS=ON", "-DXFUTURE_INSTALL=ON",
                          *(f"-DXFUTURE_USE_{name}=OFF" for name in OPTIONAL))
        self.check_both_serve(tree)

        run("cmake", "--install", tree, "--prefix", self.scratch / "first")
        prefix = (self.scratch / "first").rename(self.scratch / "moved")
        shutil.rmtree(tree)
        installed = self.build("consumer", f"-DCMAKE_PREFIX_PATH={prefix}")
        self.check_both_serve(installed)
        self.assertIn(str(prefix), run("ldd", installed / "consumer"))
        self.assertNotRegex(run("readelf", "--dynamic", *prefix.rglob("*.so")), "uring|libpq|brotli|zstd")

    def test_a_missing_library_is_named_with_its_package(self) -> None:
        outcome = attempt("cmake", "-G", "Ninja", "-S", SOURCE, "-B", self.scratch / "lacking",
                          "-DPKG_CONFIG_USE_CMAKE_PREFIX_PATH=OFF",
                          f"-DPKG_CONFIG_EXECUTABLE={shutil.which('pkg-config')}",
                          PKG_CONFIG_LIBDIR=str(self.scratch), PKG_CONFIG_PATH="")
        self.assertNotEqual(outcome.returncode, 0)
        self.assertRegex(" ".join(outcome.stdout.split()), "needs libcares.*Debian package: libc-ares-dev")


if __name__ == "__main__":
    unittest.main()
