"""Models go from transformers to libtorch and back, and keep their loss."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parents[1] / "scripts"))
import environments  # noqa: E402

TOKENS = [(7 * i * i + 3) % 97 for i in range(24)]
TEXT = "A checkpoint is somebody's week of compute, and it should never be lost."


@pytest.fixture(scope="module")
def peer():
    """Calls a function of transformers_peer.py."""
    try:
        command = [environments.transformers_python(), "-B", HERE / "transformers_peer.py"]
    except environments.NotInstalled as error:
        (pytest.fail if "CI" in os.environ else pytest.skip)(str(error))
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1
    ) as process:

        def call(*words):
            print(json.dumps(words, default=str), file=process.stdin)
            reply = process.stdout.readline()
            assert reply, "transformers failed; see its standard error"
            return json.loads(reply)

        yield call


@pytest.fixture
def convert(program):
    return lambda *words: subprocess.run([program("tfckpt"), "convert", *words], check=True)


@pytest.fixture
def example():
    path = Path(os.environ["TFCKPT_BUILD_DIR"]) / "bin/example_hugging_face"
    if not path.exists():
        pytest.skip("this build is without libtorch")
    return path


def loads_cleanly_with(loss):
    return {"loss": pytest.approx(loss, abs=2e-4), "problems": [], "tied": True}


def check_fine_tuning(example, peer, model, tokens, folder):
    """Warm-starts, trains, is killed, resumes and exports."""
    (folder / "tokens").write_text(" ".join(map(str, tokens)))
    command = [example, "--model", model, "--tokens", folder / "tokens", "--save-every", "1"]
    command += ["--dir", folder / "run", "--out", folder / "out"]

    with subprocess.Popen([*command, "--steps=100000"], stdout=subprocess.PIPE, text=True) as first:
        start, saved = first.stdout.readline(), first.stdout.readline()
        first.kill()
    assert first.returncode == -signal.SIGKILL and saved.startswith("saved")
    start_loss = float(re.fullmatch(r"starting at step 0 with loss (.*)\n", start)[1])
    assert start_loss == pytest.approx(peer("evaluate", model, tokens)["loss"], abs=2e-4)

    last = max(int(index.stem.split("-")[-1]) for index in (folder / "run").glob("*.index")) + 1
    printed = subprocess.check_output([*command, f"--steps={last}"], text=True)
    assert int(re.match(r"starting at step (\d+)", printed)[1]) > 0
    end_loss = float(re.search(r"exported .* with loss (.*)", printed)[1])
    print(f"{model}: the loss went from {start_loss} to {end_loss}")
    assert end_loss < start_loss - 0.01
    assert peer("evaluate", folder / "out", tokens) == loads_cleanly_with(end_loss)
    return end_loss


@pytest.mark.parametrize("with_head", [True, False], ids=["with_prefix", "without_prefix"])
def test_a_tiny_gpt2_is_fine_tuned_in_libtorch(example, peer, convert, tmp_path, with_head):
    peer("save_pretrained", tmp_path / "model", "500KB" if with_head else "1GB", with_head)
    loss = check_fine_tuning(example, peer, tmp_path / "model", TOKENS, tmp_path)

    # The command gives the same from the checkpoint, here in shards over the single file.
    mapping = ["-i", "model", "--rename", "model=", "--rename", "/=.", "--transpose=*/c_*/weight"]
    convert(tmp_path / "run", f"{tmp_path}/out/", *mapping, "--max-shard-size=500K", "--force")
    assert not (tmp_path / "out/model.safetensors").exists()
    assert peer("evaluate", tmp_path / "out", TOKENS) == loads_cleanly_with(loss)


@pytest.mark.full
def test_distilgpt2_is_fine_tuned_in_libtorch(example, peer, tmp_path):
    try:
        model = environments.download_model("distilbert/distilgpt2")
    except environments.NotInstalled as error:
        pytest.skip(str(error))
    check_fine_tuning(example, peer, model, peer("tokenize", model, TEXT), tmp_path)


def test_a_model_that_save_pretrained_sharded_makes_a_round_trip(peer, convert, tmp_path):
    peer("save_pretrained", tmp_path / "theirs", "300KB")
    assert len(list(tmp_path.glob("theirs/*.safetensors"))) > 2
    convert(tmp_path / "theirs", tmp_path / "model.ckpt", "--rename", ".=/")
    convert(tmp_path / "model.ckpt", f"{tmp_path}/ours/", "--rename=/=.", "--max-shard-size=700K")
    shutil.copy(tmp_path / "theirs/config.json", tmp_path / "ours")
    expected = peer("evaluate", tmp_path / "theirs", TOKENS)
    assert peer("evaluate", tmp_path / "ours", TOKENS) == expected
    assert expected["problems"] == []


def test_what_save_model_tied_stays_tied(peer, convert, tmp_path):
    peer("save_model", tmp_path / "theirs.safetensors")
    convert(tmp_path / "theirs.safetensors", tmp_path / "slashes.safetensors", "--rename", ".=/")
    assert (
        b'"transformer/wte/weight":"lm_head/weight"'
        in (tmp_path / "slashes.safetensors").read_bytes()
    )
    for words in [[], ["-x", "lm_head/weight"]]:
        ours = tmp_path / "ours.safetensors"
        convert(tmp_path / "slashes.safetensors", ours, "--rename", "/=.", "--force", *words)
        assert peer("load_model", ours)
