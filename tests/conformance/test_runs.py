"""Training directories that pass back and forth between tfckpt, Saver and CheckpointManager."""

import contextlib
import os
import random
import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from driver import LibraryError
from tensors import as_array, random_value, tf_load, value_of, zeros_like

tf1 = tf.compat.v1
STORED_RUNS = Path(__file__).parents[1] / "data/runs"


def weights_at(step):
    return {"w": value_of(np.full(3, step, np.float32))}


def with_step(values, step):
    return {**values, "global_step": value_of(np.int64(step))}


def on_disk(folder):
    """The checkpoints, each of which has all its files, and nothing else but the state file."""
    names = {path.name for path in folder.iterdir() if not path.name.startswith(".")}
    prefixes = {name.removesuffix(".index") for name in names if name.endswith(".index")}
    assert {name.rsplit(".", 1)[0] for name in names - {"checkpoint"}} == prefixes
    return sorted(prefixes)


def tf_state(folder):
    state = tf.train.get_checkpoint_state(str(folder))
    return (
        state.model_checkpoint_path,
        list(state.all_model_checkpoint_paths),
        list(state.all_model_checkpoint_timestamps),
        state.last_preserved_timestamp,
    )


@contextlib.contextmanager
def tf1_session(values):
    """A session with a variable for each value, all zeros."""
    with tf.Graph().as_default(), tf1.Session() as session:
        variables = {
            name: tf1.Variable(as_array(value), name=name)
            for name, value in zeros_like(values).items()
        }
        session.run(tf1.global_variables_initializer())
        yield session, variables


def fetch(session, variables):
    return {name: value_of(array) for name, array in session.run(variables).items()}


def train_here(tfckpt, prefix, last, steps, **options):
    """Resumes from the step `last`, and saves `steps`."""
    tfckpt.bind(weights_at(0))
    tfckpt.open(prefix, **options)
    assert (tfckpt.resume()[1], tfckpt.values()) == (last, weights_at(last))
    for step in steps:
        tfckpt.bind(weights_at(step))
        tfckpt.save(step)
    tfckpt.call("close")


def train_with_saver(folder, last, steps, **options):
    with tf1_session(with_step(weights_at(0), 0)) as (session, variables):
        saver = tf1.train.Saver(max_to_keep=2, **options)
        if last:
            saver.restore(session, tf.train.latest_checkpoint(str(folder)))
            saver.recover_last_checkpoints(tf_state(folder)[1])
        assert fetch(session, variables) == with_step(weights_at(last), last)
        for step in steps:
            session.run([variables["w"].assign([step] * 3), variables["global_step"].assign(step)])
            saver.save(session, str(folder / "m"), global_step=step)


@pytest.mark.parametrize("seed", range(4))
def test_saver_and_manager_restore_a_random_checkpoint(tfckpt, tmp_path, seed):
    rng = random.Random(seed)
    dtypes = ["float16", "float32", "float64", "int32", "int64", "bool", "complex64", "string"]
    values = {
        f"layer{i}/{dtype}": random_value(rng, dtype, rng.choices([1, 2, 5], k=rng.randint(0, 3)))
        for i, dtype in enumerate(rng.choices(dtypes, k=12))
    }
    tfckpt.bind(values, frozen=rng.sample(sorted(values), seed))
    tfckpt.open("m", alignment=4**seed, pad_step_number=seed % 2)
    tfckpt.save(7)
    values = with_step(values, 7)
    assert tf_load(tmp_path) == values

    with tf1_session(values) as (session, variables):
        tf1.train.Saver().restore(session, tf.train.latest_checkpoint(str(tmp_path)))
        assert fetch(session, variables) == values

    eager = {n: tf.Variable(as_array(v), name=n) for n, v in zeros_like(values).items()}
    manager = tf.train.CheckpointManager(tf.train.Checkpoint(all=eager), str(tmp_path), 3)
    assert manager.restore_or_initialize() == tfckpt.latest(tmp_path)
    assert {name: value_of(variable) for name, variable in eager.items()} == values


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("sharded", [False, True])
def test_a_run_passes_back_and_forth_with_saver(tfckpt, tmp_path, relative, version, sharded):
    options = {"save_relative_paths": relative, "sharded": sharded}
    train_with_saver(tmp_path, 0, [1, 2, 3], write_version=version, **options)
    assert tfckpt.state(tmp_path) == tf_state(tmp_path)

    train_here(tfckpt, tmp_path / "m", 3, [4, 5], max_to_keep=2, save_relative_paths=relative)
    assert on_disk(tmp_path) == ["m-4", "m-5"]
    assert tfckpt.state(tmp_path) == tf_state(tmp_path)

    train_with_saver(tmp_path, 5, [6], **options)
    assert on_disk(tmp_path) == ["m-5", "m-6"]
    train_here(tfckpt, tmp_path / "m", 6, [7], max_to_keep=2)
    assert on_disk(tmp_path) == ["m-6", "m-7"]
    assert tf_load(tmp_path) == with_step(weights_at(7), 7)


def train_with_manager(folder, last, steps):
    w, global_step = tf.Variable([0.0] * 3, name="w"), tf.Variable(np.int64(0), name="global_step")
    checkpoint = tf.train.Checkpoint(w=w, global_step=global_step)
    manager = tf.train.CheckpointManager(checkpoint, str(folder), max_to_keep=2)
    manager.restore_or_initialize()
    assert (global_step.numpy(), {"w": value_of(w)}) == (last, weights_at(last))
    for step in steps:
        w.assign([step] * 3)
        global_step.assign(step)
        manager.save(step)


def test_a_run_passes_back_and_forth_with_checkpoint_manager(tfckpt, tmp_path):
    train_here(tfckpt, "ckpt", 0, [1, 2, 3], max_to_keep=2)
    # It prunes only what has timestamps after last_preserved_timestamp.
    train_with_manager(tmp_path, 3, [4])
    assert on_disk(tmp_path) == ["ckpt-3", "ckpt-4"]
    assert tfckpt.state(tmp_path) == tf_state(tmp_path)

    train_here(tfckpt, "ckpt", 4, [5], max_to_keep=2)
    assert on_disk(tmp_path) == ["ckpt-4", "ckpt-5"]
    assert tfckpt.state(tmp_path) == tf_state(tmp_path)
    train_with_manager(tmp_path, 5, [6, 7])
    assert on_disk(tmp_path) == ["ckpt-6", "ckpt-7"]


def test_a_manager_takes_over_an_object_based_run_and_numbers_on(tfckpt, tmp_path):
    train_here(tfckpt, "ckpt", 0, [10, 20], max_to_keep=2, write_object_graph=True)
    checkpoint = tf.train.Checkpoint(w=tf.Variable([0.0] * 3))
    manager = tf.train.CheckpointManager(checkpoint, str(tmp_path), max_to_keep=2)
    checkpoint.restore(manager.latest_checkpoint).assert_consumed()
    assert {"w": value_of(checkpoint.w)} == weights_at(20)
    manager.save()
    assert on_disk(tmp_path) == ["ckpt-20", "ckpt-21"]


def test_tensorflow_reads_and_prunes_a_prefix_that_was_saved_over(tfckpt, tmp_path):
    tfckpt.bind(weights_at(0))
    tfckpt.open("m")
    for attempt in range(4):
        tfckpt.bind(weights_at(attempt))
        tfckpt.save(1)
        assert tf_load(tmp_path) == with_step(weights_at(attempt), 1)
    tfckpt.bind(weights_at(1))
    tfckpt.save(1)
    tfckpt.call("close")
    train_with_saver(tmp_path, 1, [2, 3])
    assert on_disk(tmp_path) == ["m-2", "m-3"]


def test_each_checkpoint_with_a_linked_shard_stands_alone(tfckpt, tmp_path):
    base = {"base": random_value(random.Random(0), "float32", (300, 300))}
    tfckpt.bind(base)
    tfckpt.open("m")
    for step in [1, 2, 3]:
        tfckpt.bind({**base, **weights_at(step)}, frozen=base)
        tfckpt.save(step)
    assert max(path.stat().st_nlink for path in tmp_path.glob("m-3.data-*")) == 3
    for step in [1, 2, 3]:
        assert tf_load(tmp_path / f"m-{step}") == with_step({**base, **weights_at(step)}, step)
        tf1.train.remove_checkpoint(str(tmp_path / f"m-{step}"))
    assert on_disk(tmp_path) == []


ODD_NAMES = [
    "a:模",
    "模型 ö",
    "😀",
    'it\'s "x"',
    "a\\b",
    "\\x4",
    "\\u00e8",
    "a\nb\tc\r",
    "\x01\x7f7",
    "#",
    " m ",
]


@pytest.mark.parametrize("name", ODD_NAMES)
@pytest.mark.parametrize("relative", [False, True])
def test_odd_names_survive_the_state_file_both_ways(tfckpt, tmp_path, name, relative):
    folder = tmp_path / name
    prefix = str(folder / f"{name}-1")
    train_here(tfckpt, folder / name, 0, [1], save_relative_paths=relative)
    assert tfckpt.state(folder) == tf_state(folder)
    assert tf_state(folder)[0] == prefix

    tf1.train.update_checkpoint_state(str(folder), prefix)
    assert tfckpt.state(folder) == (prefix, [prefix], [], 0)
    train_here(tfckpt, folder / name, 1, [])


def test_a_folder_whose_name_is_not_utf8_opens_in_tensorflow_once_it_has_moved(tfckpt, tmp_path):
    folder = tmp_path / os.fsdecode(b"mod\xe8le")
    train_here(tfckpt, folder / "m", 0, [1, 2])
    shutil.move(folder, tmp_path / "moved")
    assert tf_load(tmp_path / "moved") == with_step(weights_at(2), 2)


def test_tensorflow_obeys_update_checkpoint_state(tfckpt, tmp_path):
    train_here(tfckpt, "m", 0, [1, 2, 3])
    paths = [str(tmp_path / "m-1"), str(tmp_path / "m-2")]
    tfckpt.call("update_state", tmp_path, *paths)
    assert tf_state(tmp_path)[:2] == (paths[1], paths)


@pytest.mark.parametrize(
    "text",
    [
        "model_checkpoint_path: 'a' \"-1\";\r\nall_model_checkpoint_paths: ['b', \"a-1\"],",
        '# "note\nmodel_checkpoint_path:"x" model_checkpoint_path : "a#\\x41\\101\\u00e8" # it\'s',
        'model_checkpoint_path: "\\303\\250“q”\\t\\\\n"\nall_model_checkpoint_paths: []',
        "all_model_checkpoint_timestamps: [1e9] last_preserved_timestamp: 5.f\n"
        'all_model_checkpoint_paths: "a" model_checkpoint_path:\n  "a"\n',
        'model_checkpoint_path: "/models\\old\\model-1"',
    ],
)
@pytest.mark.filterwarnings("ignore:invalid escape sequence")
def test_hand_written_state_files_mean_the_same(tfckpt, tmp_path, text):
    (tmp_path / "checkpoint").write_bytes(text.encode())
    assert tfckpt.state(tmp_path) == tf_state(tmp_path)


def test_neither_finds_a_checkpoint_in_an_empty_folder(tfckpt, tmp_path):
    assert tf.train.latest_checkpoint(str(tmp_path)) is None
    with pytest.raises(LibraryError, match="NOT_FOUND"):
        tfckpt.latest(tmp_path)


def test_a_prefix_that_is_a_folder_with_a_slash_is_found(tfckpt, tmp_path):
    with tf1_session(weights_at(0)) as (session, _):
        tf1.train.Saver().save(session, f"{tmp_path}/")
    assert (tmp_path / ".index").exists()
    assert tfckpt.read(tmp_path) == tfckpt.read(f"{tmp_path}/") == weights_at(0)


@pytest.mark.parametrize("copy", ["run", "bucket"])
def test_tensorflow_reads_the_stored_run_of_release_0_2(copy):
    reader = tf.train.load_checkpoint(str(STORED_RUNS / "0.2" / copy))
    table = np.arange(1024, dtype=np.float32).reshape(4, 256)
    table[0] += 7
    assert reader.get_tensor("global_step") == 7
    np.testing.assert_array_equal(reader.get_tensor("model/table"), table)
    np.testing.assert_array_equal(reader.get_tensor("model/head"), [7, np.nan, 7, 7])
    assert reader.get_tensor("model/backbone").ravel().tolist() == list(range(256))
    assert reader.get_tensor("narrow/scale").tolist() == [127, 128]


def test_tensorflow_reads_the_stored_run_of_release_0_1():
    reader = tf.train.load_checkpoint(str(STORED_RUNS / "0.1"))
    assert reader.get_tensor("global_step") == 60
    assert reader.get_tensor("head/bias").tolist() == [60] * 4
    assert reader.get_tensor("backbone/kernel").ravel().tolist() == list(range(256))
