"""Checks that every relative link in the Markdown pages leads to a file, and to a heading in it.

A page of docs/ that the code names, in a comment or a message, must exist too.
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["*.md", "docs/**/*.md", "examples/**/*.md", "python/*.md"]
CODE = ["cmake", "examples", "include", "python", "scripts", "src", "tests"]
SUFFIXES = {"", ".c", ".cc", ".cmake", ".cu", ".h", ".in", ".py", ".sh", ".toml", ".txt"}

LINK = re.compile(r'\]\(([^)\s]+)[^)]*\)|^\[[^\]]+\]: +(\S+)|\b(?:src|href)="([^"]+)"')
MENTION = re.compile(r"(?<![\w/])docs/[\w/-]+\.md(#[\w-]+)?")


def prose(page: Path) -> Iterator[tuple[int, str]]:
    """The numbered lines that are not in a block of code."""
    fenced = False
    for number, line in enumerate(page.read_text().splitlines(), 1):
        if line.lstrip().startswith("```"):
            fenced = not fenced
        elif not fenced:
            yield number, line


def anchors(page: Path) -> Iterator[str]:
    """The names that GitHub gives the headings."""
    seen: Counter[str] = Counter()
    for _, line in prose(page):
        if heading := re.fullmatch(r"#+ +(.*?) *", line):
            name = re.sub(r"\]\([^)]*\)|[^\w -]", "", heading[1].lower()).replace(" ", "-")
            yield f"{name}-{seen[name]}" if seen[name] else name
            seen[name] += 1


def links() -> Iterator[tuple[Path, int, Path, str]]:
    """Yields the file, the line's number, the folder that the link starts from, and the link."""
    for page in sorted(page for pattern in PAGES for page in ROOT.glob(pattern)):
        for number, line in prose(page):
            for match in LINK.finditer(re.sub(r"`[^`]*`", "", line)):
                link = match[1] or match[2] or match[3]
                if not re.match(r"[a-z]+:", link):
                    yield page, number, page.parent, page.name + link if link[0] == "#" else link
    for path in sorted(path for folder in CODE for path in (ROOT / folder).rglob("*")):
        if path.suffix in SUFFIXES and path.is_file() and ROOT / "tests/data" not in path.parents:
            for number, line in enumerate(path.read_text(errors="replace").splitlines(), 1):
                for match in MENTION.finditer(line):
                    yield path, number, ROOT, match[0]


def problems() -> Iterator[str]:
    for source, number, folder, link in links():
        name, _, anchor = unquote(link).partition("#")
        target = folder / name
        where = f"{source.relative_to(ROOT)}:{number}"
        if not target.exists():
            yield f"{where}: there is no {name}"
        elif anchor and target.suffix == ".md" and anchor not in anchors(target):
            yield f"{where}: {name} has no heading #{anchor}"


if __name__ == "__main__":
    sys.exit("\n".join(problems()) or None)
