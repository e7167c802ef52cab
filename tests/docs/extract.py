"""Turns the `cpp` blocks of a Markdown page into one source file.

  - <tfckpt/tfckpt.h> and the common standard headers are included. Write any other #include in a
    block.
  - Functions, classes, templates and namespaces that start in the first column go to file scope.
  - The other lines go into a function that returns absl::Status. A block sees the variables of the
    page's earlier blocks, and may declare the same names again.
  - What the reader need not see goes between `<!-- cpp` and `-->`, and is compiled like a block.
  - A block that follows `<!-- quote: examples/minimal.cc -->` is not compiled, but must stand word
    for word in that file.
"""

import argparse
import re
import sys
import textwrap
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

HEADERS = (
    "algorithm array chrono cmath cstdint cstdio cstring functional iostream map memory optional "
    "random string string_view thread utility vector tfckpt/tfckpt.h"
).split()

# The start of a function's definition: a type, a name, an opening bracket.
FUNCTION = re.compile(r"(?!(else|return)\b)[\w:<>,*&\[\] ]+[ *&]+[\w:]+\(")
DEFINITION = re.compile(r"(template|namespace|class|struct|enum|union)\b")


def blocks_of(page):
    """Yields (first line's number, lines, quoted file or None) for each piece of C++."""
    lines = page.read_text().splitlines()
    numbered = enumerate(lines, 1)
    quoted = None
    for number, line in numbered:
        line = line.strip()
        if match := re.fullmatch(r"<!-- quote: (\S+) -->", line):
            quoted = match[1]
        elif match := re.fullmatch(r"<!-- cpp\s(.*)-->", line):
            yield number, [match[1]], None
        elif match := re.fullmatch(r"(<!-- |`{3,})\s*([\w+]*)", line):
            is_cpp = match[2] in ("cpp", "c++")
            if match[1] == "<!-- " and not is_cpp:
                continue
            end = "-->" if match[1] == "<!-- " else match[1]
            body = []
            for _, inner in numbered:
                if inner.strip() == end:
                    break
                body.append(inner)
            else:
                sys.exit(f"{page}:{number}: no {end} closes this")
            if is_cpp:
                yield number + 1, textwrap.dedent("\n".join(body)).splitlines(), quoted
                quoted = None


def code_of(line):
    """The line without its literals and comments."""
    return re.sub(r'"(\\.|[^"\\])*"|\'(\\.|[^\'\\])\'|//.*|/\*.*?\*/', "", line).rstrip()


def items_of(first, lines):
    """Yields (line number, text, whether it belongs at file scope) for each outermost item."""
    start = depth = 0
    for index, line in enumerate(lines):
        code = code_of(line)
        depth += sum(map(code.count, "({")) - sum(map(code.count, ")}"))
        last = index == len(lines) - 1
        if last or (depth == 0 and (code.endswith((";", "}")) or code.startswith("#"))):
            item = lines[start : index + 1]
            whole = " ".join(map(code_of, item)).strip()
            is_function = FUNCTION.match(whole) and whole.endswith("}")
            is_global = whole.startswith("#") or DEFINITION.match(whole) or is_function
            yield first + start, "\n".join(item), bool(is_global)
            start = index + 1


def check_quote(page, number, lines, quoted):
    """Indentation may differ, so that a page can quote the inside of a function."""

    def flat(text):
        return "".join(f"\n{line.strip()}" for line in text) + "\n"

    if flat(lines) not in flat((ROOT / quoted).read_text().splitlines()):
        sys.exit(f"{page}:{number}: this block is not in {quoted}")


def translate(page):
    file_scope = [f"#include <{header}>" for header in HEADERS]
    body = []
    depth = 0
    for first, lines, quoted in blocks_of(page):
        if quoted:
            check_quote(page, first, lines, quoted)
            continue
        body.append("{")
        depth += 1
        for number, text, is_global in items_of(first, lines):
            text = re.sub(r"\bint main\(", f"int main_{number}(", text)
            (file_scope if is_global else body).append(f'#line {number} "{page}"\n{text}')
    ending = ["}" * depth, "return absl::OkStatus();", "}", ""]
    return "\n".join([*file_scope, "absl::Status the_page() {", *body, *ending])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("page", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--absent", nargs="*", default=[], help="adapters that cannot be built")
    args = parser.parse_args()

    source = translate(args.page)
    for adapter in args.absent:
        if re.search(rf'#include ["<]tfckpt/{adapter}\.h', source):
            print(f"SKIPPED: {args.page.name} needs {adapter}, which this build is without")
            source = ""
    args.output.write_text(source)


if __name__ == "__main__":
    main()
