"""Prints a public header, or docs/reference.md, in the form that Doxygen reads.

The headers have plain `//` comments, which become documentation by these rules:

  - A comment above an empty line, such as the one at the top, describes the file.
  - One above an #if is for those who read the header itself.
  - Any other describes the declaration under it, or beside it. Outside a class it also covers the
    functions that follow, up to an empty line.
  - "// ---- Title" starts a section.
  - Indented lines are a list if they start with a dash, and otherwise code.
  - A header, a Class::member or a name of the C API becomes a link, which must lead somewhere.
"""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# The top of the checkout, as seen from the pages in build/reference.
CHECKOUT = "../.."

TOKEN = re.compile(
    r"""(?P<code>`[^`]*`)
      | (?P<page>\bdocs/[\w/-]+\.md\b)
      | (?<![\w/:.-])(?P<name>
            (tfckpt/)?[a-z_]+\.h\b
          | (?!Eigen::)[A-Z]\w+(::\w+)+
          | tfckpt_\w*[a-z]\b(?!\*)
        )(?P<call>\(\))?
      | (?P<special>[\\@<>&#%"$]|::|--|(?<!\w)_)
      | (?P<star>\*)""",
    re.VERBOSE,
)


def markup(token: re.Match[str]) -> str:
    if name := token["name"]:
        target = f"tfckpt::{name}" if "::" in name else name
        return f'\\ref {target} "{name}{token["call"] or ""}"'
    if page := token["page"]:
        return f'<a href="{CHECKOUT}/{page}">{page}</a>'
    if token["star"]:
        return "&lowast;"
    return token["code"] or "\\" + token["special"]


def documentation(comment: list[str]) -> list[str]:
    """`comment` holds the lines without their slashes and first space."""
    lines = []
    for indented, group in itertools.groupby(comment, lambda line: line.startswith("  ")):
        text = "\n".join(line.removeprefix("  ") for line in group)
        if indented and not text.startswith("- "):
            lines += ["\\code{.cpp}", *text.split("\n"), "\\endcode"]
        else:
            lines += TOKEN.sub(markup, text).split("\n")
    # Doxygen would take a single line for a summary, however many sentences it has.
    return [f"/// {line}" for line in [*lines, ""]]


def convert_header(lines: list[str]) -> Iterator[str]:
    shared: list[str] = []
    in_section = False
    previous = ""
    lines = [line for line in lines if not re.match(r"\s*// (clang-format|NOLINT)", line)]
    groups = itertools.groupby(lines, lambda line: line.lstrip().startswith("//"))
    runs = [list(group) for _, group in groups]
    for run, following in itertools.pairwise([*runs, [""]]):
        is_comment = run[0].lstrip().startswith("//")
        if is_comment and run[0].startswith("// ---- "):
            yield from ["///@}", ""] if in_section else []
            yield from [f"/// \\name {run[0].removeprefix('// ---- ')}", "///@{"]
            in_section = True
        elif is_comment and following[0].startswith("#if"):
            shared = []
        elif is_comment:
            comment = documentation([line.lstrip()[3:] for line in run])
            if not following[0]:
                comment = ["/// \\file", *comment]
            shared = comment if run[0].startswith("//") else []
            previous = ""
            yield from comment
        else:
            for line in run:
                if not line or line.startswith(("class ", "struct ")):
                    shared = []
                if re.match(r"\w", line) and re.match(r"#define|.*[;}]$", previous):
                    yield from shared
                previous, _, remark = line.partition("  // ")
                if remark and not remark.startswith("NOLINT") and re.search(r"\w.*[,;]$", previous):
                    yield f"{previous}  ///< {TOKEN.sub(markup, remark)}"
                else:
                    yield previous
    yield from ["///@}"] if in_section else []


def convert_page(text: str) -> str:
    text = re.sub(r"\[`?([\w.]+)`?\]\(\.\./include/tfckpt/\1\)", r"\\ref \1", text)
    return re.sub(r"\[([^\]]+)\]\(([^):]+)\)", rf'<a href="{CHECKOUT}/docs/\2">\1</a>', text)


if __name__ == "__main__":
    path = Path(sys.argv[1])
    source = path.read_text()
    if path.suffix == ".md":
        print(convert_page(source))
    else:
        print("\n".join(convert_header(source.splitlines())))
