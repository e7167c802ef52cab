"""Builds tfckpt and its consumers as other people would, and judges the result."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
# A finished static build.
BUILD = Path(os.environ.get("TFCKPT_BUILD_DIR", ROOT / "build/release")).resolve()
# Other builds of the library stay here, so that a rerun is quick.
KEPT = BUILD / "packaging"

COMPILER = os.environ.get("CXX", "c++")
# These tests are about building and linking, not speed.
UNOPTIMISED = ["-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CXX_FLAGS_RELEASE=-O0 -DNDEBUG"]


def run(*command, fails=False, **options):
    """Gives the command's output and errors, having checked how it ended."""
    command = [str(word) for word in command]
    result = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", **options
    )
    if (result.returncode != 0) != fails:
        ending = f"{' '.join(command)} ended with {result.returncode}"
        pytest.fail(f"{ending}:\n{result.stdout[-20000:]}", pytrace=False)
    return result.stdout


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def configure(source, build, *options, fails=False):
    return run("cmake", "-S", source, "-B", build, "-G", "Ninja", *options, fails=fails)


def install_and_move(build, folder):
    run("cmake", "--install", build, "--prefix", folder / "installed")
    return (folder / "installed").rename(folder / "moved")


def copy_projects(folder):
    for name in ("consumer", "parent"):
        shutil.copytree(HERE / name, folder / name)


def copy_checkout(destination):
    """Copies the project's files as they are now, committed or not."""

    def ignore(folder, names):
        unwanted = [name for name in names if name == "__pycache__" or name.endswith("_cache")]
        if Path(folder) == ROOT:
            unwanted += [n for n in names if n in (".git", "runs") or n.startswith("build")]
        return unwanted

    shutil.copytree(ROOT, destination, ignore=ignore)


def publish(origin):
    """Gives the URL of a new git repository with the project's files as they are now."""
    need("git")
    copy_checkout(origin)
    git = ["git", "-C", origin, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", "--all")
    run(*git, "commit", "--no-gpg-sign", "--message=tfckpt")
    return origin.as_uri()


def build_consumer(prefix, folder, *options, target="consumer"):
    copy_projects(folder)
    configure(folder / "consumer", folder / "build", f"-DCMAKE_PREFIX_PATH={prefix}", *options)
    # Not some tfckpt that the machine happens to have.
    assert f"tfckpt_DIR:PATH={prefix}/" in (folder / "build/CMakeCache.txt").read_text()
    run("cmake", "--build", folder / "build", "--target", target)
    return folder / "build" / target


def pkg_config(prefix, *arguments, module="tfckpt"):
    (description,) = prefix.rglob("tfckpt.pc")
    path = os.pathsep.join([str(description.parent), os.environ.get("PKG_CONFIG_PATH", "")])
    output = run("pkg-config", *arguments, module, env={**os.environ, "PKG_CONFIG_PATH": path})
    return shlex.split(output)


def compile_with_pkg_config(prefix, folder, *arguments, module="tfckpt"):
    flags = pkg_config(prefix, "--cflags", "--libs", module=module)
    (libraries,) = pkg_config(prefix, "--variable=libdir")
    rpath = f"-Wl,-rpath,{libraries}"
    run(COMPILER, "-std=c++17", *arguments, *flags, rpath, "-o", "program", cwd=folder)
    return folder / "program"


def private_apt(state, settings):
    """The start of an apt-get command with a state of its own, which leaves the system as it is."""
    for folder in ("lists/partial", "archives/partial"):
        (state / folder).mkdir(parents=True, exist_ok=True)
    (state / "status").touch()
    places = {"Dir::Cache": state, "Dir::State": state, "Dir::State::status": state / "status"}
    return ["apt-get", "--yes", *(f"-o{key}={value}" for key, value in (places | settings).items())]


def unpack_sources(folder, *packages):
    """Puts the sources of the system's own packages, unpatched, each in a folder of its name."""
    need("apt-get")
    # Its last line is the release's own archive: "libabsl-dev | <version> | <URL> <suite>/main".
    origin = run("apt-cache", "madison", "libabsl-dev").split("|")[-1].split()
    state = folder / "apt"
    apt = private_apt(state, {"Dir::Etc::SourceList": state / "list", "Dir::Etc::SourceParts": "-"})
    (state / "list").write_text(f"deb-src {origin[0]} {origin[1].replace('/', ' ')}\n")
    run(*apt, "update")
    run(*apt, "source", "--download-only", "--only-source", *packages, cwd=state)
    for package in packages:
        (archive,) = state.glob(f"{package}_*.orig.tar.*[z2]")
        (folder / package).mkdir()
        run("tar", "-xf", archive, "--strip-components=1", "-C", folder / package)
    shutil.rmtree(state)


def tensors_in(directory):
    """The latest checkpoint's tensors, as TensorFlow reads them."""
    import numpy as np
    import tensorflow as tf

    reader = tf.train.load_checkpoint(str(directory))
    return {
        name: np.asarray(reader.get_tensor(name)).tolist()
        for name in reader.get_variable_to_shape_map()
    }


def assert_resumes(program, folder, launcher=(), **options):
    """20 steps and then 20 more must leave what 40 at once do."""
    assert "resumed at 0" in run(*launcher, program, folder / "split", 20, **options)
    assert "resumed at 20" in run(*launcher, program, folder / "split", 40, **options)
    run(*launcher, program, folder / "whole", 40, **options)
    tensors = tensors_in(folder / "split")
    assert tensors == tensors_in(folder / "whole")
    assert tensors["global_step"] == 40
    assert min(map(min, tensors["weights"])) > 0
