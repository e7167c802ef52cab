"""The element types of tensors."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from . import errors

if TYPE_CHECKING:
    import numpy as np

_QUANTIZED = {"qint8", "quint8", "qint16", "quint16", "qint32"}


class DType:
    """Stands in for `tf.DType`. It equals that, its name, and the NumPy dtype of that name."""

    __slots__ = ("as_datatype_enum", "name", "size")

    def __init__(self, number: int, name: str, size: int) -> None:
        self.as_datatype_enum = number
        self.name = name
        #: Bytes per element; 0 for strings.
        self.size = size

    @property
    def dtype(self) -> np.dtype[Any]:
        """That of the arrays that are read. NumPy looks for it, so takes this as a dtype."""
        import numpy as np

        if self.name in ("string", "variant"):
            return np.dtype(object)
        if self.size == 0:
            raise errors.UnimplementedError(f"dtype {self.as_datatype_enum} is not known")
        name = self.name.removeprefix("q")
        if name in np.sctypeDict:
            return np.dtype(name)
        import ml_dtypes

        return np.dtype(getattr(ml_dtypes, name))

    @property
    def as_numpy_dtype(self) -> type[Any]:
        return self.dtype.type

    @property
    def base_dtype(self) -> DType:
        return self

    @property
    def is_bool(self) -> bool:
        return self.name == "bool"

    @property
    def is_complex(self) -> bool:
        return self.name.startswith("complex")

    @property
    def is_floating(self) -> bool:
        return self.name.startswith(("float", "bfloat"))

    @property
    def is_integer(self) -> bool:
        return self.name.startswith(("int", "uint"))

    @property
    def is_quantized(self) -> bool:
        return self.name in _QUANTIZED

    def __eq__(self, other: object) -> bool:
        if hasattr(other, "as_datatype_enum"):
            return bool(other.as_datatype_enum == self.as_datatype_enum)
        if isinstance(other, str):
            return other == self.name
        import numpy as np

        if not isinstance(other, np.dtype | type):
            return NotImplemented
        # A quantized type and a variant are read as arrays of another type's dtype.
        has_own_dtype = self.name == "string" or (self.size > 0 and not self.is_quantized)
        return has_own_dtype and bool(self.dtype == other)

    def __hash__(self) -> int:
        return self.as_datatype_enum  # As tf.DType's, so either finds the other in a dict.

    def __repr__(self) -> str:
        return f"<dtype: {self.name!r}>"
