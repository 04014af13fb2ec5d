"""Two ways to count keys that are faster than a GROUP BY."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlglot import exp

from dqlib.engines.base import key_counts
from dqlib.engines.duckdb.connection import Connection
from dqlib.engines.plan import Tally
from dqlib.engines.states.keys import key_counts_of
from dqlib.sources.arrow.arrays import from_numbers
from dqlib.sql.build import Expr, is_present, named, select, sql
from dqlib.sql.measures import Frequencies, KeyCounts, MeasuredValues
from dqlib.system.threads import parallel_results

_Hashes = NDArray[Any]


def counts_in_memory(tally: Tally, rows: pa.Table) -> MeasuredValues:
    """For the keys that are one text column without its NULLs. Arrow has counted before DuckDB would have planned."""
    values: MeasuredValues = {}
    for measure, ((key, *more), where) in tally.keys.items():
        is_text = isinstance(key, exp.Column) and key.name in rows.schema.names and rows[key.name].type == pa.string()
        if is_text and not more and not tally.by and where == is_present(key):
            counts = rows[key.name].drop_null().value_counts().field("counts")
            histogram = zip(*(own.to_pylist() for own in counts.value_counts().flatten()), strict=True)
            values[measure] = {(): key_counts_of(dict(histogram))}
    return values


def sifted_counts(tally: Tally, connection: Connection, printed: Callable[[exp.Query], str]) -> MeasuredValues:
    """Sorts each key's hashes, while DuckDB finds those of the next. Only rows whose hash repeats are grouped."""

    def hashes_of(measure: Frequencies) -> _Hashes:
        statement = printed(select(named("h", [_hash(tally, measure)]), tally.view, tally.keys[measure][1]))
        with connection.running(statement):
            return np.asarray(connection.duckdb.sql(statement).fetchnumpy()["h0"])

    def counts(measure: Frequencies, rows: int, repeats: _Hashes) -> KeyCounts:
        if not len(repeats) or _is_its_own_hash(measure):
            repeated = len(repeats) and 1 + int(np.count_nonzero(repeats[1:] != repeats[:-1]))
            return KeyCounts(rows, rows - len(repeats), rows - len(repeats) - repeated)
        if len(repeats) > rows / 4:
            return key_counts(connection.rows(printed(tally.query(measure)))[0])
        connection.duckdb.register("dq_repeats", pa.Table.from_arrays([from_numbers(repeats, pa.uint64())], ["h"]))
        # Without COALESCE this is a semi join, for which DuckDB may hash a whole stream, which it takes for one row.
        is_repeat = sql("COALESCE(:h IN (SELECT h FROM dq_repeats), FALSE)", h=_hash(tally, measure))
        rest = key_counts(connection.rows(printed(tally.query(measure, is_repeat)))[0])
        alone = rows - rest.rows
        return KeyCounts(rows, rest.distinct + alone, rest.once + alone)

    found = parallel_results(_repeats, map(hashes_of, tally.keys), 1)
    return {measure: {(): counts(measure, *own)} for measure, own in zip(tally.keys, found, strict=True)}


def _is_its_own_hash(measure: Frequencies) -> bool:
    """An integer is, unless it may be NULL."""
    return measure.is_integer and measure.where == is_present(measure.key[0])


def _hash(tally: Tally, measure: Frequencies) -> Expr:
    key, _ = tally.keys[measure]
    if _is_its_own_hash(measure):
        return sql("CAST(:key AS BIGINT)", key=key[0])
    return exp.Anonymous(this="HASH", expressions=[part.copy() for part in key])


def _repeats(hashes: _Hashes) -> tuple[int, _Hashes]:
    """Their number, and in order those that equal an earlier one."""
    if hashes.dtype == np.int64 and len(hashes) and int(hashes.max()) - int(hashes.min()) < 1 << 32:
        hashes = hashes.astype(np.uint32)  # the low halves of such integers differ too, and sort twice as fast
    hashes.sort()
    return len(hashes), hashes[1:][hashes[1:] == hashes[:-1]]
