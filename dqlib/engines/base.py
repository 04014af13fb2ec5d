"""What every engine does the same way."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

from sqlglot import exp

from dqlib import limits
from dqlib.engines.plan import Plan, Scan, Tally
from dqlib.errors import DqlibError, NoStates
from dqlib.sources.base import AsNumber, Executors, Source, Wanted
from dqlib.sql.build import select
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import Aggregate, GroupKey, KeyCounts, Measured, MeasuredValues
from dqlib.sql.schema import Table

if TYPE_CHECKING:
    import pyarrow as pa

    from dqlib.engines.spark.gathering import Gathering

Row = Sequence[Any]
Consumer = Callable[[Iterable["pa.RecordBatch"]], Iterable[str]]  # it is pickled to Spark's executors


class Engine(ABC):
    """One evaluation's own views and kept tables. Use it in a `with` block."""

    name: str
    dialect: Dialect
    bytes_scanned: int | None = None  # where that is what a query costs
    prefers_parts = False  # to measure files part by part, also if the states are not kept
    gathering: "Gathering | None" = None  # of the datasets whose parts share one Spark job

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def attach(self, table: Table, source: Source, ids: Sequence[str]) -> None:
        """Give these columns of the source the name `table.view`. Nothing is read yet."""

    @abstractmethod
    def define(self, view: str, query: exp.Query) -> None: ...

    @abstractmethod
    def keep(self, view: str, query: exp.Query) -> None:
        """Name a query's rows, computed only once. The query may read the view that it replaces."""

    @abstractmethod
    def rows(self, query: exp.Query) -> list[Row]: ...

    @abstractmethod
    def verify(self, query: exp.Query) -> None:
        """Raise a QueryError if the engine refuses the query. No data is read, so its reason can be shown."""

    @abstractmethod
    def write_parquet(self, query: exp.Query, folder: str) -> list[str]:
        """Write the rows into a new folder, and give the files' locations."""

    @abstractmethod
    def in_batches(self, query: exp.Query, consumer: Consumer) -> list[str]:
        """Call the consumer on the query's rows, here or on each executor, and gather the few texts that it returns."""

    def executors(self) -> Executors:
        """What measures files part by part."""
        raise NoStates(f"{self.name} reads no files")

    def redefine(self, view: str, query: exp.Query) -> None:
        """Replace a view by a cheap query on it, whose rows need not be kept."""
        self.keep(view, query)

    def set_aside(self, table: Table, source: Source, ids: Sequence[str], later_ids: Sequence[str]) -> None:
        """Attach the table, and have its first scan keep some columns for later passes, if the dialect can."""
        raise NotImplementedError

    def progress(self) -> float | None:
        """The share of the current step that is done."""
        return None

    def load(self, table: Table, source: Source, ids: Sequence[str], *, keep: bool) -> None:
        self.attach(table, source, ids)
        if keep:
            self.keep(table.view, select([exp.Star()], table.view))

    def run(self, plan: Plan, sources: Mapping[Table, Source]) -> MeasuredValues:
        """Take a plan's measures. Tables that are not in `sources` have been loaded already."""
        for read in plan.reads:
            if read.table in sources and read.later_ids:
                self.set_aside(read.table, sources[read.table], read.column_ids, read.later_ids)
            elif read.table in sources:
                self.load(read.table, sources[read.table], read.column_ids, keep=read.is_kept)
            if read.narrow:
                self.keep(read.narrow_view, read.narrow)
        for view, query in plan.views.items():
            self.define(view, query)
        values = dict(plan.known)
        for scan in plan.scans:
            values |= self.scan(scan)
        for tally in plan.tallies:
            row_count = Aggregate(next(iter(tally.keys)).table, "count")
            values |= self.tally(tally, Measured(values)[row_count] if row_count in values else 0)
        return values | {measure: {(): self.rows(measure.query)} for measure in plan.queries}

    def scan(self, scan: Scan) -> MeasuredValues:
        groups = self.by_group(scan.query(self.dialect), len(scan.by))
        return {
            measure: {group: row[number] for group, row in groups.items()}
            for number, measure in enumerate(scan.arguments)
        }

    def tally(self, tally: Tally, rows: int) -> MeasuredValues:
        """Count the frequencies of keys. `rows` is the table's size if that is known, or else 0."""
        return {
            measure: {
                group: key_counts(row) for group, row in self.by_group(tally.query(measure), len(tally.by)).items()
            }
            for measure in tally.keys
        }

    def by_group(self, query: exp.Select, labels: int, most: int = limits.GROUPS) -> dict[GroupKey, Row]:
        rows = self.rows(query.limit(most + 1, copy=False) if labels else query)
        if len(rows) > most:
            raise too_many_groups()
        mark = self.dialect.END_OF_TEXT
        return {tuple(label and label.removesuffix(mark) for label in row[:labels]): row[labels:] for row in rows}


def too_many_groups() -> DqlibError:
    return DqlibError(f"`by` makes more than {limits.GROUPS:,} groups; group by columns with fewer values")


def key_counts(figures: Iterable[Any]) -> KeyCounts:
    rows, distinct, once, n_ln_n = (figure or 0 for figure in figures)
    return KeyCounts(int(rows), int(distinct), int(once), float(n_ln_n))


def wanted_of(table: Table, ids: Iterable[str]) -> list[Wanted | AsNumber]:
    further: dict[str, Wanted] = {table.malformed_id: "malformed", table.fingerprint_id: "row", table.file_id: "file"}
    further |= {name: number for number, name in enumerate(table.nanos_ids, len(table.columns))}
    further |= {name: path for path, name in table.element_ids.items()}

    def wanted(name: str) -> Wanted | AsNumber:
        if name in further:
            return further[name]
        if name in table.by_id:
            return table.places[name]
        column = table.origin_of(name)
        return AsNumber(table.places[column], keeps_digits=name == table.digits_ids[column])

    return list(map(wanted, ids))
