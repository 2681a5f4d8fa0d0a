"""Checks the syntax of every C++ block of the README and the manual.

usage: compile_blocks.py COMPILER [FLAG...]

A block that has both an #include and main() is a whole program. It is compiled by itself, as a reader would paste it.
It may include an earlier block of its page whose first line names it, as in "// orders.hpp".

Any other block is a fragment. Its definitions go into a namespace, which the later fragments of its page can see, as
they can see what the programs before them define. Its other lines become the body of a function, but a specialisation
of a trait goes outside all namespaces. The names that fragments take for granted come from given.hpp.
"""

from __future__ import annotations

import re
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from manual import ROOT, Block, blocks_of, pages

FLAGS = ("-std=c++20", "-Werror", "-DASIO_NO_DEPRECATED", "-DASIO_HAS_CO_AWAIT",
         "-Wno-unknown-warning-option", "-Wno-subobject-linkage")  # g++ takes a page for a header

HEADER_NAME = re.compile(r"// (\w+\.hpp)$", re.MULTILINE)
INCLUDE = re.compile(r"^#include <(.*)>.*", re.MULTILINE)
OWN_INCLUDE = re.compile(r'^#include "(.*)".*', re.MULTILINE)
DIRECTIVE = re.compile(r"^#(include|pragma once).*", re.MULTILINE)
MAIN = re.compile(r"^int main\(", re.MULTILINE)
SPECIALISATION = re.compile(r"^template <>\nstruct [\w:]+<(\w+)> \{.*?^\};[^\n]*", re.MULTILINE | re.DOTALL)
DEFINITION = re.compile(
    r"""^(?: template\ <>\nstruct\ [\w:]+<\w+>\ \{ .*?^\};[^\n]*
           | (?:struct\ \w+[\w\ :]* | (?:inline\ )?[\w:<>]+\ \w+\([^()\[\]\n]*\))\ \{  # a struct or a function,
             (?: [^\n]*\}[^\n]* | .*?^\}[^\n]* )                              # on one line or on several
           | (?:using\ | namespace\ | inline\ | NLOHMANN_)[^\n]* )""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)

# Parsing the library's headers is most of the work, so one that several programs include is precompiled for them.
# The first that a program includes is taken, so the larger ones come first.
WORTH_PRECOMPILING = ("xfuture/api.hpp", "xfuture/http.hpp", "xfuture/net.hpp", "xfuture/core.hpp")
LEAST_SHARERS = 3


@dataclass(frozen=True)
class Program:
    block: Block
    headers: tuple[Block, ...]
    source: str

    def largest_header(self) -> str | None:
        included = INCLUDE.findall(self.source)
        return next((name for name in WORTH_PRECOMPILING if name in included), None)


def marked(block: Block, code: str, offset: int = 0) -> str:
    """Has the compiler report `code` at its place in the page, which is `offset` characters into the block."""
    line = block.line + block.text.count("\n", 0, offset)
    return f'#line {line} "{block.page.relative_to(ROOT)}"\n{code}\n'


def cpp_blocks(page: Path) -> list[Block]:
    blocks = blocks_of(page, "cpp")
    if len(blocks) != len(re.findall(r"```\s*(?:cpp|c\+\+)", page.read_text(encoding="utf-8"), re.IGNORECASE)):
        sys.exit(f"{page.relative_to(ROOT)}: a C++ block is not between unindented lines of ```cpp and ```")
    return blocks


def program_of(main: Block, earlier: list[Block]) -> Program:
    """Puts each header of the page in the place of its first #include."""
    named = {name[1]: block for block in earlier if (name := HEADER_NAME.match(block.text))}
    headers: list[Block] = []

    def expanded(block: Block) -> str:
        def header(found: re.Match[str]) -> str:
            if found[1] not in named:
                sys.exit(f"{block}: no earlier block of the page begins with // {found[1]}")
            if named[found[1]] in headers:
                return ""
            headers.append(named[found[1]])
            return expanded(headers[-1]).replace("#pragma once", "") + marked(block, "", found.start()).rstrip() + "\n"

        return marked(block, OWN_INCLUDE.sub(header, block.text))

    source = expanded(main)
    return Program(main, tuple(headers), source)


def programs_of(page: list[Block]) -> list[Program]:
    return [program_of(block, page[:index]) for index, block in enumerate(page)
            if MAIN.search(block.text) and DIRECTIVE.search(block.text)]


def hoisted(block: Block, code: str, offset: int, scopes: list[str]) -> str:
    """`code`, with the open namespaces `scopes` closed around each specialisation in it."""
    def outside(found: re.Match[str]) -> str:
        reopened = "".join(f"namespace {scope} {{ " for scope in scopes)
        return "}" * len(scopes) + f" using {'::'.join(scopes)}::{found[1]}; {found[0]}\n{reopened}\n" + marked(
            block, "", offset + found.end()).rstrip() + "\n"

    return marked(block, SPECIALISATION.sub(outside, code), offset)


def with_return(definition: str) -> str:
    """Inside a namespace, main() is an ordinary function and has to return."""
    return definition.removesuffix("}") + "return 0; }" if MAIN.match(definition) else definition


def fragment(block: Block, scopes: list[str]) -> str:
    unit = "".join(hoisted(block, with_return(found[0]), found.start(), scopes)
                   for found in DEFINITION.finditer(block.text))
    body = DIRECTIVE.sub("", DEFINITION.sub(lambda found: "\n" * found[0].count("\n"), block.text))
    if not body.strip():
        return unit
    is_of_main = re.search(r"^return ", body, re.MULTILINE)
    result, ending = ("int", "") if is_of_main else ("xf::xfuture<void>", "co_return;")
    return f"{unit}{result} statements(CAPTURED_NAMES) {{ {{\n{marked(block, body)}}} {ending} }}\n"


def unit_of_fragments(manual: list[list[Block]], programs: list[Program]) -> str:
    whole = {block for program in programs for block in (program.block, *program.headers)}
    includes, unit = '#include "tests/docs/given.hpp"\n', ""
    for number, page in enumerate(manual):
        last_fragment = max((index for index, block in enumerate(page) if block not in whole), default=-1)
        scopes = [f"given::page_{number}"]
        unit += f"namespace {scopes[0]} {{\n"
        for block in page[:last_fragment + 1]:
            includes += "".join(marked(block, found[0], found.start()) for found in INCLUDE.finditer(block.text))
            scopes.append("block")
            unit += "namespace block {\n"
            if block in whole:
                unit += hoisted(block, DIRECTIVE.sub("", MAIN.split(block.text)[0]), 0, scopes)
            else:
                unit += fragment(block, scopes)
        unit += "}" * len(scopes) + "\n"
    return includes + unit


def precompile(compiler: list[str], header: str, folder: Path) -> list[str]:
    """Gives the flags that use it. Both clang and g++ look for the .gch beside an -include."""
    wrapper = folder / Path(header).name
    wrapper.write_text(f"#include <{header}>\n", encoding="utf-8")
    is_clang = "clang" in subprocess.check_output([compiler[0], "--version"], encoding="utf-8")
    subprocess.run([*compiler, *(["-fpch-instantiate-templates"] if is_clang else []), "-x", "c++-header", wrapper,
                    "-c", "-o", f"{wrapper}.gch"], check=True)
    return ["-include", str(wrapper)]


def compiles(command: list[str], source: str) -> bool:
    return subprocess.run([*command, "-fsyntax-only", "-x", "c++", "-"], input=source, encoding="utf-8",
                          cwd=ROOT).returncode == 0


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    manual = [cpp_blocks(page) for page in pages()]
    programs = [program for page in manual for program in programs_of(page)]
    if not programs:
        sys.exit("the manual has no whole program")
    compiler = [sys.argv[1], *(f"-I{folder}" for folder in sorted(ROOT.glob("*/include"))), *sys.argv[2:], *FLAGS]

    faults = []
    if not compiles([*compiler, f"-I{ROOT}"], unit_of_fragments(manual, programs)):
        faults.append("a fragment does not compile; a name that it takes for granted belongs in tests/docs/given.hpp")
    sharers = Counter(program.largest_header() for program in programs)
    with tempfile.TemporaryDirectory() as folder:
        flags = {header: precompile(compiler, header, Path(folder)) if header and count >= LEAST_SHARERS else []
                 for header, count in sharers.items()}
        faults += [f"{program.block}: this program does not compile with only what it includes" for program in programs
                   if not compiles([*compiler, *flags[program.largest_header()]], program.source)]
    if faults:
        sys.exit("\n".join(faults))
    print(f"{sum(map(len, manual))} blocks compile, {len(programs)} of them as whole programs")


if __name__ == "__main__":
    main()
