"""Uses xfuture from outside its checkout: from what CPack makes of the tree XFUTURE_BUILD, and through FetchContent."""

import os
import shlex
import shutil
import subprocess
import tempfile
import unittest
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
        # Most of the time goes to one header that most include. Those that do get it precompiled.
        common = self.scratch / "common.hpp"
        common.write_text("#include <xfuture/core/future.hpp>\n")
        run(*compiler, "-x", "c++-header", common, "-o", f"{common}.gch")
        for header in headers:
            has_it = "core/future.hpp" in run(*compiler, "-MM", "-x", "c++", header) and header.name != "future.hpp"
            run(*compiler, *(["-include", common] if has_it else []), "-fsyntax-only", "-x", "c++", header)

    def test_the_programs_run(self) -> None:
        run(self.prefix / "bin/xfserve", "--check", SOURCE / "examples/demo/server.json")
        self.assertIn("--max-time", run(self.prefix / "bin/xfetch", "--help"))

    def test_find_package_gives_a_program_that_serves(self) -> None:
        self.check_serves(self.build("consumer", f"-DCMAKE_PREFIX_PATH={self.prefix}") / "consumer")

    def test_pkg_config_gives_a_program_that_serves(self) -> None:
        (described,) = self.prefix.rglob("xfuture-http.pc")
        flags = run("pkg-config", "--cflags", "--libs", "xfuture-http", "xfuture-graph",
                    PKG_CONFIG_PATH=str(described.parent))
        run(CXX, "-std=c++20", HERE / "consumer/main.cpp", "-o", self.scratch / "by_hand", *shlex.split(flags))
        self.check_serves(self.scratch / "by_hand")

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
        self.check_serves(tree / "consumer")

        run("cmake", "--install", tree, "--prefix", self.scratch / "first")
        prefix = (self.scratch / "first").rename(self.scratch / "moved")
        shutil.rmtree(tree)
        consumer = self.build("consumer", f"-DCMAKE_PREFIX_PATH={prefix}") / "consumer"
        self.check_serves(consumer)
        self.assertIn(str(prefix), run("ldd", consumer))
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
