"""The fenced blocks of the README and the docs. docs/contributing.md has the conventions."""

import re
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

CHECKOUT = Path(__file__).resolve().parents[1]
PAGES = [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]

BLOCK = re.compile(
    r"^(?: *<!-- (?P<remark>[^\n]*) -->\n+)? *```(?P<language>\w*)\n(?P<code>.*?)^ *```$",
    re.DOTALL | re.MULTILINE,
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

    def check(self, output):
        """It must have printed what its `# prints:` comments say, in order. `...` stands for any text."""
        lines = iter(output.splitlines())
        for promised in re.findall(r"# prints: (.*)", self.code):
            pattern = ".*".join(map(re.escape, promised.split("...")))
            assert any(re.fullmatch(pattern, line) for line in lines), f"{self}: no {promised!r} in\n{output}"


def examples(page):
    text = page.read_text("utf-8")
    return [
        Example(
            page,
            text.count("\n", 0, found.start("code")),
            found["language"],
            dedent(found["code"]),
            found["remark"] or "",
        )
        for found in BLOCK.finditer(text)
    ]


def documented(name, language, changes=None):
    """The code of the page's first block in this language, with its placeholders replaced."""
    (page,) = (page for page in PAGES if page.name == name)
    code = next(example.code for example in examples(page) if example.language == language)
    for old, new in (changes or {}).items():
        assert old in code
        code = code.replace(old, new)
    return code
