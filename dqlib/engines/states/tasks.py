"""The two steps that executors or threads take: from parts to states, and from all states of a shard to their merge."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import NamedTuple

import duckdb
import pyarrow as pa

from dqlib.engines.duckdb.connection import Connection
from dqlib.engines.states import aggregates
from dqlib.engines.states.aggregates import GroupStates
from dqlib.engines.states.formulas import Formula, states_of
from dqlib.engines.states.key_files import DamagedKeys
from dqlib.engines.states.key_index import ShardChange, Update
from dqlib.engines.states.keys import Keys, Prefix
from dqlib.errors import ChangedError, DqlibError, NoStates, SourceError, StorageError
from dqlib.sources.base import Part
from dqlib.sources.spelling.census import Ledger
from dqlib.sources.tasks import Selection

# Of rows in memory. DuckDB plans its queries anew for each chunk, so more formulas call for larger chunks.
_LEAST_CHUNK_BYTES, _CHUNK_BYTES_PER_FORMULA, _CHUNK_BYTES = 1 << 24, 1 << 20, 1 << 26
_SORTED_KEYS, _KEYS_PER_MESSAGE = 1 << 17, 1 << 9  # of one formula, before they go to the shards
_HELD_KEYS = 1 << 21  # of all formulas


class Task(NamedTuple):
    selection: Selection
    ledger: Ledger  # in which the selection counts the kinds of values
    formulas: Sequence[int]
    views: Mapping[str, str]  # of arrays' elements, in SQL
    parts: Mapping[str, Sequence[Part]]  # by the identity of their file, or all under "" if no state is stored


@dataclass
class Found:
    """What goes from a task to a shard, and from a shard to the driver. Formulas are known by their numbers."""

    states: dict[tuple[int, str], GroupStates] = field(default_factory=dict)  # of each formula and file
    ledger: Ledger = field(default_factory=Ledger)
    keys: dict[int, Keys] = field(default_factory=dict)  # these never reach the driver
    changes: dict[int, ShardChange] = field(default_factory=dict)
    is_damaged: bool = False  # some stored keys are
    unsaved: str | None = None  # why new keys could not be stored


@dataclass(frozen=True)
class TableJob:
    """What all tasks of one table share."""

    formulas: Sequence[Formula]
    view: str
    references: Mapping[str, tuple[Selection, Sequence[Part]]]  # by view
    updates: Mapping[int, Update]  # for each key
    shards: Sequence[Prefix]
    folder: str  # of the stored keys
    may_write: bool
    duckdb_version: str = duckdb.__version__

    def measure(self, task: Task) -> Iterator[tuple[int, Found]]:
        """Each shard gets its keys, and the first gets all other states."""
        if duckdb.__version__ != self.duckdb_version:
            raise NoStates(f"the executors have DuckDB {duckdb.__version__}, and the driver {self.duckdb_version}")
        found, held = Found(ledger=task.ledger), dict[int, list[Keys]]()
        most_keys = min(max(_SORTED_KEYS, len(self.shards) * _KEYS_PER_MESSAGE) * len(self.updates), _HELD_KEYS)
        try:
            for file, number, states, keys in self._states(task):
                aggregates.add(self.formulas[number].function, found.states.setdefault((number, file), {}), states)
                if keys is not None:
                    held.setdefault(number, []).append(keys.in_file(self.updates[number].added[file]))
                    if sum(piece.size for pieces in held.values() for piece in pieces) > most_keys:
                        yield from self._by_shard(held)
                        held = {}
        except (SourceError, ChangedError):
            raise
        except DqlibError as error:  # the engine's own scan finds out whose it is
            raise NoStates(str(error)) from None
        yield from self._by_shard(held)
        yield 0, found

    def _states(self, task: Task) -> Iterator[tuple[str, int, GroupStates, Keys | None]]:
        if not task.parts:
            return
        formulas = {number: self.formulas[number] for number in task.formulas}
        chunk_bytes = min(max(len(formulas) * _CHUNK_BYTES_PER_FORMULA, _LEAST_CHUNK_BYTES), _CHUNK_BYTES)
        with closing(Connection(threads=1)) as connection:
            for view, (selection, parts) in self.references.items():
                connection.duckdb.register(view, pa.Table.from_batches(selection.read(parts), selection.schema))
            for file, parts in task.parts.items():
                for chunk in _chunks(task.selection.read(parts), task.selection.schema, chunk_bytes):
                    connection.duckdb.register(self.view, chunk)
                    for view, query in task.views.items():
                        connection.rows(f"CREATE OR REPLACE TEMP VIEW {view} AS {query}")
                    states = states_of(formulas.values(), connection)
                    connection.duckdb.unregister(self.view)
                    del chunk  # or two would be held while the next is read
                    yield from ((file, n, states.of[f], states.keys.get(f)) for n, f in formulas.items())

    def _by_shard(self, held: Mapping[int, Sequence[Keys]]) -> Iterator[tuple[int, Found]]:
        joined = {number: Keys.joined(pieces) for number, pieces in held.items()}
        for place, shard in enumerate(self.shards):
            yield place, Found(keys={number: keys.within(shard) for number, keys in joined.items()})

    def merge(self, place: int, messages: Iterable[Found]) -> Found:
        merged, pieces = Found(), {number: list[Keys]() for number in self.updates}
        for message in messages:
            merged.ledger.add(message.ledger)
            for (number, file), states in message.states.items():
                aggregates.add(self.formulas[number].function, merged.states.setdefault((number, file), {}), states)
            for number, keys in message.keys.items():
                pieces[number].append(keys)
        shard = self.shards[place]
        try:
            for number, update in self.updates.items():
                new = Keys.joined(pieces.pop(number))
                merged.changes[number] = change = ShardChange(update.difference(self.folder, shard, new))
                if self.may_write and not merged.unsaved:
                    try:
                        merged.changes[number] = ShardChange(change.histogram, *update.write(self.folder, shard, new))
                    except StorageError as error:
                        merged.unsaved = str(error)
        except DamagedKeys:
            merged.is_damaged = True
        return merged


def _chunks(batches: Iterable[pa.RecordBatch], schema: pa.Schema, most_bytes: int) -> Iterator[pa.Table]:
    """At least one, which may be empty."""
    held, size, is_first = list[pa.RecordBatch](), 0, True
    for batch in batches:
        held.append(batch)
        size += batch.get_total_buffer_size()
        if size >= most_bytes:
            yield pa.Table.from_batches(held, schema)
            held, size, is_first = [], 0, False
    if held or is_first:
        yield pa.Table.from_batches(held, schema)
