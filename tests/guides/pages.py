"""The manual's Markdown, as code blocks, headings and links."""

import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^```(.*)\n((?:.*\n)*?)```$", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    info: str
    text: str

    @property
    def file_name(self) -> str | None:
        """A block is a file if its first line is a comment that holds only a file's name."""
        comment = re.match(r"(?:#|<!--) (\w+\.\w+)(?: -->)?\n", self.text)
        return comment[1] if comment else None


def blocks(markdown: str) -> list[Block]:
    return [Block(info, text) for info, text in FENCE.findall(markdown)]


def anchors(markdown: str) -> set[str]:
    """The fragments that GitHub gives the headings."""
    headings = re.findall(r"^#+ (.+)", FENCE.sub("", markdown), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def local_links(markdown: str) -> list[str]:
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", markdown))
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose) if "://" not in link]
