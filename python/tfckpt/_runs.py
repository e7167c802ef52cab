"""The checkpoints of a training directory."""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

from . import errors
from ._library import (
    Path,
    c_path,
    decode,
    encode,
    pairs_from,
    state_file_option,
    strings_from,
    without_nul,
)

_POLL_SECS = 1.0


class CheckpointState(NamedTuple):
    """The `checkpoint` file, with the fields of TensorFlow's message."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str]
    all_model_checkpoint_timestamps: list[float]
    last_preserved_timestamp: float


class CheckpointInfo(NamedTuple):
    """One checkpoint of a run, as in tfckpt/history.h."""

    prefix: str
    step: int | None
    #: When it was saved, in Unix seconds.
    timestamp: float
    bytes: int
    #: Those of `bytes` that it does not share with an earlier checkpoint.
    added_bytes: int
    metrics: dict[str, float]
    metadata: dict[str, str]
    pinned: bool
    #: Whether the state file lists it, and names it as the newest.
    listed: bool
    latest: bool
    kept_because: list[str]
    #: The tensors and metrics that had turned NaN.
    nan: list[str]
    #: Why it cannot be read, if a file is missing or short.
    error: str | None


def latest_checkpoint(checkpoint_dir: Path, latest_filename: Path | None = None) -> str | None:
    """The prefix of the newest complete checkpoint, or None if there is no checkpoint."""
    options = state_file_option(latest_filename)
    try:
        return os.fsdecode(strings_from("latest_checkpoint", c_path(checkpoint_dir), options)[0])
    except errors.NotFoundError:
        return None


def best_checkpoint(
    checkpoint_dir: Path, metric: str, *, highest: bool = False, latest_filename: Path | None = None
) -> str:
    """The prefix of the checkpoint with the lowest, or the highest, value of a metric."""
    arguments = c_path(checkpoint_dir), without_nul(encode(metric)), int(highest)
    options = state_file_option(latest_filename)
    return os.fsdecode(strings_from("best_checkpoint", *arguments, options)[0])


def get_checkpoint_state(
    checkpoint_dir: Path, latest_filename: Path | None = None
) -> CheckpointState | None:
    """The directory's state file, or None if it has none."""
    options = state_file_option(latest_filename)
    fields = defaultdict(list)
    try:
        for name, value in pairs_from("get_checkpoint_state", c_path(checkpoint_dir), options):
            fields[name].append(value)
    except errors.NotFoundError:
        return None
    return CheckpointState(
        os.fsdecode(fields["model_checkpoint_path"][0]),
        [os.fsdecode(path) for path in fields["all_model_checkpoint_paths"]],
        [float(number) for number in fields["all_model_checkpoint_timestamps"]],
        float(fields["last_preserved_timestamp"][0]),
    )


def list_checkpoints(
    checkpoint_dir: Path, latest_filename: Path | None = None
) -> list[CheckpointInfo]:
    """The run's history, oldest first. It is safe beside a running trainer."""
    options = state_file_option(latest_filename)
    checkpoints: list[defaultdict[str, list[bytes]]] = []
    for name, value in pairs_from("list_checkpoints", c_path(checkpoint_dir), options):
        if name == "prefix":
            checkpoints.append(defaultdict(list))
        checkpoints[-1][name].append(value)
    return [_checkpoint_info(fields) for fields in checkpoints]


def _checkpoint_info(fields: defaultdict[str, list[bytes]]) -> CheckpointInfo:
    def keyed(scope: str) -> list[tuple[str, bytes]]:
        names = [name for name in fields if name.startswith(scope)]
        return [(name.removeprefix(scope), fields[name][0]) for name in names]

    return CheckpointInfo(
        prefix=os.fsdecode(fields["prefix"][0]),
        step=int(fields["step"][0]) if fields["step"] else None,
        timestamp=float(fields["timestamp"][0]),
        bytes=int(fields["bytes"][0]),
        added_bytes=int(fields["added_bytes"][0]),
        metrics={name: float(value) for name, value in keyed("metric:")},
        metadata={key: decode(value) for key, value in keyed("metadata:")},
        pinned=fields["pinned"] == [b"1"],
        listed=fields["listed"] == [b"1"],
        latest=fields["latest"] == [b"1"],
        kept_because=[decode(reason) for reason in fields["kept_because"]],
        nan=[decode(name) for name in fields["nan"]],
        error=decode(fields["error"][0]) if fields["error"] else None,
    )


def checkpoints_iterator(
    checkpoint_dir: Path,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """Yields the latest prefix whenever it changes, so a slow caller skips some.

    It ends after `timeout` seconds without a new one, unless `timeout_fn` then returns false.
    """
    # The waiting is done in Python, where Ctrl-C can end it.
    last = None
    since = time.monotonic()
    while True:
        latest = latest_checkpoint(checkpoint_dir)
        if latest is not None and latest != last:
            last, found_at = latest, time.monotonic()
            yield latest
            time.sleep(max(0, found_at + min_interval_secs - time.monotonic()))
            since = time.monotonic()
        elif timeout is None:
            time.sleep(_POLL_SECS)
        elif (left := since + timeout - time.monotonic()) > 0:
            time.sleep(min(left, _POLL_SECS))
        elif timeout_fn is None or timeout_fn():
            return
        else:
            since = time.monotonic()
