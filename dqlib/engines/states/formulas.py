"""Measures in DuckDB's SQL, and their states for the rows that a connection has. It runs on Spark's executors too."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
import pyarrow as pa

from dqlib import limits
from dqlib.engines.base import too_many_groups
from dqlib.engines.duckdb.connection import Connection
from dqlib.engines.states import aggregates, moments
from dqlib.engines.states.aggregates import MOST_VALUES, NOT_KEPT, VALUES, GroupStates
from dqlib.engines.states.keys import Keys, group_number, run_starts
from dqlib.sources.arrow.arrays import from_numbers, numbers_of
from dqlib.sql.measures import GroupKey

KEYS = "keys"

_IN_SQL = ("count", "sum", "min", "max", "percentile")
_BATCH_CELLS, _LEAST_BATCH_ROWS = 1 << 20, 1 << 13
_NEGLIGIBLE = 1e-6  # the rounding errors of a sum this much smaller than another never show in their total
_ODD = 0x9E3779B97F4A7C15  # multiplying by it spreads integers over all prefixes, and maps no two to one


@dataclass(frozen=True)
class Formula:
    """A measure whose expressions are printed, so that no executor has to."""

    function: str  # an aggregate's name, KEYS or VALUES
    # For KEYS it is the hash, which is NULL in the rows that are left out. For VALUES it is the name of their column,
    # if they are to be stored.
    arguments: tuple[str, ...]
    rows: str  # what follows FROM; for VALUES, the query that counts them
    by: tuple[str, ...] = ()
    beside: "Formula | None" = None  # a sum to which this one will be added


@dataclass
class States:
    """What some rows gave. Beside its hashes, a key has the number of rows in each group as its state."""

    of: dict[Formula, GroupStates] = field(default_factory=dict)
    keys: dict[Formula, Keys] = field(default_factory=dict)


def states_of(formulas: Iterable[Formula], connection: Connection) -> States:
    passes: dict[tuple[str, tuple[str, ...]], list[Formula]] = {}
    states = States()
    for formula in formulas:
        if formula.function == VALUES:
            states.of[formula] = _value_counts(formula, connection)
        else:
            passes.setdefault((formula.rows, formula.by), []).append(formula)
    for alike in passes.values():
        in_sql = _aggregated([formula for formula in alike if formula.function in _IN_SQL], connection)
        states.of |= in_sql
        _add_from_values(states, [f for f in alike if f not in in_sql or _is_too_rounded(f, in_sql)], connection)
    return states


def _value_counts(formula: Formula, connection: Connection) -> GroupStates:
    from dqlib.results import privacy  # its package loads pydantic, which executors can mostly do without

    counts = {tuple(key): n for *key, n in connection.rows(f"FROM ({formula.rows}) LIMIT {MOST_VALUES + 1}")}
    cells = (key[-1] for key in counts if key and isinstance(key[-1], str))
    is_withheld = any(not privacy.may_name(column, cell) for column in formula.arguments for cell in cells)
    return {NOT_KEPT: 0} if is_withheld else counts


def _aggregate(formula: Formula) -> str:
    if formula.function == "percentile":  # which is no state, and is taken only of a whole table
        return f"QUANTILE_CONT({', '.join(formula.arguments)})"
    if formula.function != "count":
        return f"{formula.function}({formula.arguments[0]})"
    return f"COALESCE(COUNT_IF({formula.arguments[0]}), 0)" if formula.arguments else "COUNT(*)"


def _aggregated(formulas: Sequence[Formula], connection: Connection) -> dict[Formula, GroupStates]:
    if not formulas:
        return {}
    by = formulas[0].by
    statement = f"SELECT {', '.join([*by, *map(_aggregate, formulas)])} FROM {formulas[0].rows}"
    if by:
        statement += f" GROUP BY {', '.join(str(n + 1) for n in range(len(by)))} LIMIT {limits.GROUPS + 1}"
    rows = connection.rows(statement)
    if len(rows) > limits.GROUPS:
        raise too_many_groups()
    return {
        formula: {tuple(row[: len(by)]): _state(formula, row[place]) for row in rows}
        for place, formula in enumerate(formulas, len(by))
    }


def _state(formula: Formula, value: Any) -> Any:
    is_rounded_sum = formula.function == "sum" and isinstance(value, float) and math.isfinite(value)
    return Fraction(value) if is_rounded_sum else value


def _is_too_rounded(formula: Formula, states: dict[Formula, GroupStates]) -> bool:
    """Whether it is a sum of doubles whose last digits, which depend on the order of the rows, could show."""
    beside = states.get(formula.beside, {}) if formula.beside else {}
    doubles = {group: total for group, total in states[formula].items() if isinstance(total, Fraction | float)}
    return formula.function == "sum" and not all(
        abs(moments.as_double(total)) < _NEGLIGIBLE * abs(float(beside.get(group) or 0))
        for group, total in doubles.items()
    )


def _add_from_values(states: States, formulas: Sequence[Formula], connection: Connection) -> None:
    """For the states that numpy makes of each row's values."""
    if not formulas:
        return
    by = formulas[0].by
    arguments = {
        f: f.arguments if f.function == KEYS else [f"CAST({a} AS DOUBLE)" for a in f.arguments] for f in formulas
    }
    values = list(dict.fromkeys(value for own in arguments.values() for value in own))
    places = {value: place for place, value in enumerate(values, len(by))}
    columns = ", ".join(f"{column} AS v{place}" for place, column in enumerate([*by, *values]))
    batch_rows = max(_BATCH_CELLS // len(values), _LEAST_BATCH_ROWS)

    found: dict[Formula, GroupStates] = {formula: {} for formula in formulas}
    hashes: dict[Formula, dict[GroupKey, list[np.ndarray]]] = {f: {} for f in formulas if f.function == KEYS}
    for batch in connection.batches(f"SELECT {columns} FROM {formulas[0].rows}", batch_rows):
        for group, rows in _groups(batch, len(by)):
            for formula in formulas:
                present = rows.select([places[value] for value in arguments[formula]]).drop_null()
                if not present.num_rows:  # such an array may have no buffer
                    state: Any = 0 if formula.function == KEYS else None
                elif formula.function == KEYS:
                    hashes[formula].setdefault(group, []).append(_words(present.column(0)))
                    state = present.num_rows
                else:
                    doubles = [numbers_of(column).view(np.float64) for column in present.columns]
                    sums = moments.sums_of(formula.function, doubles)
                    state = sums[1] if sums and formula.function == "sum" else sums
                aggregates.add(formula.function, found[formula], {group: state})
        if any(len(by_group) > limits.GROUPS for by_group in found.values()):
            raise too_many_groups()
    states.of |= found
    for formula, by_group in hashes.items():
        pieces = (Keys.of(np.concatenate(words, axis=1), group_number(group)) for group, words in by_group.items())
        states.keys[formula] = Keys.joined(pieces)


def _groups(batch: pa.RecordBatch, labels: int) -> Iterator[tuple[GroupKey, pa.RecordBatch]]:
    if not labels or not batch.num_rows:
        yield from [((), batch)] if batch.num_rows else []
        return
    codes = np.stack([numbers_of(c.dictionary_encode("encode").indices) for c in batch.columns[:labels]])
    order = np.lexsort(codes)
    starts = run_starts(codes[:, order]).tolist()
    ordered = batch.take(from_numbers(order, pa.int64()))
    for start, end in zip(starts, [*starts[1:], len(order)], strict=True):
        yield tuple(column[start].as_py() for column in ordered.columns[:labels]), ordered.slice(start, end - start)


def _words(hashes: pa.Array) -> np.ndarray:
    """From numbers of 128 bits, or from an integer key as it is."""
    if hashes.type == pa.int64():
        return np.asarray(numbers_of(hashes).view(np.uint64) * _ODD)[np.newaxis]
    words = np.frombuffer(hashes.buffers()[1], np.uint64, 2 * len(hashes), 16 * hashes.offset)
    return np.ascontiguousarray(words.reshape(-1, 2).T)
