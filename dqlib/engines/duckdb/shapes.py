"""`Dialect.shape` for many texts at once. DuckDB's patterns take about 80 ns for each digit that they replace."""

from string import ascii_lowercase, ascii_uppercase, digits

import numpy as np
import pyarrow as pa

_SIGNS = bytes.maketrans(
    (digits + ascii_uppercase + ascii_lowercase).encode(),
    b"9" * len(digits) + b"A" * len(ascii_uppercase) + b"a" * len(ascii_lowercase),
)
_SMALL = 0x20  # the bit in which a differs from A


def shapes(column: pa.ChunkedArray) -> pa.Array:
    """DuckDB passes no NULL. In UTF-8, no byte of another character looks like a digit or a letter."""
    texts = column.combine_chunks().cast(pa.large_string())
    _, offsets, data = texts.buffers()
    starts = np.frombuffer(offsets, np.int64)[texts.offset : texts.offset + len(texts) + 1]
    signs = np.frombuffer(data.to_pybytes().translate(_SIGNS), np.uint8)
    is_kept = np.ones(len(signs) + 1, np.bool_)  # with a place for the end of the last text
    is_kept[1:-1] = (signs[1:] != signs[:-1]) | (signs[1:] | _SMALL != ord("a"))
    is_kept[starts] = True
    kept = np.flatnonzero(is_kept)
    buffers = map(pa.py_buffer, (np.searchsorted(kept, starts), signs.take(kept[:-1])))
    return pa.Array.from_buffers(pa.large_string(), len(texts), [None, *buffers])
