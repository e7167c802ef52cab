"""Reads TensorFlow checkpoints without TensorFlow, with the calls of `tf.train`."""

from . import errors
from ._dtypes import DType
from ._library import version as _version
from ._reader import CheckpointReader, list_variables, load_checkpoint, load_variable
from ._runs import (
    CheckpointInfo,
    CheckpointState,
    best_checkpoint,
    checkpoints_iterator,
    get_checkpoint_state,
    latest_checkpoint,
    list_checkpoints,
)

__version__ = _version()
__all__ = [
    "CheckpointInfo",
    "CheckpointReader",
    "CheckpointState",
    "DType",
    "best_checkpoint",
    "checkpoints_iterator",
    "errors",
    "get_checkpoint_state",
    "latest_checkpoint",
    "list_checkpoints",
    "list_variables",
    "load_checkpoint",
    "load_variable",
]
