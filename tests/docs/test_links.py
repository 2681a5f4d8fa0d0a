"""Every relative link of a Markdown file, and every page that code or a sample names, leads somewhere."""

import os
import re
import tempfile
import unittest
from pathlib import Path
from urllib.parse import unquote

from manual import FENCE, ROOT

CODE_SPAN = re.compile(r"`[^`]*`")
LINK = re.compile(r"""(?: \]\( | ^\[[^\]\n]+\]:\ + | \b(?:href|src)=" ) ([^\s)"]+)""", re.MULTILINE | re.VERBOSE)
HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)
PAGE_NAME = re.compile(r"\bdocs/[\w/-]+\.md\b(?:#[\w-]+)?")
SKIPPED = (".git", "build", "__pycache__", "release_0_1")  # the last holds files as an earlier release had them


def blanked(pattern, text):
    """Keeps the lines where they are."""
    return pattern.sub(lambda found: "\n" * found[0].count("\n"), text)


def text_of(file):
    return file.read_text(encoding="utf-8", errors="replace")


def anchors_of(page):
    """As GitHub makes them: a heading that repeats gets a number."""
    anchors = set()
    for heading in HEADING.findall(blanked(FENCE, text_of(page))):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        anchor = plain = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        repeats = 0
        while anchor in anchors:
            repeats += 1
            anchor = f"{plain}-{repeats}"
        anchors.add(anchor)
    return anchors


def files_below(root):
    for folder, children, names in os.walk(root):
        children[:] = [child for child in children if child not in SKIPPED
                       and not Path(folder, child, "CMakeCache.txt").exists()]
        yield from (Path(folder, name) for name in names)


def references_in(file, root):
    """The line, the target and the folder that it is relative to."""
    text = text_of(file)
    code = [(0, len(text))]
    if file.suffix == ".md":
        code = [found.span() for found in FENCE.finditer(text)]
        prose = blanked(CODE_SPAN, blanked(FENCE, text))
        for found in LINK.finditer(prose):
            if not re.match(r"[a-z]+:", found[1]):
                yield prose.count("\n", 0, found.start()) + 1, found[1], file.parent
    for start, end in code:
        for found in PAGE_NAME.finditer(text, start, end):
            yield text.count("\n", 0, found.start()) + 1, found[0], root


def broken_references(root):
    broken = []
    for file in sorted(files_below(root)):
        for line, target, base in references_in(file, root):
            path, _, anchor = unquote(target).partition("#")
            goal = base / path if path else file
            if not goal.exists() or (anchor and goal.suffix == ".md" and anchor not in anchors_of(goal)):
                broken.append(f"{file.relative_to(root)}:{line}: {target}")
    return broken


class Links(unittest.TestCase):
    def test_all_lead_somewhere(self):
        if broken := broken_references(ROOT):
            self.fail("\n".join(["these lead nowhere:", *broken]))

    def test_those_that_do_not_are_found(self):
        folder = "docs"  # apart from the names below, which the other test would take for references
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            (root / folder).mkdir()
            (root / folder / "a.md").write_text("# `xf::run` and more\n## Twice\n## Twice\n```sh\n# remark\n```\n")
            (root / folder / "b.md").write_text(
                "[fine](a.md#xfrun-and-more) [fine](a.md#twice-1) [fine](../main.cpp) `[&](code)`\n"
                "[no file](c.md)\n"
                "[`no heading`](a.md#remark) [far](https://example.test/c.md)\n"
                "[not here](#twice)\n"
                f"```cpp\n[&](code) // {folder}/d.md\n```\n")
            (root / "main.cpp").write_text(f"// {folder}/a.md#twice\n// {folder}/e.md.\n")
            self.assertEqual(broken_references(root), [
                f"{folder}/b.md:2: c.md", f"{folder}/b.md:3: a.md#remark", f"{folder}/b.md:4: #twice",
                f"{folder}/b.md:6: {folder}/d.md", f"main.cpp:2: {folder}/e.md"])


if __name__ == "__main__":
    unittest.main()
