"""Writes all rows, the passed ones and the failed ones, from the table that the evaluation left in the engine."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

from sqlglot import exp

from dqlib.engines.base import Engine
from dqlib.errors import StorageError
from dqlib.outputs.files import FileWriter, beyond_nanoseconds
from dqlib.outputs.flags import MALFORMED, Flags, aliased, marked_values
from dqlib.outputs.folder import OutputFolder
from dqlib.outputs.settings import OutputSettings
from dqlib.results import Output, Result
from dqlib.sources.base import require_unchanged
from dqlib.sources.union import distinct
from dqlib.sql.build import Expr, is_present, is_true, named, negated, select, sql
from dqlib.sql.values import PLAIN_NUMBER, WRITTEN_NUMBER
from dqlib.system import stopping

_ANY_NUMBER = "|".join([PLAIN_NUMBER, *WRITTEN_NUMBER.values()])


def write_outputs(engine: Engine, flags: Flags, settings: OutputSettings, result: Result) -> dict[str, Output]:
    fails, finer = flags.fails(), _finer_columns(engine, flags, settings.format)
    [(rows, failed)] = engine.rows(flags.query([sql("COUNT(*)"), sql("COUNT(CASE WHEN :f THEN 1 END)", f=fails)]))
    is_withheld = settings.withhold_passed and not result.passed
    contents = {
        "rows": (None, rows),
        # DuckDB would push each term of a plain NOT into its scan, at a cost that grows with their square.
        "passed": (negated(is_true(fails)), 0 if is_withheld else rows - failed),
        "failed": (fails, failed),
    }
    folders = {name: OutputFolder(location) for name, location in settings.locations.items()}
    with ExitStack() as cleanup:
        drafts = {}
        for name, folder in folders.items():
            folder.open()
            cleanup.callback(_discard, folder)
            where, count = contents[name]
            draft = _Draft(engine, flags, folder.draft, settings.format, is_flagged=name != "passed")
            drafts[folder] = draft.of_rows(where, finer) if count else draft.without_rows()
        # The rows may have been read again, and must be the ones that were judged.
        require_unchanged(flags.bound.sources.values())
        stopping.check()
        # All are marked before any is changed, so that new good rows never stand beside old bad ones unmarked.
        for folder, files in drafts.items():
            folder.begin_swap(files, settings.format)
        for folder in folders.values():
            folder.swap()
        for folder in folders.values():
            folder.finish(result.result_id)
    return {name: Output(location=folder.location, row_count=contents[name][1]) for name, folder in folders.items()}


def _finer_columns(engine: Engine, flags: Flags, file_format: str) -> dict[int, bool]:
    """The places of the columns that do have nanoseconds, and for each whether only text can hold its times."""
    view, candidates = flags.table.view, {n: c for n, c in enumerate(flags.data_columns()) if c.has_nanos}
    if not candidates:
        return {}
    counts = (engine.dialect.count(is_present(exp.column(column.nanos_id))) for column in candidates.values())
    [found] = engine.rows(select(named("n", counts), view))
    ids = {place: column.id for (place, column), count in zip(candidates.items(), found, strict=True) if count}
    if file_format == "csv" or not ids:
        return dict.fromkeys(ids, True)
    beyond = engine.in_batches(select(map(exp.column, ids.values()), view), beyond_nanoseconds)
    return {place: name in beyond for place, name in ids.items()}


class _Draft:
    """One output's new files."""

    def __init__(self, engine: Engine, flags: Flags, folder: str, file_format: str, *, is_flagged: bool) -> None:
        self._engine, self._flags, self._folder, self._format = engine, flags, folder, file_format
        self._data = [column.unalias() for column in flags.data()]
        names = [column.name for column in flags.data_columns()]
        self._added = flags.columns() if is_flagged else {}
        self._last = [exp.column(flags.table.malformed_id)] if is_flagged and flags.table.is_text else []
        # To Spark, DuckDB and Athena, `Name` and `name` are one column, so the second is written as `name_2`.
        self._names = distinct([*names, *self._added, *(MALFORMED for _ in self._last)], str.lower)
        # People open these in spreadsheets. The passed rows go on to programs, which want them as they were.
        self._numbers = _ANY_NUMBER if is_flagged else None

    def of_rows(self, where: Expr | None, finer: Mapping[int, bool]) -> Sequence[str]:
        if self._format == "parquet" and not finer:
            return self._engine.write_parquet(self._query(where, self._names), self._folder)
        nanos = [exp.column(self._flags.data_columns()[place].nanos_id) for place in finer]
        names = [f"w{number}" for number in range(len(self._names) + len(nanos))]
        return self._engine.in_batches(self._query(where, names, nanos), self._writer(finer))

    def _query(self, where: Expr | None, names: Sequence[str], more: Sequence[Expr] = ()) -> exp.Select:
        values = [*self._data, *self._last, *more]
        if not self._added:
            return self._flags.query(aliased(values, names), where)
        columns, split = marked_values(len(values)), len(self._data)
        flagged = [*columns[:split], *self._added.values(), *columns[split:]]
        return select(aliased(flagged, names), self._flags.marked(values, where))

    def without_rows(self) -> Sequence[str]:
        """A file that names the columns."""
        return self.of_rows(exp.false(), {}) if self._format == "parquet" else [self._writer({}).one_file(iter(()))]

    def _writer(self, finer: Mapping[int, bool]) -> FileWriter:
        return FileWriter(self._folder, self._format, self._names, finer, self._numbers)


def _discard(folder: OutputFolder) -> None:
    with suppress(StorageError):  # the next run clears it away
        folder.discard_staging()
