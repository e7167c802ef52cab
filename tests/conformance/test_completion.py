"""Tab in real shells, on a terminal: what it types must reach the command as the file's name."""

import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).resolve().parents[2] / "src/cli/shell"

# How each shell starts, and loads its script.
SHELLS = {
    "bash": (["bash", "--norc", "-i"], f"source '{SCRIPTS}/tfckpt.bash'"),
    "zsh": (
        ["zsh", "-f", "-i"],
        f"fpath+='{SCRIPTS}'; autoload compinit; compinit -D -u",
    ),
    "fish": (["fish", "--no-config", "-i"], f"source '{SCRIPTS}/tfckpt.fish'"),
}

# It completes as the command does, and otherwise records the path that it was given.
WRAPPER = """#!/bin/sh
[ "$1" = --complete ] && exec '{command}' "$@"
printf '%s' "$2" > "$HOME/given"
echo "ran with $# words"
"""

ODD_NAMES = [
    "a b",
    "b$(touch hit)",
    "c`touch hit`",
    "d;touch hit",
    "e'\"q",
    "f*?[x]{1,2}",
    "g\\n!!",
    "h:i=j",
    "i$HOME",
    "jé&|<>#",
]


@pytest.fixture(params=SHELLS)
def type_line(request, program, tmp_path):
    """Types keys and Enter into a shell, and gives the path that the command received."""
    arguments, setup = SHELLS[request.param]
    if shutil.which(arguments[0]) is None:
        pytest.skip(f"{arguments[0]} is not installed")
    for folder in ("bin", "work"):
        (tmp_path / folder).mkdir()
    (tmp_path / "bin/tfckpt").write_text(WRAPPER.format(command=program("tfckpt")))
    (tmp_path / "bin/tfckpt").chmod(0o755)
    path = f"{tmp_path}/bin:{os.environ['PATH']}"
    terminal, inside = pty.openpty()
    shell = subprocess.Popen(
        ["setsid", "--ctty", *arguments],
        cwd=tmp_path / "work",
        env={"HOME": str(tmp_path), "PATH": path, "TERM": "vt100", "LC_ALL": "C.UTF-8"},
        stdin=inside,
        stdout=inside,
        stderr=inside,
    )

    def run(keys):
        os.write(terminal, f"{keys}\n".encode())
        shown = b""
        while b" words" not in shown:
            assert select.select([terminal], [], [], 30)[0], (keys, shown)
            shown += os.read(terminal, 4096)
        assert b"ran with 2 words" in shown, (keys, shown)
        return (tmp_path / "given").read_text()

    try:
        run(f"{setup}; tfckpt ls ready")
        yield run
    finally:
        shell.kill()
        shell.wait()
        os.close(terminal)
        os.close(inside)


def test_tab_types_odd_names_as_text(type_line, tmp_path):
    work = tmp_path / "work"
    cases = []
    for name in ODD_NAMES:
        # No file has a prefix's name, which is when bash would leave "$" and "`" unquoted.
        (work / f"{name}.index").touch()
        (work / "sub" / name).mkdir(parents=True)
        (work / "sub" / name / "m-1.index").touch()
        cases += [(f"{name[0]}\t", name), (f"sub/{name[0]}\t\t", f"sub/{name}/m-1")]
        if name[0] in "abci":
            cases += [(f"{quote}{name[0]}\t", name) for quote in "'\""]
            cases += [(f"{home}/work/{name[0]}\t", f"{work}/{name}") for home in ("~", "$HOME")]
    for folder in ("$x", "~"):
        (work / folder).mkdir()
        (work / folder / "m-1.index").touch()
        cases.append((f"\\{folder}/\t", f"{folder}/m-1"))

    assert [(keys, type_line(f"tfckpt ls {keys}")) for keys, _ in cases] == cases
    assert not (work / "hit").exists()
