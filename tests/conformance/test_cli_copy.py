"""What `tfckpt copy` and `tfckpt average` write, as TensorFlow reads it."""

import ml_dtypes
import numpy as np
import pytest
import tensorflow as tf
from command import FIXTURES, assert_identical, load, random_bits, run, save

VALUE = "/.ATTRIBUTES/VARIABLE_VALUE"
GRAPH = "_CHECKPOINTABLE_OBJECT_GRAPH"


@pytest.mark.parametrize("dtype", ["float16", "uint16", "uint64", "string"])
def test_slices_that_tensorflow_cannot_assemble_are_merged_for_it(tmp_path, dtype):
    whole = np.arange(24).reshape(4, 6)
    whole = whole.astype("S").astype(object) if dtype == "string" else whole.astype(dtype)
    tf.raw_ops.SaveV2(
        prefix=str(tmp_path / "sliced"),
        tensor_names=["w"] * 3,
        shape_and_slices=["4 6 1,3:2,4", "4 6 0,4:0,2", "4 6 0,1:2,4"],
        tensors=[whole[1:, 2:], whole[:, :2], whole[:1, 2:]],
    )
    with pytest.raises(Exception, match="not supported"):
        load(tmp_path / "sliced")
    run("copy", tmp_path / "sliced", tmp_path / "merged")
    assert_identical(load(tmp_path / "merged"), {"w": whole})


def test_resharded_and_aligned(tmp_path):
    tensors = {f"t{i}": np.full(100, i, np.float32) for i in range(5)}
    save(tmp_path / "m", tensors)
    run("copy", tmp_path / "m", tmp_path / "out" / "m", "--max-shard-size=1K", "--alignment=64")
    assert len(list((tmp_path / "out").glob("m.data-*-of-00003"))) == 3
    assert_identical(load(tmp_path / "out" / "m"), tensors)


@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16, np.float64])
def test_cast_rounds_as_tensorflow_does_and_leaves_integers(tmp_path, dtype):
    w = np.random.default_rng(0).normal(size=200_000).astype(np.float32)
    save(tmp_path / "m", {"w": w, "step": np.int64(7), "ids": np.arange(3)})
    name = np.dtype(dtype).name
    run("copy", tmp_path / "m", tmp_path / "out", "--cast", name, "--cast", "ids=int8")
    expected = {"w": tf.cast(w, name), "step": np.int64(7), "ids": np.arange(3, dtype=np.int8)}
    assert_identical(load(tmp_path / "out"), expected)


def module(fill):
    net = tf.Module()
    net.encoder, net.head = tf.Module(), tf.Module()
    net.encoder.w = tf.Variable([fill, fill + 1.0])
    net.head.w = tf.Variable([fill + 2.0])
    return net


@pytest.fixture
def trained(tmp_path):
    net = module(1)
    optimizer = tf.compat.v1.train.AdamOptimizer()
    optimizer.apply_gradients([(tf.zeros_like(v), v) for v in net.variables])
    return tf.train.Checkpoint(net=net, opt=optimizer).save(str(tmp_path / "ckpt"))


def test_a_stripped_object_checkpoint_is_consumed_by_the_model_alone(tmp_path, trained):
    run("copy", trained, tmp_path / "out", "--strip-optimizer")
    keys = {"net/encoder/w", "net/head/w", "save_counter"}
    assert set(load(tmp_path / "out")) == {key + VALUE for key in keys} | {GRAPH}
    net = module(0)
    tf.train.Checkpoint(net=net).restore(str(tmp_path / "out")).assert_consumed()
    assert net.encoder.w.numpy().tolist() == [1, 2]


def test_selected_and_renamed_tensors_stay_with_their_objects(tmp_path, trained):
    run("copy", trained, tmp_path / "out", "-i", "net/head", "--strip-optimizer", "--rename", "=x")
    assert set(load(tmp_path / "out")) == {"x/net/head/w" + VALUE, GRAPH}
    net = module(0)
    tf.train.Checkpoint(net=net).read(str(tmp_path / "out")).assert_nontrivial_match()
    assert (net.head.w.numpy().tolist(), net.encoder.w.numpy().tolist()) == ([3], [0, 1])


def test_plain_names_make_a_name_based_checkpoint(tmp_path, trained):
    run("copy", trained, tmp_path / "out", "--strip-optimizer", "--rename", f"*{VALUE}=*")
    assert set(load(tmp_path / "out")) == {"net/encoder/w", "net/head/w", "save_counter"}


def test_stripping_keeps_the_weights_that_keras_keys_under_its_optimizer(tmp_path):
    run("copy", FIXTURES / "object_keras", tmp_path / "out", "--strip-optimizer")
    weights = {f"optimizer/_trainable_variables/{i}{VALUE}" for i in range(4)}
    assert set(load(tmp_path / "out")) == weights | {"save_counter" + VALUE, GRAPH}


def test_the_weights_of_a_keras_model_outlast_its_optimizer_by_any_name(tmp_path):
    def make():
        layers = tf.keras.layers
        return tf.keras.Sequential(
            [layers.Input((3,)), layers.Dense(4), layers.BatchNormalization()]
        )

    net, optimizer = make(), tf.keras.optimizers.Adam()
    optimizer.apply_gradients([(tf.ones_like(v), v) for v in net.trainable_variables])
    source = tf.train.Checkpoint(net=net, opt=optimizer).write(str(tmp_path / "m"))
    for options in (["--strip-optimizer"], ["-i", "net"], ["-x", "opt"]):
        assert run("copy", source, tmp_path / "out", "-f", *options).stderr == b""
        assert len(load(tmp_path / "out")) == len(net.weights) + 1
        other = make()
        tf.train.Checkpoint(net=other).read(str(tmp_path / "out")).assert_consumed()
        assert_identical(dict(enumerate(other.get_weights())), dict(enumerate(net.get_weights())))


def test_average_is_the_rounded_mean_and_takes_the_rest_from_the_last(tmp_path):
    rng = np.random.default_rng(0)
    frozen = np.append(rng.normal(size=50), [1.7e308, -0.0])
    models = [
        {
            "float32": rng.normal(size=(300, 301)).astype(np.float32),
            "float16": rng.uniform(6e4, 6.5e4, 9).astype(np.float16),
            "bfloat16": rng.normal(size=99).astype(ml_dtypes.bfloat16),
            "complex64": (rng.normal(size=4) + 1j * rng.normal(size=4)).astype(np.complex64),
            "frozen": frozen,
            "global_step": np.int64(step),
            "mask": random_bits(rng, "bool", (9,)),
            "note": b"step %d" % step,
        }
        for step in range(3)
    ]
    sources = [save(tmp_path / f"m-{i}", model) for i, model in enumerate(models)]
    run("average", tmp_path / "mean", *sources)
    expected = dict(models[-1])
    for name in ["float32", "float16", "bfloat16", "complex64"]:
        wide = [m[name].astype(complex if name == "complex64" else float) for m in models]
        expected[name] = np.mean(wide, axis=0).astype(models[0][name].dtype)
    assert_identical(load(tmp_path / "mean"), expected)


def test_average_of_a_managers_last_two(tmp_path):
    run("average", tmp_path / "mean", FIXTURES / "manager", "--last", 2)
    w = tf.Variable([0.0, 0.0])
    tf.train.Checkpoint(w=w).restore(str(tmp_path / "mean")).assert_existing_objects_matched()
    assert w.numpy().tolist() == [4.5, 4.5]
