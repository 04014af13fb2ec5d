"""A fingerprint of each row of text cells, by which equal rows are found. It runs on Spark's executors too."""

from collections.abc import Iterable, Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc
from xxhash import xxh3_128_digest

from dqlib.sources.arrow.arrays import binaries, strings, values_of

# UTF-8 uses neither byte.
BETWEEN_CELLS = b"\xff"
NULL_CELL = b"\xfe"  # for formats in which NULL is not the empty text


def fingerprints(rows: Iterable[bytes]) -> pa.Array:
    return binaries(b"".join(map(xxh3_128_digest, rows)), 16)


def joined_cells(columns: Sequence[pa.Array], malformed: pa.Array, null: bytes = b"") -> Iterable[bytes]:
    separator = strings([BETWEEN_CELLS]).view(pa.binary())[0]
    parts = [cells.view(pa.binary()) for cells in _cells(columns)]
    joined = pc.binary_join_element_wise(*parts, separator, null_handling="replace", null_replacement=null)
    if malformed.null_count < len(malformed):  # rows that differ in a surplus field are not equal
        joined = pc.binary_join_element_wise(joined, malformed.view(pa.binary()), separator, null_handling="skip")
    return values_of(joined)


def _cells(columns: Iterable[pa.Array]) -> Iterator[pa.Array]:
    for column in columns:
        if pa.types.is_struct(column.type):
            yield column.is_valid().cast(pa.string())  # a NULL is not a struct of NULLs
            yield from _cells(column.flatten())
        else:
            yield column
