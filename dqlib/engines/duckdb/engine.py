"""The SQL engine on DuckDB. The only files that DuckDB opens itself are the Parquet files of the sources."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path

import duckdb
import pyarrow as pa
from sqlglot import exp

from dqlib.engines.base import Consumer, Engine, Row, wanted_of
from dqlib.engines.duckdb.connection import Connection, literal, literal_list
from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.duckdb.parquet import native_files
from dqlib.engines.duckdb.sifting import counts_in_memory, sifted_counts
from dqlib.engines.duckdb.spares import Spares
from dqlib.engines.duckdb.spool import Spool
from dqlib.engines.duckdb.streams import Stream
from dqlib.engines.plan import Scan, Tally
from dqlib.engines.states import aggregates, printing
from dqlib.engines.states.formulas import states_of
from dqlib.engines.states.keys import key_counts_of
from dqlib.engines.states.threads import Threads
from dqlib.errors import QueryError, raise_alone
from dqlib.sources.base import Executors, Source
from dqlib.sources.native import ArrowTable
from dqlib.sql.build import Expr, select, sql
from dqlib.sql.measures import Frequencies, GroupKey, KeyCounts, MeasuredValues, column_ids, grouped
from dqlib.sql.schema import NUMERIC, Column, Family, Table
from dqlib.system import storage

_READ_ALIKE = (Family.TEXT, Family.BOOLEAN, *NUMERIC)
_BATCH_ROWS = 1 << 13
_HELD_BYTES = 1 << 24  # a smaller source is read into memory, where a second pass costs least
_ROWS_FOR_SIFTING = 100_000
_BYTES_PER_SIFTED_ROW = 100  # hashes cannot spill, so they get a fraction of the memory


class DuckDBEngine(Engine):
    name = "duckdb"
    dialect = DuckDB()

    def __init__(
        self,
        memory_limit: str | None = None,
        sharing: int = 1,
        files: Sequence[str] = (),
        *,
        keeps_order: bool = False,
        spares: Spares | None = None,
        threads: int | None = None,
    ) -> None:
        self._files = set(files)
        self._opened: dict[str, Stream] = {}  # what DuckDB reads by itself, by view
        self._streams: list[Stream] = []
        self._streamed: dict[str, tuple[Table, Source, Sequence[str]]] = {}
        self._definitions: dict[str, exp.Query] = {}  # by view
        self._spools: dict[Table, Spool] = {}
        self._held: dict[str, pa.Table] = {}  # by view
        self._numbers = count()
        self._kept: dict[str, str] = {}
        self._spares, self._settings = spares, (memory_limit, sharing, frozenset(files), keeps_order)
        spare = spares.take(self._settings) if spares else None
        self._connection = spare or Connection(memory_limit, sharing, files, keeps_order=keeps_order, threads=threads)
        self._connection.blame_sources = self._blame_sources

    def close(self) -> None:
        if self._spares:
            self._spares.give_back(self._settings, self._connection)
        else:
            self._connection.close()

    def executors(self) -> Executors:
        return Threads()

    def attach(self, table: Table, source: Source, ids: Sequence[str]) -> None:
        wanted, name = wanted_of(table, ids), f"dq_source{next(self._numbers)}"
        if isinstance(source.native, ArrowTable):
            self._connection.duckdb.register(name, source.native.table.select(wanted).rename_columns(list(ids)))
        elif self._can_open(source, [table.by_id.get(column) for column in ids]):
            columns = ", ".join(f"#{table.ids.index(column) + 1} AS {column}" for column in ids)
            # Footers leave NaN out of their bounds, and without this DuckDB would conclude that there is none:
            # https://github.com/duckdb/duckdb/issues/25521
            reader = (
                f"read_parquet({literal_list(native_files(source))}, can_have_nan = true, hive_partitioning = false)"
            )
            name = f"(SELECT {columns} FROM {reader})"
            self._opened[table.view] = Stream(source, wanted, ids)
        else:
            spool = self._spools.get(table)
            if spool and not spool.is_full:
                ids = list(dict.fromkeys([*ids, *spool.ids]))
            self._streams.append(Stream(source, wanted_of(table, ids), ids, spool, self._connection.most_readers))
            self._connection.duckdb.register(name, self._streams[-1])
        self._alias(table.view, name)
        if not isinstance(source.native, ArrowTable):
            self._streamed[table.view] = table, source, ids

    def load(self, table: Table, source: Source, ids: Sequence[str], *, keep: bool) -> None:
        if not keep or not self._hold(table, source, ids):
            super().load(table, source, ids, keep=keep)

    def _hold(self, table: Table, source: Source, ids: Sequence[str]) -> bool:
        """Read these columns into memory, if they are few enough."""
        if not source.files or not source.has_parts or source.unpacked_size() > _HELD_BYTES:
            return False
        stream = Stream(source, wanted_of(table, ids), ids, most_readers=self._connection.most_readers)
        rows = stream.whole(2 * _HELD_BYTES)
        if rows is None:
            return False
        name = f"dq_source{next(self._numbers)}"
        self._connection.duckdb.register(name, rows)
        self._alias(table.view, name)
        self._held[table.view] = rows
        return True

    def set_aside(self, table: Table, source: Source, ids: Sequence[str], later_ids: Sequence[str]) -> None:
        if self._hold(table, source, ids):
            return
        spool = self._spools.get(table)
        if not spool or not spool.holds(later_ids):  # it may, when some measures of a failed statement are tried again
            self._spools[table] = Spool(self._connection.folder.name, later_ids)
            self._connection.join_as_written()
        self.attach(table, source, ids)

    def _can_open(self, source: Source, columns: Iterable[Column | None]) -> bool:
        """Whether to use DuckDB's Parquet reader. It is twice as fast, but reads times and nested types differently."""
        is_alike = all(column and (column.family in _READ_ALIKE or column.type == "date") for column in columns)
        files = native_files(source)
        return is_alike and bool(files) and self._files.issuperset(files)

    def define(self, view: str, query: exp.Query) -> None:
        self._streamed.pop(view, None)
        self._held.pop(view, None)
        self._definitions[view] = query
        self._connection.rows(f"CREATE OR REPLACE TEMP VIEW {view} AS {self._print_with_its_columns(query)}")

    def _alias(self, view: str, name: str) -> None:
        self._streamed.pop(view, None)
        self._held.pop(view, None)
        self._definitions.pop(view, None)
        self._connection.rows(f"CREATE OR REPLACE TEMP VIEW {view} AS FROM {name}")

    def keep(self, view: str, query: exp.Query) -> None:
        table = f"dq_kept{next(self._numbers)}"
        self._connection.rows(f"CREATE TEMP TABLE {table} AS {self._print_with_its_columns(query)}")
        self._alias(view, table)
        if view in self._kept:
            self._connection.rows(f"DROP TABLE {self._kept[view]}")
        self._kept[view] = table

    def rows(self, query: exp.Query) -> list[Row]:
        return self._connection.rows(self._print_with_its_columns(query))

    def _print_with_its_columns(self, query: exp.Query) -> str:
        self._attach_columns_of(query)
        return self.dialect.print(query)

    def _attach_columns_of(self, query: exp.Query, more: Sequence[Expr] = ()) -> None:
        """DuckDB cannot tell a stream which columns it needs, so each query gets streams of just those."""
        views = _views_in([query, *more]) if self._streamed else set()
        definitions = [self._definitions[view] for view in views if view in self._definitions]
        for view in (views | _views_in(definitions)) & set(self._streamed):
            table, source, attached = self._streamed[view]
            takes_all = any(
                s.is_star and s.args["from_"].name == view for s in query.find_all(exp.Select) if s.args.get("from_")
            )
            if not takes_all and (ids := column_ids(table, [query, *more, *definitions])) != attached:
                self.attach(table, source, ids)

    def scan(self, scan: Scan) -> MeasuredValues:
        """The whole table is one part, so that the figures are those that its parts would give."""
        self._attach_columns_of(scan.query(self.dialect) if scan.lookups else select([], scan.view), scan.trees())
        formulas = printing.of_scan(scan)
        states = states_of(formulas.values(), self._connection)
        return {measure: aggregates.finished(measure.function, states.of[f]) for measure, f in formulas.items()}

    def tally(self, tally: Tally, rows: int) -> MeasuredValues:
        values = counts_in_memory(tally, self._held[tally.view]) if tally.view in self._held else {}
        values |= {m: self._from_histogram(tally, m) for m in tally.keys if m.with_entropy and m not in values}
        others = replace(tally, keys={measure: key for measure, key in tally.keys.items() if measure not in values})
        if tally.by or not _ROWS_FOR_SIFTING <= rows <= self._connection.memory_bytes() / _BYTES_PER_SIFTED_ROW:
            return values | super().tally(others, rows)
        return values | sifted_counts(others, self._connection, self._print_with_its_columns)

    def _from_histogram(self, tally: Tally, measure: Frequencies) -> dict[GroupKey, KeyCounts]:
        """DuckDB's own sum of the logarithms would depend on the order of the keys."""
        labels = [exp.column(f"g{n}") for n in range(len(tally.by))]
        query = grouped(select([*labels, sql("n"), sql("COUNT(*)")], tally.counted(measure)), len(labels) + 1)
        histograms: dict[GroupKey, dict[int, int]] = {}
        for *group, rows, keys in self.rows(query):
            histograms.setdefault(tuple(group), {})[rows] = keys
        return {group: key_counts_of(histogram) for group, histogram in histograms.items()}

    def arrow(self, query: exp.Query) -> pa.Table:
        statement = self.dialect.print(query)
        with self._connection.running(statement):
            return self._connection.duckdb.sql(statement).to_arrow_table()

    def verify(self, query: exp.Query) -> None:
        statement = f"DESCRIBE {self._print_with_its_columns(query)}"
        with self._connection.running(statement):
            try:
                self._connection.duckdb.execute(statement).fetchall()
            except duckdb.Error as error:
                raise_alone(QueryError(str(error).splitlines()[0]))

    def write_parquet(self, query: exp.Query, folder: str) -> list[str]:
        draft = Path(self._connection.folder.name, f"output{next(self._numbers)}")
        options = f"FORMAT parquet, FILE_SIZE_BYTES '512MB', ROW_GROUP_SIZE_BYTES {self._connection.row_group_bytes()}"
        options += ", OVERWRITE"  # what a try that ran out of memory left
        self._connection.rows(f"COPY ({self._print_with_its_columns(query)}) TO {literal(str(draft))} ({options})")
        moves = {file.location: storage.join(folder, file.name) for file in storage.walk(str(draft))}
        for origin, location in moves.items():
            storage.move(origin, location)
        return list(moves.values())

    def in_batches(self, query: exp.Query, consumer: Consumer) -> list[str]:
        return list(consumer(self._connection.batches(self._print_with_its_columns(query), _BATCH_ROWS)))

    def progress(self) -> float | None:
        return self._streams[-1].share_read if self._streams else None

    def _blame_sources(self) -> None:
        while self._opened:  # if a file is damaged, Arrow says which one, and quotes none of it
            self._opened.popitem()[1].read_through()
        for stream in self._streams:
            if cause := stream.error:
                stream.error = None
                raise cause from None


def _views_in(queries: Iterable[Expr]) -> set[str]:
    return {node.name for query in queries for node in query.find_all(exp.Table)}
