"""Shares a table's columns out among Spark's executors, each of which profiles its own with DuckDB.

Tasks read the parts of the files, and send each column to one executor. Only the profiles reach the driver.
"""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from typing import NamedTuple, TypeAlias

import duckdb
import pyarrow as pa
from sqlglot import exp

from dqlib.engines.base import wanted_of
from dqlib.engines.duckdb.engine import DuckDBEngine
from dqlib.engines.states.table import TableStates
from dqlib.errors import NoStates
from dqlib.evaluation.passes import pack
from dqlib.profiling import cells
from dqlib.profiling.columns import Described, described
from dqlib.sources.base import Executors, Part, Source
from dqlib.sources.native import ArrowTable
from dqlib.sources.spelling.census import Ledger
from dqlib.sources.tasks import Selection, packed, task_bytes
from dqlib.sql.build import select
from dqlib.sql.measures import Aggregate
from dqlib.sql.schema import Column, Table
from dqlib.sql.values import Values

_USUAL_BYTES, _MOST_BYTES = 1 << 26, 1 << 28  # of one share, which an executor holds in memory
_MEMORY_LIMIT, _THREADS = "1GB", 2  # of each DuckDB; shares are uneven, and a second thread helps the slowest
_VALUES = Values(DuckDBEngine.dialect)

_Message: TypeAlias = pa.RecordBatch | Ledger


class _Task(NamedTuple):
    selection: Selection
    ledger: Ledger  # in which the selection counts the kinds of values
    parts: Sequence[Part]


@dataclass(frozen=True)
class _Share:
    schema: pa.Schema
    cells: exp.Select
    columns: Mapping[int, Column]
    duckdb_version: str = duckdb.__version__


def described_in_shares(executors: Executors, table: Table, source: Source, *, shapes: bool) -> list[Described]:
    """Raises NoStates if the columns are too long for it, or the executors cannot do it."""
    numbered, size = list(enumerate(table.columns)), source.unpacked_size()
    enough = max(executors.cores, math.ceil(size / _USUAL_BYTES), math.ceil(len(numbered) / cells.WIDTH))
    count = min(enough, len(numbered))
    if not count or size > count * _MOST_BYTES:
        raise NoStates("a column is too long for one task")
    owns = [dict(numbered[place::count]) for place in range(count)]
    extras = cells.of_rows(_VALUES, table, with_hashes=True)
    queries = [cells.cells(_VALUES, table, own, extras if own is owns[-1] else {}, apart=True) for own in owns]

    ids, watch = [*table.ids, *table.nanos_ids], source.watch()  # of the spellings that the queries have asked for
    most, tasks = task_bytes(source.size or 0, executors.cores), []
    for parts in list(packed(source.parts(most), most)) or [[]]:
        ledger = Ledger()
        selection = Selection(source, wanted_of(table, ids), ids, watch and replace(watch, ledger=ledger))
        tasks.append(_Task(selection, ledger, parts))
    shares = [_share(query, own, selection.schema) for query, own in zip(queries, owns, strict=True)]
    send = partial(_send, [share.schema.names for share in shares])
    answers = executors.shuffle(tasks, send, count, partial(_describe, shares, table.view, shapes))
    if watch:
        watch.ledger.add(answers[0][1])
    return [found for found, _ in answers]


def pearsons_by_parts(
    executors: Executors, table: Table, source: Source, columns: Sequence[Column]
) -> list[float | None]:
    """For each pair of the columns, from the same states as the rule's."""
    numbers = [cells.finite(cells.as_double(_VALUES, column)) for column in columns]
    pairs = [Aggregate(table, "corr", pair) for pair in combinations(numbers, 2)]
    plan = pack(pairs, {table: False}, _VALUES.dialect, takes_shortcuts=False)
    measured = TableStates(table, plan, (), {table: source}, None).measured(executors)
    return [measured[pair].get(()) for pair in pairs]


def _share(query: exp.Select, columns: Mapping[int, Column], schema: pa.Schema) -> _Share:
    used = {column.name for column in query.find_all(exp.Column)}
    bare = {number: Column(column.name, column.type) for number, column in columns.items()}  # without their source
    return _Share(pa.schema(field for field in schema if field.name in used), query, bare)


def _send(ids_by_share: Sequence[Sequence[str]], task: _Task) -> Iterator[tuple[int, _Message]]:
    for batch in task.selection.read(task.parts):
        yield from ((place, batch.select(ids)) for place, ids in enumerate(ids_by_share))
    yield from ((place, Ledger() if place else task.ledger) for place in range(len(ids_by_share)))


def _describe(
    shares: Sequence[_Share], view: str, shapes: bool, place: int, messages: Iterable[_Message]
) -> tuple[Described, Ledger]:
    share, ledger, batches, size = shares[place], Ledger(), list[pa.RecordBatch](), 0
    if duckdb.__version__ != share.duckdb_version:
        raise NoStates("the executors have another DuckDB than the driver")
    for message in messages:
        if isinstance(message, Ledger):
            ledger.add(message)
        elif (size := size + message.nbytes) > 2 * _MOST_BYTES:  # a file's size does not tell how well it is packed
            raise NoStates("a column is too long for one task")
        else:
            batches.append(message)
    held = Table.of("share", 1, list(map(Column, share.schema.names)))
    source = Source(held.alias, held.columns, native=ArrowTable(pa.Table.from_batches(batches, share.schema)))
    with DuckDBEngine(_MEMORY_LIMIT, threads=_THREADS) as engine:
        engine.attach(held, source, held.ids)
        engine.define(view, select((exp.alias_(exp.column(c.id), c.name) for c in held.columns), held.view))
        return described(engine, share.cells, share.columns, shapes=shapes), ledger
