"""tfckpt shares a process with the TensorFlow of this Python, whichever of them is loaded first."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from builds import (
    HERE,
    ROOT,
    assert_resumes,
    build_consumer,
    compile_with_pkg_config,
    copy_projects,
    need,
    pkg_config,
    run,
    tensors_in,
)

pytestmark = pytest.mark.full

TENSORFLOW = Path(importlib.util.find_spec("tensorflow").origin).parent
FRAMEWORK = TENSORFLOW / "libtensorflow_framework.so.2"
LINK_FLAGS = ["-Wl,--no-as-needed", f"-Wl,-rpath,{TENSORFLOW}"]

# Its arguments are the plugin, which library comes first, and ctypes' mode for the plugin.
HOST = """
import ctypes, sys
path, first, mode = sys.argv[1:]
if first == "tensorflow":
    import tensorflow
plugin = ctypes.CDLL(path, getattr(ctypes, mode))
plugin.plugin_train_until.argtypes = [ctypes.c_char_p, ctypes.c_int64]
plugin.plugin_train_until.restype = ctypes.c_bool
folder = first + mode
assert plugin.plugin_train_until(folder.encode(), 20)
import tensorflow as tf
assert tf.train.load_variable(folder, "global_step") == 20
assert plugin.plugin_train_until(folder.encode(), 40)
assert tf.train.load_variable(folder, "global_step") == 40
"""


@pytest.mark.parametrize("first", ["tensorflow", "tfckpt"])
def test_linked_with_its_library(prefix, tmp_path, first):
    before = pkg_config(prefix, "--libs") if first == "tfckpt" else []
    source = ROOT / "examples/minimal.cc"
    program = compile_with_pkg_config(prefix, tmp_path, *LINK_FLAGS, source, *before, FRAMEWORK)
    assert FRAMEWORK.name in run("ldd", program)
    for _ in ("train", "resume"):
        assert "trained" in run(program, cwd=tmp_path)
    assert tensors_in(tmp_path / "runs/minimal")["global_step"] == 10000


def test_its_reader_is_called_too(prefix, tmp_path):
    option = f"-DTENSORFLOW_DIR={TENSORFLOW}"
    assert_resumes(build_consumer(prefix, tmp_path, option, target="beside_tensorflow"), tmp_path)


def test_in_a_shared_object_that_python_loads(prefix, tmp_path):
    copy_projects(tmp_path)
    sources = ["consumer/plugin.cc", "consumer/trainer.cc"]
    plugin = compile_with_pkg_config(prefix, tmp_path, "-shared", "-fPIC", *sources)
    for first in ("tensorflow", "tfckpt"):
        for mode in ("RTLD_LOCAL", "RTLD_GLOBAL"):
            output = run(sys.executable, "-c", HOST, plugin, first, mode, cwd=tmp_path)
            assert "resumed at 20" in output


def names_in(*arguments):
    return set(re.findall(r"^[\da-f ]+ \w ([^@\s]+)", run("nm", *arguments), re.MULTILINE))


def test_it_stands_in_for_all_of_a_library_or_none(static):
    """TensorFlow exports its own curl and BoringSSL, whose objects the system's cannot take."""
    called = names_in("--undefined-only", *static.rglob("libtfckpt*.a"))
    exported = names_in("--dynamic", "--defined-only", FRAMEWORK)
    assert "curl_easy_init" in exported
    for library in ("curl_", "(BIO|ERR|EVP|HMAC|OPENSSL|PEM|RSA)", "zip_", "_ZNK?4pugi"):
        names = {name for name in called if re.match(library, name)}
        assert not names & exported or not names - exported, sorted(names - exported)
    assert not [name for name in called if "protobuf" in name]


def test_buckets_work_through_its_curl_and_boringssl(prefix, tmp_path):
    if not list(prefix.rglob("libtfckpt_cloud.*")):
        pytest.skip("this build is without tfckpt::cloud")
    copy_projects(tmp_path)
    arguments = [*LINK_FLAGS, "consumer/main.cc", "consumer/trainer.cc", FRAMEWORK]
    program = compile_with_pkg_config(prefix, tmp_path, *arguments, module="tfckpt-cloud")
    server = [ROOT / "scripts/bucket_server.py", "minio"]
    script = '"$0" $1 10 && "$0" $1 20'
    assert "resumed at 10" in run(*server, "sh", "-c", script, program, "s3://checkpoints/run")


def test_its_boringssl_gives_the_same_signature(static, tmp_path):
    need("openssl")
    if not list(static.rglob("libtfckpt_cloud.*")):
        pytest.skip("this build is without tfckpt::cloud")
    key = run("openssl", "genrsa", "1024")
    arguments = [f"-I{ROOT}/src", *LINK_FLAGS, HERE / "consumer/sign.cc"]
    tokens = []
    for first in ([], [FRAMEWORK]):
        sign = compile_with_pkg_config(static, tmp_path, *arguments, *first, module="tfckpt-cloud")
        tokens.append(run(sign, key).splitlines()[-1])
    assert tokens[0] == tokens[1]
