"""Object graphs, `.meta` files and SavedModels, in TensorFlow's own loaders."""

import random

import numpy as np
import pytest
import tensorflow as tf
from driver import LibraryError
from tensors import (
    DTYPES,
    SUFFIX,
    as_array,
    as_tensor,
    cut_out,
    random_value,
    random_values,
    tf_load,
    value_of,
    zeros_like,
)

tf1 = tf.compat.v1


class Model(tf.Module):
    """Attributes, a list and a dict, with a key that TensorFlow has to escape."""

    def __init__(self):
        self.layers = [tf.Module(), tf.Module()]
        for index, layer in enumerate(self.layers):
            layer.kernel = tf.Variable(tf.ones([2, 3]), name=f"dense_{index}/kernel")
        self.table = {"a.b": tf.Variable([1.0]), "c/d": tf.Variable([2.0])}
        self.tied = self.layers[0].kernel
        self.label = tf.Variable("x", trainable=False)


class Training:
    """A model and an optimizer with slots, and each of their variables by our name for it."""

    def __init__(self):
        self.model = model = Model()
        optimizer = tf1.train.AdamOptimizer()
        kernels = [layer.kernel for layer in model.layers]
        optimizer.apply_gradients([(tf.ones([2, 3]) * (i + 1), k) for i, k in enumerate(kernels)])
        self.checkpoint = tf.train.Checkpoint(model=model, optimizer=optimizer)
        self.variables = {
            "model/table/a.b": model.table["a.b"],
            "model/table/c.Sd" + SUFFIX: model.table["c/d"],
            "model/label": model.label,
        }
        for name in ["beta1_power", "beta2_power"]:
            self.variables[f"optimizer/{name}"] = optimizer._get_non_slot_variable(name)
        for index, kernel in enumerate(kernels):
            path = f"model/layers/{index}/kernel"
            self.variables[path] = kernel
            for slot in "mv":
                name = f"{path}/.OPTIMIZER_SLOT/optimizer/{slot}"
                self.variables[name] = optimizer.get_slot(kernel, slot)

    def values(self):
        return {name: value_of(variable) for name, variable in self.variables.items()}

    def random_values(self):
        rng = random.Random(0)
        return {n: random_value(rng, v.dtype, v.shape) for n, v in self.values().items()}


def assert_restores_here(tfckpt, path, values):
    tfckpt.bind(zeros_like(values))
    tfckpt.call("restore", path)
    assert tfckpt.values() == values


def test_a_matching_model_consumes_our_checkpoint(tfckpt, tmp_path):
    training = Training()
    values = training.random_values()
    tfckpt.bind({**values, "tfckpt_state/hook": value_of(b"not a part of the model")})
    tfckpt.open(tmp_path / "m", write_object_graph=True)
    prefix = tfckpt.save(5)

    training.checkpoint.restore(prefix).assert_consumed()
    assert training.values() == values
    assert_restores_here(tfckpt, prefix, values)


def test_slots_that_are_made_later_get_their_values(tfckpt, tmp_path):
    values = Training().random_values()
    tfckpt.bind(values)
    tfckpt.open(tmp_path / "m", write_object_graph=True)
    model, optimizer = Model(), tf1.train.AdamOptimizer()
    status = tf.train.Checkpoint(model=model, optimizer=optimizer).restore(tfckpt.save(5))
    optimizer._create_slots([layer.kernel for layer in model.layers])
    status.assert_consumed()
    slot = optimizer.get_slot(model.layers[1].kernel, "v")
    assert value_of(slot) == values["model/layers/1/kernel/.OPTIMIZER_SLOT/optimizer/v"]


def test_a_bound_step_and_a_sliced_variable_are_in_the_graph(tfckpt, tmp_path):
    whole = random_value(random.Random(0), "float32", (4, 3))
    tfckpt.bind({"global_step": value_of(np.int64(5))})
    for row in [2, 0]:
        tfckpt.bind_slice("w", whole.shape, (row, 0), cut_out(whole, (row, 0), (2, 3)))
    tfckpt.open(tmp_path / "m", write_object_graph=True)
    prefix = tfckpt.save(5)

    w = tf.Variable(tf.zeros([4, 3]))
    with pytest.raises(AssertionError, match="global_step"):
        tf.train.Checkpoint(w=w).restore(prefix).expect_partial().assert_consumed()
    checkpoint = tf.train.Checkpoint(w=w, global_step=tf.Variable(np.int64(0)))
    checkpoint.restore(prefix).assert_consumed()
    assert (value_of(w), checkpoint.global_step.numpy()) == (whole, 5)


def test_a_name_based_saver_restores_through_our_graph(tfckpt, tmp_path):
    value = random_value(random.Random(0), "float32", (3,))
    tfckpt.bind({"dense/bias": value})
    tfckpt.open(tmp_path / "m", write_object_graph=True)
    prefix = tfckpt.save(1)
    with tf.Graph().as_default(), tf1.Session() as session:
        bias = tf1.get_variable("dense/bias", [3])
        tf1.train.Saver().restore(session, prefix)
        assert value_of(session.run(bias)) == value


def test_finds_tensorflows_variables_by_path_own_name_and_slot(tfckpt, tmp_path):
    training = Training()
    for name, value in training.random_values().items():
        training.variables[name].assign(as_array(value))
    prefix = training.checkpoint.save(str(tmp_path / "m"))
    values = training.values()
    # TensorFlow keys the first kernel as "model/tied", which is its shortest path.
    assert "model/layers/0/kernel" + SUFFIX not in tf_load(prefix)
    assert_restores_here(tfckpt, prefix, values)
    assert tfckpt.tensor(prefix, "dense_1/kernel:0") == values["model/layers/1/kernel"]
    # Three variables are called that.
    with pytest.raises(LibraryError, match="NOT_FOUND"):
        tfckpt.tensor(prefix, "Variable")


def test_any_names_come_back_from_an_object_based_checkpoint(tfckpt, tmp_path):
    rng = random.Random(0)
    values = random_values(rng, 300)
    for name in ["w", "w:0", "w/Adam", "x.y", "x..y", "net.Stem", "/", "//"]:
        values[name] = random_value(rng, "int32", [4])
    tfckpt.bind(values)
    tfckpt.open(tmp_path / "m", write_object_graph=True)
    prefix = tfckpt.save(1)
    assert_restores_here(tfckpt, prefix, values)
    keys = {a.checkpoint_key for node in object_nodes(prefix) for a in node.attributes}
    assert keys == {name + SUFFIX for name in [*values, "save_counter"]}


def object_nodes(prefix):
    return tf.train.CheckpointView(prefix)._object_graph_proto.nodes


def awkward_values():
    """Names that a graph's nodes cannot have, or that clash with those of a Saver's."""
    rng = random.Random(0)
    names = [
        "w",
        "w/Read",
        "w/Assign",
        "w_1",
        "save/Const",
        "save/restore_all",
        "a b",
        "a_b",
        "a:b",
    ]
    names += ["_x", "/", "模型", "W", "x/", "^y", "list/1", "list/0", "gaps/0", "gaps/2"]
    return {name: random_value(rng, "float32", (2, index % 3)) for index, name in enumerate(names)}


NO_VARIABLES = ["qint16", "quint16", *(dtype for dtype in DTYPES if dtype.endswith("fnuz"))]


@pytest.mark.parametrize("dtype", NO_VARIABLES)
def test_a_dtype_that_no_variable_can_have_is_refused(tfckpt, dtype):
    value = random_value(random.Random(0), dtype, (2,))
    handle = tf.raw_ops.VarHandleOp(dtype=tf.as_dtype(dtype), shape=[2], shared_name=dtype)
    with pytest.raises(tf.errors.OpError, match="OpKernel"):
        tf.raw_ops.AssignVariableOp(resource=handle, value=as_tensor(value))
    tfckpt.bind({"w": value})
    with pytest.raises(LibraryError, match=f'INVALID_ARGUMENT.*{dtype}.*"w"'):
        tfckpt.call("export", "model")


def values_of_every_dtype():
    rng = random.Random(0)
    return {
        dtype: random_value(rng, dtype, (2, 3)) for dtype in DTYPES if dtype not in NO_VARIABLES
    }


@pytest.mark.parametrize("make_values", [awkward_values, values_of_every_dtype, dict])
@pytest.mark.parametrize("object_based", [False, True])
def test_import_meta_graph_restores_and_saves_again(tfckpt, tmp_path, make_values, object_based):
    tfckpt.bind(make_values())
    tfckpt.open(tmp_path / "m", write_meta_graph=True, write_object_graph=object_based)
    prefix = tfckpt.save(9)
    with tf.Graph().as_default(), tf1.Session() as session:
        saver = tf1.train.import_meta_graph(prefix + ".meta")
        saver.restore(session, prefix)
        assert session.run(tf1.train.get_global_step()) == 9
        again = saver.save(session, str(tmp_path / "again" / "m"))
    expected = tf_load(prefix)
    expected.pop("_CHECKPOINTABLE_OBJECT_GRAPH", None)
    assert tf_load(again) == expected


def test_pruning_removes_the_meta(tfckpt, tmp_path):
    tfckpt.open("m", write_meta_graph=True, max_to_keep=1)
    tfckpt.save(1)
    tfckpt.save(2)
    assert [path.name for path in tmp_path.glob("*.meta")] == ["m-2.meta"]


@pytest.mark.parametrize("op", ["Save", "SaveV2"])
def test_an_existing_checkpoint_gets_a_meta(tfckpt, tmp_path, op):
    prefix, tensors = str(tmp_path / "m"), [tf.constant([1.0, 2.0]), tf.constant(3)]
    if op == "Save":
        tf.raw_ops.Save(filename=prefix, tensor_names=["w", "n"], data=tensors)
    else:
        tf.raw_ops.SaveV2(
            prefix=prefix, tensor_names=["w", "n"], shape_and_slices=["", ""], tensors=tensors
        )
    tfckpt.call("meta", tmp_path)
    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.train.import_meta_graph(prefix + ".meta").restore(session, prefix)
        assert {v.name: session.run(v).tolist() for v in tf1.global_variables()} == {
            "n:0": 3,
            "w:0": [1, 2],
        }
        assert [variable.name for variable in tf1.trainable_variables()] == ["w:0"]


def test_saved_model_loads_as_objects(tfckpt, tmp_path):
    values = Training().random_values()
    values["model/label/ema"] = value_of(np.float32(1.5))
    tfckpt.bind(values)
    tfckpt.call("export", "export/1")

    model = tf.saved_model.load(str(tmp_path / "export" / "1")).model
    assert len(model.layers) == 2
    found = {
        "model/layers/1/kernel": model.layers[1].kernel,
        "model/table/a.b": getattr(model.table, "a.b"),
        "model/table/c.Sd" + SUFFIX: getattr(model.table, "c/d"),
        "model/label": model.label,
        "model/label/ema": getattr(model, "label/ema"),
    }
    assert {name: value_of(v) for name, v in found.items()} == {
        name: values[name] for name in found
    }
    assert model.layers[0].kernel.trainable and not model.label.trainable
    assert_restores_here(tfckpt, "export/1", values)


@pytest.mark.parametrize("make_values", [awkward_values, values_of_every_dtype, dict])
def test_saved_model_loads_whole_in_both_loaders(tfckpt, tmp_path, make_values):
    values = make_values()
    tfckpt.bind(values)
    tfckpt.call("export", "model")
    folder = str(tmp_path / "model")

    root = tf.saved_model.load(folder)
    objects = tf.train.TrackableView(root).descendants()
    loaded = [value_of(x) for x in objects if isinstance(x, tf.Variable)]
    assert sorted(loaded) == sorted(values.values())

    with tf.Graph().as_default(), tf1.Session() as session:
        tf1.saved_model.load(session, ["serve"], folder)
        loaded = [value_of(session.run(v), v.dtype.name) for v in tf1.global_variables()]
    assert sorted(loaded) == sorted(values.values())


def test_tensorflow_can_save_our_saved_model_again(tfckpt, tmp_path):
    values = {"net/0/w": value_of(np.arange(3.0)), "net/1/w": value_of(np.arange(4.0))}
    tfckpt.bind(values)
    tfckpt.call("export", "ours")
    tf.saved_model.save(tf.saved_model.load(str(tmp_path / "ours")), str(tmp_path / "theirs"))
    assert_restores_here(tfckpt, "theirs", values)
