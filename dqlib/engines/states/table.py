"""Measures one table part by part. With a cache, it reads a file only for the measures that have no state of it."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from dqlib import limits
from dqlib.engines.base import too_many_groups, wanted_of
from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.plan import Plan
from dqlib.engines.states import aggregates, keys, printing
from dqlib.engines.states.aggregates import GroupStates
from dqlib.engines.states.cache import StateCache
from dqlib.engines.states.formulas import KEYS, Formula
from dqlib.engines.states.key_index import KeyIndex, Update
from dqlib.engines.states.keys import Prefix, bits_for
from dqlib.engines.states.printing import PartMeasure
from dqlib.engines.states.tasks import Found, TableJob, Task
from dqlib.engines.states.value_counts import ValueCounts
from dqlib.engines.states.versions import file_identities
from dqlib.sources.base import Executors, Part, Source
from dqlib.sources.spelling.census import Ledger
from dqlib.sources.tasks import Selection, packed, task_bytes
from dqlib.sql.measures import GroupKey, column_ids
from dqlib.sql.schema import Table
from dqlib.system.plain import identity

_UNSTORED = ""  # stands for all files, if their states need not be told apart
_SHARD_BYTES, _LEAST_SHARD_BYTES, _MOST_SHARD_BITS = 1 << 26, 1 << 22, 12  # of the files whose keys a shard sorts
_HELD_ENTRY_BYTES, _SEARCHED_ENTRIES_PER_BYTE = 32, 4  # what stored keys cost, as bytes of files


class TableStates:
    def __init__(
        self,
        table: Table,
        plan: Plan,
        counts: Iterable[ValueCounts],
        sources: Mapping[Table, Source],
        cache: StateCache | None,
    ) -> None:
        """The plan has this table's measures alone, and reads the references that they join."""
        self._table, self._source, self._sources, self._cache = table, sources[table], sources, cache
        self._references = [read for read in plan.reads if read.table is not table]
        self._view_trees = plan.views
        self._views = {view: DuckDB().print(query) for view, query in plan.views.items()}
        printed: list[tuple[PartMeasure, Formula]] = [
            (own, printing.of_counts(own, is_stored=bool(cache))) for own in counts
        ]
        for scan in plan.scans:
            printed += printing.of_parts(scan).items()
        for tally in plan.tallies:
            printed += printing.of_tally(tally, is_stored=bool(cache)).items()
        # Two measures may have one formula, as a key with and without its entropy.
        numbers = {formula: number for number, formula in enumerate(dict.fromkeys(formula for _, formula in printed))}
        self._formulas = list(numbers)
        self._numbers = {measure: numbers[formula] for measure, formula in printed}
        self._measures = {number: measure for measure, number in self._numbers.items()}
        self._identities = file_identities(self._source) if cache else {}
        self._files = list(self._identities.values()) if cache else [_UNSTORED]

    def _ids_for(self, numbers: Iterable[int]) -> list[str]:
        measures = [self._measures[number] for number in numbers]
        views = (self._view_trees[own.table.view] for own in measures if own.table.view in self._view_trees)
        return column_ids(self._table, [*views, *(tree for own in measures for tree in printing.trees_in(own))])

    def _reading(self, table: Table, ids: Sequence[str]) -> tuple[Any, ...]:
        wanted = wanted_of(table, ids)
        return wanted, str(Selection(self._sources[table], wanted, ids).schema.types)

    @cached_property
    def names(self) -> list[str]:
        """The identity of each formula, with all that its value in a file depends on."""
        files = {read.table: identity(file_identities(self._sources[read.table])) for read in self._references}

        def references_of(measure: PartMeasure) -> list[Any]:
            views = printing.joined_views(measure)
            return [
                (self._reading(table, column_ids(table, printing.trees_in(measure))), own)
                for table, own in files.items()
                if table.view in views
            ]

        return [
            identity(
                self._table.view,
                formula,
                self._views.get(self._measures[number].table.view),
                self._reading(self._table, self._ids_for([number])),
                references_of(self._measures[number]),
            )
            for number, formula in enumerate(self._formulas)
        ]

    def measured(self, executors: Executors) -> dict[PartMeasure, dict[GroupKey, Any]]:
        cache = self._cache
        updates = self._updates()
        needed = {number: update for number, update in updates.items() if update.is_needed}
        found = self._run(executors, needed)
        if cache and any(shard.is_damaged for shard in found):
            cache.drop_indexes()
            return self.measured(executors)

        new: dict[int, dict[str, GroupStates]] = {number: {} for number in self._measures}
        for shard in found:
            for (number, file), states in shard.states.items():
                new[number][file] = states
        unsaved = next((shard.unsaved for shard in found if shard.unsaved), None)
        values: dict[int, dict[GroupKey, Any]] = {}
        for number, formula in enumerate(self._formulas):
            whole: GroupStates = {}
            for states in cache.states(self.names[number], self._files, new[number]) if cache else new[number].values():
                aggregates.add(formula.function, whole, states)
            if len(whole) > limits.GROUPS and formula.function != aggregates.VALUES:
                raise too_many_groups()
            if formula.function != KEYS:
                values[number] = aggregates.finished(formula.function, whole)
                continue
            index = updates[number].applied([shard.changes[number] for shard in found if number in needed])
            values[number] = keys.finished(index.histogram, whole)
            if cache and cache.may_write and not unsaved:
                cache.keep_index(self.names[number], index)
        if cache and unsaved:
            cache.unsaved = unsaved
        return {measure: values[number] for measure, number in self._numbers.items()}

    def _updates(self) -> dict[int, Update]:
        cache = self._cache
        return {
            number: Update(
                cache.index(self.names[number]) if cache else KeyIndex(), self._files, bool(cache and cache.may_write)
            )
            for number, formula in enumerate(self._formulas)
            if formula.function == KEYS
        }

    def _lacking(self, updates: Mapping[int, Update]) -> dict[str, tuple[int, ...]]:
        """For each file that must be read, the formulas that need it."""
        if not self._cache:
            return {_UNSTORED: tuple(self._measures)}
        lacking: dict[str, list[int]] = {}
        for number, name in enumerate(self.names):
            known = self._cache.files_of(name)
            if number in updates:
                known.difference_update(updates[number].added)
            for file in self._files:
                if file not in known:
                    lacking.setdefault(file, []).append(number)
        return {file: tuple(numbers) for file, numbers in lacking.items()}

    def _run(self, executors: Executors, updates: Mapping[int, Update]) -> list[Found]:
        lacking, source, cache = self._lacking(updates), self._source, self._cache
        if not lacking and not updates:
            return []
        to_read = [file for file in source.files if self._file_of(file.location) in lacking]
        size = sum(file.size for file in to_read)
        tasks = self._tasks(lacking, task_bytes(size, executors.cores))
        key_bytes = source.unpacked_size(to_read)
        if source.row_count is not None:  # in a wide table, the keys are a small part of the files
            key_bytes = min(key_bytes, source.row_count * len(updates) * _HELD_ENTRY_BYTES)
        shards = _shards(key_bytes, updates.values(), executors.cores)
        needed = {number for numbers in lacking.values() for number in numbers}
        joined = {view for number in needed for view in printing.joined_views(self._measures[number])}
        reads = [read for read in self._references if read.table.view in joined]
        references = {
            read.table.view: (
                Selection(self._sources[read.table], wanted_of(read.table, read.column_ids), read.column_ids),
                self._sources[read.table].parts(sys.maxsize),
            )
            for read in reads
        }
        if cache:
            cache.memory.scanned.update(to_read, *(self._sources[read.table].files for read in reads))
        folder, may_write = (cache.folder, cache.may_write) if cache else ("", False)
        job = TableJob(self._formulas, self._table.view, references, updates, shards, folder, may_write)
        found = executors.shuffle(tasks, job.measure, len(shards), job.merge)
        if watch := source.watch():
            for shard in found:
                watch.ledger.add(shard.ledger)
        return found

    def _file_of(self, location: str) -> str | None:
        return self._identities.get(location) if self._cache else _UNSTORED

    def _tasks(self, lacking: Mapping[str, tuple[int, ...]], size: int) -> list[Task]:
        """At least one, since each shard must hear from some task."""
        by_need: dict[tuple[int, ...], list[Part]] = {}
        for part in self._source.parts(size):
            if numbers := lacking.get(self._file_of(part.location) or _UNSTORED):
                by_need.setdefault(numbers, []).append(part)
        tasks = []
        for numbers, parts in by_need.items():
            ids = self._ids_for(numbers)
            tasks += [self._task(numbers, ids, own) for own in packed(parts, size)]
        return tasks or [self._task((), self._ids_for(()), [])]

    def _task(self, numbers: Sequence[int], ids: Sequence[str], parts: Sequence[Part]) -> Task:
        ledger, watch = Ledger(), self._source.watch()
        selection = Selection(self._source, wanted_of(self._table, ids), ids, watch and replace(watch, ledger=ledger))
        by_file: dict[str, list[Part]] = {}
        for part in parts:
            by_file.setdefault(self._file_of(part.location) or _UNSTORED, []).append(part)
        tables = {self._measures[number].table.view for number in numbers}
        views = {view: query for view, query in self._views.items() if view in tables}
        return Task(selection, ledger, numbers, views, by_file)


def _shards(size: int, updates: Collection[Update], cores: int) -> Sequence[Prefix]:
    """So many that each fits in memory, and that the cores have work if there is enough of it."""
    held = max((size + update.held_entries * _HELD_ENTRY_BYTES for update in updates), default=0)
    searched = sum(update.searched_entries // _SEARCHED_ENTRIES_PER_BYTE for update in updates)
    for_cores = min(bits_for(held + searched, _LEAST_SHARD_BYTES), bits_for(cores, 1))
    return Prefix().split(min(max(bits_for(held, _SHARD_BYTES), for_cores), _MOST_SHARD_BITS))
