"""Checks that the API reference is complete, from the XML that Doxygen wrote beside it.

Every public header, class, enumeration and free function needs a comment, and every header a place
in docs/reference.md. Operators, nested types and the specialisations of a template are excused.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[2]
NEED_A_COMMENT = {"file", "class", "struct", "enum", "function"}
EXCUSED = re.compile(r"^(operator|@)|<|::.*::")


def has_comment(element: ElementTree.Element) -> bool:
    parts = [*element.findall("briefdescription"), *element.findall("detaileddescription")]
    return any(text.strip() for part in parts for text in part.itertext())


def public_things(folder: Path) -> Iterator[ElementTree.Element]:
    for path in sorted(folder.glob("*.xml")):
        for compound in ElementTree.parse(path).iterfind("compounddef"):
            yield compound
            if compound.get("kind") in ("file", "namespace"):
                yield from compound.iter("memberdef")


def problems(folder: Path) -> Iterator[str]:
    index = (ROOT / "docs/reference.md").read_text()
    unseen = {f"tfckpt/{path.name}" for path in ROOT.glob("include/tfckpt/*.h")}
    for header in unseen:
        if f"(../include/{header})" not in index:
            yield f"docs/reference.md does not list {header}"
    for thing in public_things(folder):
        name = thing.findtext("compoundname") or thing.findtext("name") or ""
        location = thing.find("location")
        header = "" if location is None else location.get("file", "")
        unseen.discard(header)
        excused = EXCUSED.search(name) or not header.endswith(".h")
        if thing.get("kind") in NEED_A_COMMENT and not excused and not has_comment(thing):
            yield f"include/{header}: the {thing.get('kind')} {name} has no comment"
    for header in unseen:
        yield f"include/{header} is missing from the reference"


if __name__ == "__main__":
    sys.exit("\n".join(sorted(set(problems(Path(sys.argv[1]))))) or None)
