"""Installs the programs that tests and benchmarks compare with, once, under ~/.cache/tfckpt."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "tfckpt"

# conda-forge has a PyTorch without CUDA, a fifth of the size of PyPI's.
TRANSFORMERS = [
    "python=3.12",
    "pytorch=2.13.0=cpu_generic*",
    "transformers=5.17.0",
    "safetensors=0.8.0",
]


class NotInstalled(Exception):
    """The program or model is not on this machine, and could not be fetched."""


def install(name: str, packages: list[str], from_pypi: bool = False) -> Path:
    """Gives an environment with these packages of conda-forge, or of PyPI. Raises NotInstalled."""
    folder = CACHE / f"{name}-{hashlib.sha256(' '.join(packages).encode()).hexdigest()[:12]}"
    if from_pypi:
        steps = [
            [sys.executable, "-m", "venv", str(folder)],
            [str(folder / "bin/python"), "-m", "pip", "install", "--quiet", *packages],
        ]
    else:
        steps = [["micromamba", "create", "-qy", "-p", str(folder), "-c", "conda-forge", *packages]]

    CACHE.mkdir(parents=True, exist_ok=True)
    with open(f"{folder}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "complete").exists():
            print(f"Installing {name} in {folder}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)
            try:
                for step in steps:
                    subprocess.run(step, stdout=sys.stderr, check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                raise NotInstalled(f"cannot install {name}: {error}") from error
            (folder / "complete").touch()
    return folder


def transformers_python() -> Path:
    """A Python that has PyTorch and transformers. Raises NotInstalled."""
    return install("transformers", TRANSFORMERS) / "bin/python"


def download_model(name: str) -> Path:
    """Gives the folder of a model in the Hub's cache. Raises NotInstalled."""
    script = (
        "import sys, huggingface_hub as hub;"
        "print(hub.snapshot_download(sys.argv[1], allow_patterns=sys.argv[2:]))"
    )
    files = ["config.json", "model.safetensors", "tokenizer.json"]
    command = [str(transformers_python()), "-c", script, name, *files]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode != 0:
        raise NotInstalled(f"cannot download {name}: {result.stderr[-500:]}")
    return Path(result.stdout.strip())
