"""Opens a job's sources, and starts the engine that it asks for."""

import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING

from dqlib.dqdl import Rule
from dqlib.engines.base import Engine
from dqlib.engines.duckdb.parquet import native_files
from dqlib.engines.duckdb.spares import Spares
from dqlib.engines.spark.choice import spark_engine
from dqlib.job.compiled import Job
from dqlib.job.file.settings import JobSettings
from dqlib.rules.definition import has_sql
from dqlib.sources.base import Source
from dqlib.sources.native import ArrowTable, CallersFrame
from dqlib.sources.settings import SourceSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

Opener = Callable[[SourceSettings], Source]
NewEngine = Callable[[], Engine]  # gives each evaluation an engine of its own

_LIGHT_JOB_BYTES, _LIGHT_TABLE_BYTES = 24 << 20, 7 << 20
_COLUMNAR_PACKING = 2


@contextmanager
def opening(job: Job | JobSettings) -> Iterator[Opener]:
    """The job's connections stay open until the block ends."""
    if not job.connections:
        yield _open_files
        return
    from dqlib.engines.warehouses.source import open_in
    from dqlib.engines.warehouses.warehouse import connected

    with connected(job.connections) as warehouses:
        yield lambda own: open_in(warehouses[own.connection], own) if own.connection else _open_files(own)


def _open_files(source: SourceSettings) -> Source:
    from dqlib.engines.opening import open_filtered  # loads pyarrow, which Spark's frames do without

    return open_filtered(source)


def _import_for_spark() -> None:
    """PySpark's first import of distutils loads setuptools under Python's import lock, and can deadlock our threads."""
    for module in ("setuptools", "distutils.version", "pandas"):
        with suppress(ImportError):
            import_module(module)


def duckdb_for(
    sources: Iterable[Source], memory_limit: str | None = None, side_by_side: int = 1, spares: Spares | None = None
) -> NewEngine:
    files = [path for source in sources for path in native_files(source)]
    return lambda: import_module("dqlib.engines.duckdb.engine").DuckDBEngine(
        memory_limit, side_by_side, files, spares=spares
    )


def engine_for(
    name: str | None,
    sources: Sequence[Source],
    spark: Mapping[str, str] | None = None,
    memory_limit: str | None = None,
    side_by_side: int = 1,
    effort: int = 1,
    rules: Collection[Rule] = (),
    spares: Spares | None = None,
) -> NewEngine:
    """Spark is started here, once, unless a caller's tables among the sources settle where the rules run.

    Without a name, and for `auto` once DuckDB is ruled out, it is `deequ` where that can run, and otherwise `spark`.
    `effort` is the work to be done on each byte, as a multiple of the work that checking it takes.
    """
    if name == "duckdb" or any(isinstance(source.native, ArrowTable) for source in sources):
        return duckdb_for(sources, memory_limit, side_by_side, spares)
    frames = [source.native.frame for source in sources if isinstance(source.native, CallersFrame)]
    session = frames[0].sparkSession if frames else _started(sources, spark or {}, effort)

    from dqlib.engines.spark.cluster import SparkCluster

    for source in sources:
        source.cluster = SparkCluster(session)
    return spark_engine(name, session, rules, follows_zone=bool(frames), has_sql=any(map(has_sql, rules)))


def _started(sources: Sequence[Source], settings: Mapping[str, str], effort: int) -> "SparkSession":
    from dqlib.engines.spark.launch.session import start

    importing = threading.Thread(target=_import_for_spark, daemon=True)  # while the JVM starts
    importing.start()
    sizes = [source.size for source in sources]
    work = effort * sum((source.size or 0) * (1 if source.is_text else _COLUMNAR_PACKING) for source in sources)
    is_light = None not in sizes and work < _LIGHT_JOB_BYTES + _LIGHT_TABLE_BYTES * len(sizes)
    try:
        return start(settings, is_light=is_light)
    finally:
        importing.join()
