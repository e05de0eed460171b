"""Reads the data in a pickle or joblib file without running its code.

A pickle names the functions that rebuild its objects. Here each allowed name leads to a stand-in that only
copies bytes into an array. Not even NumPy's own constructors, which trust their input, see the file.
"""

import io
import math
import pickle
from types import SimpleNamespace
from typing import Any

import numpy as np

from pbfm.errors import UserError, require


def unpickle(content: bytes) -> Any:
    """Built-in containers and scalars, with arrays as objects that `np.asarray` accepts."""
    try:
        return _Unpickler(io.BytesIO(content)).load()
    except UserError:
        raise
    except Exception as error:  # the documentation of pickle warns that damage can raise anything
        raise UserError(f"not an uncompressed pickle, or one that is cut short: {error}") from error


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        require(self.dtype.kind in "biufSUO", f"the pickle holds an array of type {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array:
    def __init__(self, *_: object) -> None:
        self.array = np.empty(0)

    def __setstate__(self, state: Any) -> None:
        *_, shape, dtype, fortran, content = state
        self.array = _from_buffer(content, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.array, dtype, copy=copy)


def _from_buffer(content: Any, dtype: _Dtype, shape: tuple, order: Any, axes: Any = None) -> np.ndarray:
    if isinstance(content, list):  # an array of objects
        return np.fromiter(content, object).reshape(shape)
    flat = np.frombuffer(content, dtype.dtype)
    return flat.reshape(shape, order=order) if axes is None else flat.reshape(shape).transpose(axes)


def _array(*arguments: Any) -> _Array:
    stand_in = _Array()
    stand_in.array = _from_buffer(*arguments)
    return stand_in


_ALLOWED = {
    "numpy.dtype": _Dtype,
    "numpy.ndarray": _Array,
    "numpy.core.multiarray._reconstruct": _Array,
    "numpy.core.multiarray.scalar": lambda dtype, content: _from_buffer(content, dtype, (), "C").item(),
    "numpy.core.numeric._frombuffer": _array,
    "collections.OrderedDict": lambda: {},
    "_codecs.encode": lambda text, _: text.encode("latin1"),  # how protocol 2 writes bytes
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, stream: io.BytesIO) -> None:
        # With no `peek` there is no reading ahead, so joblib's arrays can be taken from the same stream.
        super().__init__(SimpleNamespace(read=stream.read, readline=stream.readline))

        class JoblibArray(_Array):
            def __setstate__(self, state: Any) -> None:
                dtype, shape = state["dtype"], state["shape"]
                if dtype.dtype.hasobject:
                    self.array = np.asarray(_Unpickler(stream).load())
                    return
                if state.get("numpy_array_alignment_bytes") is not None:
                    stream.read(stream.read(1)[0])
                content = stream.read(math.prod(shape) * dtype.dtype.itemsize)
                self.array = _from_buffer(content, dtype, shape, state["order"])

        self.allowed = _ALLOWED | {"joblib.numpy_pickle.NumpyArrayWrapper": JoblibArray}

    def find_class(self, module: str, name: str) -> Any:
        found = self.allowed.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        require(
            found,
            f"the pickle would run {module}.{name}, which is not allowed; "
            "save it with only dicts, lists, numbers, strings and NumPy arrays",
        )
        return found
