"""Every link in the manual leads somewhere, and the README leads to every page."""

import re
import subprocess
import unittest
from pathlib import Path

from pages import ROOT, anchors, local_links


def tracked(*patterns: str) -> list[Path]:
    names = subprocess.check_output(["git", "ls-files", *patterns], cwd=ROOT, text=True)
    return [ROOT / name for name in names.splitlines()]


def leads_somewhere(page: Path, link: str) -> bool:
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target.read_text()))


class Links(unittest.TestCase):
    def test_links_lead_to_files_and_headings(self) -> None:
        pages = tracked("*README.md", "CHANGELOG.md", "docs/*.md")
        links = [(page, link) for page in pages for link in local_links(page.read_text())]
        self.assertGreater(len(links), 100)
        broken = [f"{page}: {link}" for page, link in links if not leads_somewhere(page, link)]
        self.assertEqual(broken, [])

    def test_pages_that_the_code_names_exist(self) -> None:
        broken = [
            f"{file}: {link}"
            for file in tracked("src", "deploy", "examples", ".ci", "Dockerfile")
            for link in re.findall(r"\bdocs/[\w/-]+\.md[#\w-]*", file.read_text(errors="ignore"))
            if not leads_somewhere(ROOT / "README.md", link)
        ]
        self.assertEqual(broken, [])

    def test_the_readme_lists_every_page(self) -> None:
        links = local_links((ROOT / "README.md").read_text())
        listed = {ROOT / link.partition("#")[0] for link in links}
        self.assertEqual(set(tracked("docs/*.md")) - listed, set())
