"""The fenced blocks of the README and the docs. docs/contributing.md has the conventions."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]

BLOCK = re.compile(
    r"^(?: *<!-- (?P<remark>[^\n]*) -->\n+)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$", re.DOTALL | re.MULTILINE
)


@dataclass(frozen=True)
class Example:
    page: Path
    line: int
    language: str
    code: str
    remark: str  # Why it is not run with the rest of its page.

    def __str__(self):
        return f"{self.page.name}:{self.line}"

    @property
    def promised(self):
        """What its `# prints: ...` comments say that it prints."""
        return re.findall(r"# prints: (.*)", self.code)


def examples(page):
    text = page.read_text("utf-8")
    return [
        Example(page, text.count("\n", 0, found.start("code")), found["language"], dedent(found["code"]), found["remark"] or "")
        for found in BLOCK.finditer(text)
    ]
