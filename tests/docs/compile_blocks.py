"""Checks the syntax of every C++ block of the manual, in one run of the compiler.

usage: compile_blocks.py COMPILER [FLAG...]

A block's definitions go into a namespace, which the later blocks of its page can see. Its other lines become the body
of a function, but a specialisation of a trait goes outside all namespaces. The names that blocks take for granted
come from given.hpp.
"""

from __future__ import annotations

import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FLAGS = ("-std=c++20", "-fsyntax-only", "-Werror", "-DASIO_NO_DEPRECATED", "-DASIO_HAS_CO_AWAIT",
         "-Wno-unknown-warning-option", "-Wno-subobject-linkage")  # g++ takes a page for a header

BLOCK = re.compile(r"^```cpp\n(.*?)^```$", re.MULTILINE | re.DOTALL)
INCLUDE = re.compile(r"^#include <.*", re.MULTILINE)
# A quoted header is an earlier block of the same page.
DIRECTIVE = re.compile(r"^#(include|pragma once).*", re.MULTILINE)
DEFINITION = re.compile(
    r"""^(?: template\ <>\nstruct\ [\w:]+<(?P<specialised>\w+)>\ \{ .*?^\};[^\n]*
           | (?:struct\ \w+[\w\ :]* | (?:inline\ )?[\w:<>]+\ \w+\([^()\[\]\n]*\))\ \{  # a struct or a function,
             (?: [^\n]*\}[^\n]* | .*?^\}[^\n]* )                              # on one line or on several
           | (?:using\ | namespace\ | inline\ | NLOHMANN_)[^\n]* )""",
    re.MULTILINE | re.DOTALL | re.VERBOSE,
)


@dataclass(frozen=True)
class Block:
    page: Path
    line: int
    text: str

    def marked(self, code: str, offset: int = 0) -> str:
        """Has the compiler report `code` at its place in the page, which is `offset` characters into the block."""
        line = self.line + self.text.count("\n", 0, offset)
        return f'#line {line} "{self.page.relative_to(ROOT)}"\n{code}\n'

    def includes(self) -> str:
        return "".join(self.marked(found[0], found.start()) for found in INCLUDE.finditer(self.text))

    def definitions(self, scopes: list[str]) -> str:
        """`scopes` are the namespaces that are open."""
        unit = ""
        for found in DEFINITION.finditer(self.text):
            code = self.marked(with_return(found[0]), found.start())
            if name := found["specialised"]:
                reopened = "".join(f"namespace {scope} {{\n" for scope in scopes)
                code = "}" * len(scopes) + f"\nusing {'::'.join(scopes)}::{name};\n{code}{reopened}"
            unit += code
        return unit

    def statements(self) -> str:
        body = DIRECTIVE.sub("", DEFINITION.sub(lambda found: "\n" * found[0].count("\n"), self.text))
        if not body.strip():
            return ""
        is_of_main = re.search(r"^return ", body, re.MULTILINE)
        result, ending = ("int", "") if is_of_main else ("xf::xfuture<void>", "co_return;")
        return f"{result} statements(CAPTURED_NAMES) {{ {{\n{self.marked(body)}}} {ending} }}\n"


def with_return(definition: str) -> str:
    """Inside a namespace, main() is an ordinary function and has to return."""
    return definition.removesuffix("}") + "return 0; }" if definition.startswith("int main(") else definition


def blocks_of(page: Path) -> list[Block]:
    text = page.read_text(encoding="utf-8")
    blocks = [Block(page, text.count("\n", 0, found.start(1)) + 1, found[1]) for found in BLOCK.finditer(text)]
    if len(blocks) != len(re.findall(r"```\s*(?:cpp|c\+\+)", text, re.IGNORECASE)):
        sys.exit(f"{page.relative_to(ROOT)}: a C++ block is not between unindented lines of ```cpp and ```")
    return blocks


def translation_unit(pages: list[list[Block]]) -> str:
    unit = '#include "tests/docs/given.hpp"\n' + "".join(block.includes() for page in pages for block in page)
    for number, page in enumerate(pages):
        scopes = [f"given::page_{number}"]
        unit += f"namespace {scopes[0]} {{\n"
        for block in page:
            scopes.append("block")
            unit += f"namespace block {{\n{block.definitions(scopes)}{block.statements()}"
        unit += "}" * len(scopes) + "\n"
    return unit


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    pages = [blocks_of(page) for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))]
    count = sum(map(len, pages))
    if count == 0:
        sys.exit("the manual has no C++ block")
    folders = [f"-I{folder}" for folder in (ROOT, *sorted(ROOT.glob("*/include")))]
    command = [sys.argv[1], *folders, *sys.argv[2:], *FLAGS, "-x", "c++", "-"]
    if subprocess.run(command, input=translation_unit(pages), encoding="utf-8", cwd=ROOT).returncode != 0:
        sys.exit("a block does not compile; a name that it takes for granted belongs in tests/docs/given.hpp")
    print(f"{count} blocks compile")


if __name__ == "__main__":
    main()
