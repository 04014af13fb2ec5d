"""A DuckDB of one's own. It may open no extension, no setting, and no file but those that it is given."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
from sqlglot import exp

from dqlib import limits
from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.duckdb.memory import Budget
from dqlib.errors import DqlibError, QueryError, ValueQueryError, raise_alone
from dqlib.system import stopping
from dqlib.system.scratch import Scratch

_OUT_OF_ROOM = (duckdb.OutOfMemoryException, duckdb.IOException, duckdb.FatalException)
_DISABLED_OPTIMIZERS = "statistics_propagation"  # it takes NaN for MAX(x) from footers that allow one
_MOST_ROW_GROUP_BYTES = 1 << 27


def literal(text: str) -> str:
    return exp.Literal.string(text).sql("duckdb")


def literal_list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(literal, texts))}]"


def _python_match(texts: pa.Array, patterns: pa.Array) -> pa.Array:
    import regex  # unlike `re`, it can give up on a pattern that backtracks for ever

    search = regex.compile(patterns[0].as_py()).search
    found = [bool(search(text, concurrent=False, timeout=limits.MATCH_SECONDS)) for text in texts.to_pylist()]
    return pa.array(found, pa.bool_())


def _python_shape(texts: pa.ChunkedArray) -> pa.Array:
    from dqlib.engines.duckdb.shapes import shapes

    return shapes(texts)


# By name: the function, the types of its arguments, and that of its result.
_PYTHON_FUNCTIONS: dict[str, tuple[Callable[..., pa.Array], Sequence[str], str]] = {
    DuckDB.PYTHON_MATCH: (_python_match, ["VARCHAR", "VARCHAR"], "BOOLEAN"),
    DuckDB.PYTHON_SHAPE: (_python_shape, ["VARCHAR"], "VARCHAR"),
}


def _blame_none() -> None:
    pass


class Connection:
    def __init__(
        self,
        memory_limit: str | None = None,
        sharing: int = 1,
        files: Sequence[str] = (),
        *,
        keeps_order: bool = False,
        threads: int | None = None,
    ) -> None:
        """Past its share of the memory limit, which `sharing` connections have together, DuckDB spills to disk."""
        self.folder = Scratch()
        self.blame_sources: Callable[[], None] = _blame_none  # if a statement fails, it may raise a reader's own error
        self._registered: set[str] = set()
        self._has_failed = self._joins_as_written = False
        self.most_readers: int | None = None
        self._budget: Budget | None = None
        settings: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
            "disabled_optimizers": _DISABLED_OPTIMIZERS,
            "preserve_insertion_order": keeps_order,
            "temp_directory": str(Path(self.folder.name, "spill")),
            "memory_limit": memory_limit,
            "threads": threads,
        }
        self._database = duckdb.connect(config={name: value for name, value in settings.items() if value is not None})
        self.duckdb = self._database.cursor()  # it has views and tables of its own, and never a progress bar
        if memory_limit:
            self._keep_within(Budget(self.memory_bytes(), sharing))
        elif sharing > 1:
            self._limit_memory(self.memory_bytes() // sharing)
        self.rows(
            f"""SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian';
            SET GLOBAL error_on_division_by_zero = false;
            SET allowed_directories = [{literal(self.folder.name)}];
            SET allowed_paths = {literal_list(files)}; SET GLOBAL parquet_metadata_cache = true;
            SET GLOBAL enable_geoparquet_conversion = false;
            SET allowed_configs = ['memory_limit', 'threads', 'disabled_optimizers'];
            SET enable_external_file_cache = false; SET enable_external_access = false; SET lock_configuration = true"""
        )

    def _keep_within(self, budget: Budget) -> None:
        self._budget, self.most_readers = budget, budget.readers
        self._limit_memory(budget.usual_bytes)
        spare = f"'{budget.usual_bytes // 16} bytes'"
        self.rows(
            f"""SET threads = {min(self._threads(), budget.threads)}; SET allocator_flush_threshold = {spare};
            SET allocator_bulk_deallocation_flush_threshold = {spare}"""
        )

    def _limit_memory(self, size: int) -> None:
        self.duckdb.execute(f"SET memory_limit = '{size} bytes'")

    @contextmanager
    def _with_memory(self, size: int | None) -> Iterator[None]:
        """None stands for the usual."""
        if not size or not self._budget:
            yield
            return
        self._limit_memory(size)
        try:
            yield
        finally:
            with suppress(duckdb.Error):  # what it holds now cannot spill, or it has stopped for good
                self._limit_memory(self._budget.usual_bytes)

    def join_as_written(self) -> None:
        """From now on, hash the right side of each join. DuckDB takes a stream for one row, and would hash that."""
        self.rows(f"SET disabled_optimizers = '{_DISABLED_OPTIMIZERS},build_side_probe_side'")
        self._joins_as_written = True

    def close(self) -> None:
        self.duckdb.close()
        self._database.close()
        self.folder.cleanup()

    def start_afresh(self) -> bool:
        """Drop all views and tables. False if more than those could be left of the work so far."""
        if self._has_failed or self._registered or self._joins_as_written or any(Path(self.folder.name).iterdir()):
            return False
        self.duckdb.close()
        self.duckdb, self.blame_sources = self._database.cursor(), _blame_none
        return True

    def memory_bytes(self) -> int:
        [(limit,)] = self.rows("SELECT parse_formatted_bytes(current_setting('memory_limit'))")
        return int(limit)

    def row_group_bytes(self) -> int:
        """Each thread gathers one before it writes, and takes as much again to encode it."""
        return min(self.memory_bytes() // (4 * self._threads()), _MOST_ROW_GROUP_BYTES)

    def _threads(self) -> int:
        return int(self.rows("SELECT current_setting('threads')")[0][0])

    def rows(self, statement: str) -> list[Sequence[Any]]:
        with self.running(statement):
            if not self._budget:
                return self._fetched(statement, None)
            for size in (None, *self._budget.larger_sizes):
                with suppress(duckdb.OutOfMemoryException):
                    return self._fetched(statement, size)
            self.duckdb.execute("SET threads = 1")  # each has buffers for every column, which cannot spill
            self._has_failed = True  # so no other dataset gets this connection
            return self._fetched(statement, self._budget.most_bytes)

    def _fetched(self, statement: str, memory: int | None) -> list[Sequence[Any]]:
        with self._with_memory(memory):
            return list(self.duckdb.execute(statement).fetchall())

    def batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        most = self._budget.most_bytes if self._budget else None
        with self._with_memory(most):  # what has been handed on cannot be tried again
            yield from self._batches(statement, rows)

    def _batches(self, statement: str, rows: int) -> Iterator[pa.RecordBatch]:
        with self.running(statement):
            batches = iter(self.duckdb.sql(statement).to_arrow_reader(rows))
        while True:
            with self.running(statement):  # which the consumer's own errors must not pass through
                batch = next(batches, None)
            if batch is None:
                return
            yield batch

    @contextmanager
    def running(self, statement: str) -> Iterator[None]:
        """Makes the block interruptible, and turns DuckDB's errors into ours."""
        for name, (function, takes, gives) in _PYTHON_FUNCTIONS.items():
            if name.upper() in statement and name not in self._registered:  # registering imports numpy
                arguments = list(map(duckdb.sqltype, takes))
                self.duckdb.create_function(name, function, arguments, duckdb.sqltype(gives), type="arrow")  # type: ignore[call-overload]
                self._registered.add(name)
        try:
            with stopping.cancelled_by(self.duckdb.interrupt):
                yield
        except (duckdb.InterruptException, RuntimeError) as error:
            self._has_failed = True
            if isinstance(error, RuntimeError) and not isinstance(
                error.__cause__ or error.__context__, KeyboardInterrupt
            ):
                raise
            raise KeyboardInterrupt from None
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            self._has_failed = True
            self.blame_sources()
            if isinstance(error, _OUT_OF_ROOM):
                raise_alone(DqlibError(f"DuckDB stopped: {str(error).splitlines()[0]}"))
            if "regex timed out" in str(error):
                raise_alone(ValueQueryError("the pattern backtracks for too long on a value; simplify it"))
            raise_alone(QueryError.while_running(type(error).__name__, str(error).partition("\n")[0]))
