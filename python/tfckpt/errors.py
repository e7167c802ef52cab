"""The exceptions, named as in `tf.errors`. Most are also the built-in one that fits."""


class OpError(Exception):
    """The base of them all. `error_code` is an Abseil status code."""

    error_code = 2

    @property
    def message(self) -> str:
        return str(self.args[0]) if self.args else ""

    def __str__(self) -> str:
        return self.message  # KeyError would give its repr.


class InvalidArgumentError(OpError, ValueError):
    error_code = 3


class DeadlineExceededError(OpError, TimeoutError):
    error_code = 4


class NotFoundError(OpError):
    error_code = 5


class CheckpointNotFoundError(NotFoundError, FileNotFoundError, ValueError):
    """The path leads to no checkpoint. For a directory, TensorFlow raises ValueError."""


class TensorNotFoundError(NotFoundError, KeyError):
    """The checkpoint has no tensor of this name. The message lists the near ones."""


class PermissionDeniedError(OpError, PermissionError):
    error_code = 7


class ResourceExhaustedError(OpError, OSError):
    """Memory or file descriptors ran out."""

    error_code = 8


class FailedPreconditionError(OpError):
    error_code = 9


class AbortedError(OpError):
    """The checkpoint was pruned or replaced while it was being opened. Try again."""

    error_code = 10


class UnimplementedError(OpError, NotImplementedError):
    error_code = 12


class UnavailableError(OpError, ConnectionError):
    error_code = 14


class DataLossError(OpError, OSError):
    """A file is damaged, cut short, or no checkpoint."""

    error_code = 15


class UnauthenticatedError(OpError, PermissionError):
    error_code = 16
