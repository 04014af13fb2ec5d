"""Converts Python and numpy values to Arrow arrays and back.

Arrow's own conversions import pandas, which costs each process half a second:
https://github.com/apache/arrow/issues/34994
"""

import struct
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def strings(values: Sequence[str | bytes | None]) -> pa.Array:
    encoded = [value.encode() if isinstance(value, str) else value or b"" for value in values]
    offsets = struct.pack(f"={len(values) + 1}i", *accumulate(map(len, encoded), initial=0))
    bits = "".join("0" if value is None else "1" for value in reversed(values))
    validity = int(bits or "0", 2).to_bytes(len(values) // 8 + 1, "little")
    return pa.Array.from_buffers(pa.string(), len(values), [*map(pa.py_buffer, (validity, offsets, b"".join(encoded)))])


def repeated(value: str | None, count: int) -> pa.Array:
    return pa.nulls(count, pa.string()) if value is None else pa.repeat(strings([value])[0], count)


def binaries(data: bytes, width: int) -> pa.Array:
    offsets = np.arange(0, len(data) + 1, width, dtype=np.int32)
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def values_of(array: pa.Array) -> Iterator[bytes]:
    """A binary array without NULLs as Python values, without an Arrow scalar for each."""
    _, offsets, data = array.buffers()
    ends = np.frombuffer(offsets, np.int32)[array.offset : array.offset + len(array) + 1].tolist()
    return map(data.to_pybytes().__getitem__, map(slice, ends, ends[1:]))


def in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Arrow's `combine_chunks` would copy even a single chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def truths(flags: NDArray[np.bool_]) -> pa.Array:
    return pa.Array.from_buffers(pa.bool_(), len(flags), [None, pa.py_buffer(np.packbits(flags, bitorder="little"))])


def is_present(array: pa.Array) -> NDArray[np.bool_]:
    return as_numpy(array.is_valid())


def from_numbers(numbers: NDArray[Any], kind: pa.DataType, present: NDArray[np.bool_] | None = None) -> pa.Array:
    validity = None if present is None else truths(present).buffers()[1]
    return pa.Array.from_buffers(kind, len(numbers), [validity, pa.py_buffer(numbers)])


def numbers_of(array: pa.Array) -> NDArray[Any]:
    """The integers in which an array is stored, as a numpy array. The places of NULLs hold arbitrary numbers."""
    return np.frombuffer(array.buffers()[1], f"i{array.type.byte_width}", array.offset + len(array))[array.offset :]


def as_numpy(array: pa.Array) -> NDArray[Any]:
    """An array of integers or booleans, which must have no NULL, as a numpy array."""
    if array.type == pa.bool_():
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(np.bool_)
    return np.from_dlpack(array)


def picked(array: pa.Array, is_chosen: NDArray[np.bool_]) -> pa.Array:
    return array.filter(truths(is_chosen))
