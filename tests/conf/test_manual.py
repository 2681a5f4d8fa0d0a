"""Every JSON block of the manual is a whole file, which xfserve --check accepts without a warning."""

from __future__ import annotations

import re
import unittest
from pathlib import Path

from configurations import ROOT, ConfigurationTest, parse_with_comments

BLOCK = re.compile(r"^```jsonc?\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def members_of_settings(page: str) -> dict[str, bool]:
    """For each member of the struct that the page's program reads with settings<T>(), whether a file must give it."""
    used = re.search(r"settings<(\w+)>\(\)", page)
    struct = used and re.search(rf"^struct {used[1]} \{{([^\n]*\}};|.*?^\}};)", page, re.MULTILINE | re.DOTALL)
    if not struct:
        return {}
    members = {}
    for declaration in re.sub(r"//.*", "", struct[1]).split(";"):
        if found := re.fullmatch(r"\s*([\w:]+(?:<.*>)?)\s+(\w+(?:,\s*\w+)*)\s*([={].*)?", declaration, re.DOTALL):
            is_required = not re.search("optional<|defaulted<", found[1])
            members.update(dict.fromkeys(re.findall(r"\w+", found[2]), is_required))
    return members


class Manual(ConfigurationTest):
    def check_settings(self, settings: dict[str, object], page: str) -> None:
        """xfserve does not know them, so they must be an example's, or fit the struct that the page shows."""
        examples = [parse_with_comments(each.read_text(encoding="utf-8")) for each in ROOT.glob("examples/**/*.json")]
        if any(each.get("app") == settings for each in examples):
            return
        members = members_of_settings(page)
        self.assertEqual(settings.keys() - members.keys(), set(), "the page's struct of settings lacks these keys")
        self.assertEqual({name for name in members if members[name]} - settings.keys(), set(), "app lacks these keys")

    def check_page(self, path: Path) -> int:
        page = path.read_text(encoding="utf-8")
        blocks = list(BLOCK.finditer(page))
        self.assertEqual(len(blocks), len(re.findall(r"``` *json", page, re.IGNORECASE)),
                         f"{path}: a JSON block is not between unindented lines of ```json and ```")
        for block in blocks:
            with self.subTest(str(path.relative_to(ROOT)), line=page.count("\n", 0, block.start(1)) + 1):
                self.check(self.install(block[1]))
                if settings := parse_with_comments(block[1]).get("app"):
                    self.check_settings(settings, page)
        return len(blocks)

    def test_every_json_block_passes_the_check(self) -> None:
        self.assertGreater(sum(map(self.check_page, PAGES)), 0)


if __name__ == "__main__":
    unittest.main()
