"""The nanoseconds that a column's timestamps lose in an engine, as a companion column.

For a timestamp it holds 1 to 999. For a nested value it has that value's shape, with only the parts that lead to
timestamps. At each level it is NULL where nothing is lost, so that such values equal those of a microsecond column.
"""

from functools import reduce

import numpy as np
import pyarrow as pa
from pyarrow import types

from dqlib.sources import nesting
from dqlib.sources.arrays import from_numbers, is_present, numbers_of, truths


def has_nanos(kind: pa.DataType) -> bool:
    return nesting.has_part(kind, lambda part: types.is_timestamp(part) and part.unit == "ns")


def nanos_type(kind: pa.DataType) -> pa.DataType:
    """For a column of the table that holds timestamps."""
    if types.is_timestamp(kind):
        return pa.int16()
    if types.is_struct(kind):
        return pa.struct([(f.name, nanos_type(f.type)) for f in kind if nesting.has_part(f.type, types.is_timestamp)])
    return pa.list_(nanos_type(nesting.item_type(kind)))


def lost_nanos(stored: pa.Array, conformed: pa.Array) -> pa.Array:
    kind = nanos_type(conformed.type)
    if not has_nanos(stored.type) or conformed.null_count == len(conformed):
        return pa.nulls(len(stored), kind)
    stored = nesting.bare(stored)
    if types.is_timestamp(conformed.type):
        # INT96 outside the years 1677 to 2262 has wrapped around, and the product wraps in the same way.
        lost = numbers_of(stored) - numbers_of(conformed) * 1000
        return from_numbers(lost.astype(np.int16), kind, (lost != 0) & is_present(conformed))
    if types.is_struct(kind):
        names = conformed.type.names
        pairs = zip(names, nesting.fields(stored, names), conformed.flatten(), strict=True)
        children = [lost_nanos(ours, theirs) for name, ours, theirs in pairs if name in kind.names]
        has_some = reduce(np.logical_or, map(is_present, children))
        return pa.StructArray.from_arrays(children, fields=list(kind), mask=truths(~has_some))
    offsets, items = nesting.offsets(conformed), lost_nanos(nesting.items(stored), nesting.items(conformed))
    counts = np.diff(np.append(0, is_present(items)).cumsum()[numbers_of(offsets)])
    return pa.ListArray.from_arrays(offsets, items, kind, mask=truths(counts == 0))
