"""Metadata travels through the command, and TensorFlow sees nothing of it."""

import numpy as np
import safetensors
import safetensors.numpy
import tensorflow as tf
from command import report, run, save

HOSTILE = 'é"\\\n\x1b[2J'


def test_tensorflow_restores_a_checkpoint_with_metadata_and_finds_nothing_left_over(tmp_path):
    theirs = tf.train.Checkpoint(w=tf.Variable([1.0, 2.0])).write(str(tmp_path / "theirs"))
    ours = str(tmp_path / "ours")
    # Together these outgrow a block of the index.
    large = [f"--metadata=k{i}={'v' * 100_000}" for i in range(4)]
    run("copy", theirs, ours, "--metadata=commit=a1", *large)
    assert report("ls", ours)["metadata"]["commit"] == "a1"
    assert tf.train.list_variables(ours) == tf.train.list_variables(theirs)
    restored = tf.train.Checkpoint(w=tf.Variable([0.0, 0.0]))
    restored.read(ours).assert_consumed()
    assert restored.w.numpy().tolist() == [1.0, 2.0]


def test_conversions_carry_it_or_say_that_they_cannot(tmp_path):
    metadata = {"format": "pt", HOSTILE: HOSTILE}
    safetensors.numpy.save_file({"w": np.ones(2)}, tmp_path / "a.safetensors", metadata)
    run("convert", tmp_path / "a.safetensors", tmp_path / "b")
    run("copy", tmp_path / "b", tmp_path / "c")
    run("average", tmp_path / "d", tmp_path / "b", tmp_path / "c")
    run("convert", tmp_path / "d", tmp_path / "e.safetensors")
    with safetensors.safe_open(tmp_path / "e.safetensors", "np") as opened:
        assert opened.metadata() == metadata
    assert b"holds none" in run("convert", tmp_path / "d", tmp_path / "f.npz").stderr


def test_ls_diff_and_history_show_it_as_text(tmp_path):
    plain = save(tmp_path / "plain", {"w": np.ones(2)})
    first, second = tmp_path / "run" / "m-1", tmp_path / "run" / "m-2"
    run("copy", plain, first, "--metadata=commit=a1", "--metadata=same=s")
    run("copy", first, second, f"--metadata=commit={HOSTILE}")
    assert report("diff", first, second)["metadata"] == [{"key": "commit", "a": "a1", "b": HOSTILE}]
    listed = report("history", first.parent)["checkpoints"]
    assert listed[1]["metadata"] == {"commit": HOSTILE, "same": "s"}
    for words in [("ls", second), ("diff", first, second), ("history", first.parent)]:
        text = run(*words).stdout
        assert b"\\x1b[2J" in text and b"\x1b" not in text
