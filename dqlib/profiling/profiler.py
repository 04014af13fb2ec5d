"""Takes a table's profile on any engine."""

import math
from collections import ChainMap
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from itertools import combinations

from sqlglot import exp

from dqlib.engines.base import Engine
from dqlib.errors import DqlibError, NoStates, RuleError, UsageError
from dqlib.evaluation.passes import pack
from dqlib.profiling import categories, cells
from dqlib.profiling.columns import Described, described
from dqlib.profiling.counts import Counts
from dqlib.profiling.model import Correlation, Frequent, Profile
from dqlib.sources.base import Source, require_unchanged
from dqlib.sources.native import ArrowTable
from dqlib.sources.passes import until_confirmed
from dqlib.sql.build import Expr, named, select, sql
from dqlib.sql.measures import Aggregate, EngineMeasure, Frequencies, KeyCounts, Measured, grouped
from dqlib.sql.schema import Column, Family, Table
from dqlib.sql.values import Values

_MOST_CORRELATED = 20
_MOST_FREQUENT = 10
_LONG_COLUMN_BYTES = 1 << 18  # from here on, a pass of its own saves DuckDB more than it costs to plan


class Profiler:
    def __init__(self, engine: Engine, source: Source, name: str, show_values: Collection[str] = ()) -> None:
        """`show_values` names columns whose values the user wants to see; "*" stands for all."""
        self.engine, self.source, self.name = engine, source, name
        self.table, self._is_loaded = self._table(), False
        try:
            asked = self.table.columns if "*" in show_values else map(self.table.column, show_values)
            self.shown = {column.name for column in asked}
        except RuleError as error:
            raise UsageError(str(error)) from None

    @cached_property
    def values(self) -> Values:
        """Asking for the dialect wakes Spark SQL, which takes seconds and may not be needed."""
        return Values(self.engine.dialect)

    def profile(self, *, correlations: bool = True) -> Profile:
        """The profile without the values that may be personal."""
        profile = self.measure(keep=correlations)
        if correlations:
            self._correlate(profile)
            require_unchanged([self.source])
        withheld = False
        for column in profile.columns:
            if column.name not in self.shown and not categories.is_category(column):
                column.most_frequent = [Frequent(count=item.count) for item in column.most_frequent]
                column.spread = None if categories.is_private(column) else column.spread
                withheld = withheld or bool(column.most_frequent)
            column.most_frequent = column.most_frequent[:_MOST_FREQUENT]
        if withheld:
            profile.notes.append("Frequent values are shown for categories only, unless --show-values names a column.")
        if any(column.spread and column.spread.estimated for column in profile.columns):
            profile.notes.append("Figures marked ~ are estimates: the numbers have more than 15 digits.")
        return profile

    def measure(self, *, shapes: bool = False, keep: bool = True) -> Profile:
        """The profile with every frequent value, and without correlations. `keep` the table for further queries.

        With `shapes`, the columns also get their shapes and latest days, which suggestions need.
        """
        try:
            profile = until_confirmed([self.source], lambda: self._measure(shapes, keep))
        except RuleError as error:
            raise DqlibError(f"{self.source.name} cannot be profiled: {error}") from error
        require_unchanged([self.source])
        return profile

    def repeats(self, names: Sequence[str]) -> int:
        """After `measure`: the number of rows whose values in these columns are those of another row."""
        return self._repeats([self.values.key(self.table.column(name)) for name in names])

    def filled_by(self, names: Sequence[str]) -> list[tuple[int, dict[str, int]]]:
        """After `measure`: for each group by these columns, its number of rows and that of each column's values."""
        labels = named("g", (self.values.label(self.table.column(name)) for name in names))
        values = named("m", (exp.Count(this=self.values.of(column)) for column in self.table.columns))
        query = grouped(select([*labels, sql("COUNT(*) AS n"), *values], self.table.view), len(names))
        self._load_for([query])
        counted = (list(map(int, row[len(names) :])) for row in self.engine.rows(query))
        return [(rows, {c.name: n for c, n in zip(self.table.columns, own, strict=True)}) for rows, *own in counted]

    def _table(self) -> Table:
        columns = [column.as_read() for column in self.source.columns]
        return Table.of("primary", 0, columns, self.source.is_text)

    def _take(self, table: Table, measures: Iterable[EngineMeasure]) -> Measured:
        return Measured(self.engine.run(pack(measures, {table: False}, self.engine.dialect), {}))

    def _load_for(self, trees: Iterable[Expr]) -> None:
        """If the executors have described the columns, the engine has yet to get those that a query needs."""
        if not self._is_loaded:
            used = {column.name for tree in trees for column in tree.find_all(exp.Column)}
            self.engine.attach(self.table, self.source, [name for name in self.table.places if name in used])

    def _repeats(self, key: Sequence[Expr]) -> int:
        self._load_for(key)
        frequencies = Frequencies(self.table, tuple(key))
        counted: KeyCounts = self._take(self.table, [frequencies])[frequencies]
        return counted.rows - counted.once

    def _measure(self, shapes: bool, keep: bool) -> Profile:
        table = self.table = self._table()  # an earlier try may have found another column
        found = self._on_executors(shapes)
        self._is_loaded = not found
        found = found or self._in_engine(shapes, keep)
        profiles = ChainMap(*(some.profiles for some in found))
        counted = ChainMap(*(some.counts for some in found))
        rows = counted.get(0, Counts()).rows
        if any(column.unique == rows for column in profiles.values()):
            duplicates = 0
        elif cells.WHOLE_ROW in counted:
            duplicates = rows - counted[cells.WHOLE_ROW].once
        else:
            malformed = [exp.column(table.malformed_id)] if table.is_text else []
            duplicates = self._repeats([*self.values.whole_row(replace(table, is_text=False)), *malformed])
        return Profile(
            name=self.name,
            engine=self.engine.name,
            profiled_on=datetime.now(UTC).date(),
            row_count=rows,
            duplicate_row_count=duplicates,
            malformed_row_count=counted.get(cells.MALFORMED, Counts()).present if table.is_text else None,
            columns=[profiles[number] for number in range(len(table.columns))],
            notes=[*filter(None, [self.source.note, *map(_doubt, table.columns)])],
        )

    def _on_executors(self, shapes: bool) -> list[Described] | None:
        """On Spark, for files that Python's workers would read in any case."""
        engine, source = self.engine, self.source
        if source.has_parts and (engine.prefers_parts or (engine.name == "deequ" and not source.native)):
            from dqlib.profiling.shares import described_in_shares

            with suppress(NoStates, RuleError):
                return described_in_shares(engine.executors(), self.table, source, shapes=shapes)
        return None

    def _in_engine(self, shapes: bool, keep: bool) -> list[Described]:
        table, source, numbered = self.table, self.source, list(enumerate(self.table.columns))
        keep = (keep or not table.is_text or len(numbered) > cells.WIDTH) and not source.is_cheap_to_reread
        # The reader's hashes of rows are slow to make, and a table that is kept can do without them.
        extras = cells.of_rows(self.values, table, with_hashes=not keep)
        ids = [name for name in [*table.ids, *table.nanos_ids] if not (keep and name == table.fingerprint_id)]
        passes = [dict(numbered[start : start + cells.WIDTH]) for start in range(0, len(numbered), cells.WIDTH)]
        apart = self.engine.name == "duckdb" and _held_bytes(source, keep) > _LONG_COLUMN_BYTES * len(numbered)
        # The queries ask for the columns' spellings first, so that the reading can confirm them on its way.
        queries = [cells.cells(self.values, table, own, extras if 0 in own else {}, apart=apart) for own in passes]
        self.engine.load(table, source, ids, keep=keep)
        return [described(self.engine, query, own, shapes=shapes) for query, own in zip(queries, passes, strict=True)]

    def _correlate(self, profile: Profile) -> None:
        varying = [
            column
            for column, found in zip(self.table.columns, profile.columns, strict=True)
            if found.spread and found.spread.standard_deviation and not categories.is_identifier(column.name)
        ]
        if len(varying) > _MOST_CORRELATED:
            profile.notes.append(f"Correlations cover the first {_MOST_CORRELATED} of {len(varying)} numeric columns.")
        columns = varying[:_MOST_CORRELATED]
        if len(columns) < 2:
            return
        try:
            found = self._pearsons(columns)
        except RuleError as error:
            profile.notes.append(f"There are no correlations: {error}.")
            return
        for (first, second), pearson in zip(combinations(columns, 2), found, strict=True):
            if pearson is not None and math.isfinite(pearson):
                pair = Correlation(first=first.name, second=second.name, pearson=round(pearson, 6))
                profile.correlations.append(pair)
        profile.correlations.sort(key=lambda pair: -abs(pair.pearson))

    def _pearsons(self, columns: Sequence[Column]) -> list[float | None]:
        """For each pair of the columns."""
        if not self._is_loaded:
            from dqlib.profiling.shares import pearsons_by_parts

            with suppress(NoStates):
                return pearsons_by_parts(self.engine.executors(), self.table, self.source, columns)
        numbers = Table.of("numbers", 1, [Column(column.name, "double") for column in columns])
        read = named("x", (cells.as_double(self.values, column) for column in columns))
        finite = [exp.alias_(cells.finite(sql(f"x{n}")), name) for n, name in enumerate(numbers.ids)]
        pairs = [Aggregate(numbers, "corr", pair) for pair in combinations(map(sql, numbers.ids), 2)]
        self._load_for(read)
        self.engine.keep(numbers.view, select(finite, select(read, self.table.view)))
        measured = self._take(numbers, pairs)
        return [measured[pair] for pair in pairs]


def _held_bytes(source: Source, is_kept: bool) -> int:
    """The size of a table whose columns the engine can go through one by one without reading the source again."""
    if isinstance(source.native, ArrowTable):
        return int(source.native.table.nbytes)
    return source.unpacked_size() if is_kept else 0


def _doubt(column: Column) -> str | None:
    spelling = cells.spelling_of(column)
    doubt = {Family.FLOAT: spelling.number_doubt, Family.TIME: spelling.date_doubt}.get(spelling.holds)
    return doubt and f'"{column.name}" is profiled as text: {doubt}.'
