"""Writes a report into the pages, between each `<!-- figures: NAME -->` and `<!-- /figures -->`."""

import os
import re
import subprocess
import textwrap
from pathlib import Path

import chart

ROOT = Path(__file__).resolve().parents[2]
PAGES = ["README.md", "docs/performance.md"]
BLOCK = re.compile(r"(<!-- figures: (\w+) -->\n).*?(<!-- /figures -->)", re.DOTALL)


def machine(options):
    """The machine, the disk and the compiler, in a sentence."""
    cpu = Path("/proc/cpuinfo").read_text()
    model = re.search(r"^model name\s*: (.*)", cpu, re.MULTILINE)
    kind = "a virtual machine" if " hypervisor" in cpu else "a machine"
    cores = f"{len(os.sched_getaffinity(0))} cores ({model[1] if model else os.uname().machine})"
    gib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / (1 << 30)
    ask = ["findmnt", "--noheadings", "--output", "FSTYPE", "--target", options.dir]
    disk = subprocess.check_output(ask, text=True).split()[-1]
    settings = max(options.build.glob("CMakeFiles/*/CMakeCXXCompiler.cmake")).read_text()
    maker, version = re.findall(r'set\(CMAKE_CXX_COMPILER_(?:ID|VERSION) "(.*)"', settings)
    compiler = f"{maker.replace('GNU', 'g++')} {version}"
    return f"{kind} with {cores}, {gib:.0f} GiB of memory and {disk}, with {compiler}"


def write_pages(report, folder):
    """Writes the pages and the chart under `folder`. No earlier figure stays in them."""

    def fill(block):
        if block[2] == "machine":
            where = ", and from ".join(sorted(report.machines))
            text = textwrap.fill(f"The figures are from {where}.", 100) + "\n"
        elif block[2] == "goals":
            text = report.misses()
        else:
            text = report.table(block[2]) or "This was not measured.\n"
        return f"{block[1]}\n{text}\n{block[3]}"

    (folder / "docs").mkdir(exist_ok=True)
    for page in PAGES:
        text, count = BLOCK.subn(fill, (ROOT / page).read_text())
        if count == 0:
            raise SystemExit(f"{page} has lost its markers, and so has no place for the figures")
        (folder / page).write_text(text)
    (folder / "docs/performance.svg").write_text(chart.svg(report.bars))
