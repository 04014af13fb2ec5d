"""The Python interface."""

import os
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal

from dqlib.dqdl import Ruleset, parse_rules
from dqlib.engines.base import Engine
from dqlib.errors import UsageError
from dqlib.evaluation import Evaluation, Options
from dqlib.history import GivenHistory
from dqlib.outputs import frames
from dqlib.results import Result
from dqlib.sources.base import Source
from dqlib.sources.memory import ArrowSource, FrameSource, library_of
from dqlib.times import with_zone


def evaluate(
    data: Any,
    rules: str | Sequence[str] | os.PathLike[str] | Ruleset,
    *,
    references: Mapping[str, Any] | None = None,
    history: Sequence[Mapping[str, float]] = (),
    now: datetime | None = None,
    by: str | Sequence[str] = (),
    composite_mode: Literal["column", "row"] = "column",
    filtered_rows: Literal["passed", "skipped"] = "passed",
    minimum_score: float | None = None,
    name: str = "primary",
) -> Result:
    """Judge a table by DQDL rules.

    A Spark DataFrame is evaluated in its own session; an Arrow, pandas or Polars table on DuckDB. `rules` is DQDL, or
    the Path of a file. `history` holds earlier runs' metrics, oldest first. A `now` without a zone is UTC.
    """
    ruleset = _ruleset(rules)
    if isinstance(data, str | os.PathLike):
        raise UsageError("the data must be a Spark or other DataFrame; to check a file, use dqlib.run with a job file")
    if minimum_score is not None and not 0 <= minimum_score <= 1:
        raise UsageError("minimum_score is a share, from 0 to 1")
    if composite_mode not in ("column", "row") or filtered_rows not in ("passed", "skipped"):
        raise UsageError('composite_mode is "column" or "row", and filtered_rows is "passed" or "skipped"')
    if any(alias.casefold() == "primary" for alias in references or ()):
        raise UsageError('"primary" names the data itself; give the reference another alias')
    tables = {"primary": data, **(references or {})}
    is_spark = library_of(data) == "pyspark"
    if any((library_of(table) == "pyspark") != is_spark for table in tables.values()):
        raise UsageError("either the data and all references are Spark DataFrames, or none is")
    sources: dict[str, Source] = {a: FrameSource.of(t) if is_spark else ArrowSource.of(t) for a, t in tables.items()}
    if not all(source.columns for source in sources.values()):
        raise UsageError("a table needs at least one column")

    with _engine_for(data) as engine:
        result = Result.begin(name, engine.name, as_of=now and with_zone(now))
        result.minimum_score = minimum_score
        groups = [by] if isinstance(by, str) else by
        options = Options(result.as_of, GivenHistory(history), groups, composite_mode, filtered_rows)
        evaluation = Evaluation(ruleset, sources, engine.dialect, options)
        evaluation.run(engine, result)
    result.completed_on = datetime.now(UTC)
    result._rows = partial(frames.spark_rows, evaluation, data) if is_spark else partial(frames.arrow_rows, evaluation)
    return result


def _ruleset(rules: str | Sequence[str] | os.PathLike[str] | Ruleset) -> Ruleset:
    if isinstance(rules, Ruleset):
        return rules
    if isinstance(rules, os.PathLike):
        from dqlib.job.rules_text import read_text

        rules = read_text(os.fspath(rules))
    return parse_rules(rules if isinstance(rules, str) else "\n,".join(rules))


def _engine_for(data: Any) -> Engine:
    if library_of(data) == "pyspark":
        from dqlib.engines.spark.engine import SparkEngine

        return SparkEngine(data.sparkSession)
    from dqlib.engines.duckdb import DuckDBEngine

    return DuckDBEngine()


def run(
    job: str | os.PathLike[str],
    *,
    datasets: str | Sequence[str] = (),
    variables: Mapping[str, object] | None = None,
    engine: Literal["spark", "duckdb"] | None = None,
    run_id: str | None = None,
    as_of: datetime | None = None,
    dry_run: bool = False,
    publish: bool = True,
) -> list[Result]:
    """Run a job file, as `dqlib run` does. A dataset that cannot be read gives a result with `errors`."""
    from dqlib.job.loader import load_job
    from dqlib.job.runner import RunOptions, run_job

    if engine not in (None, "spark", "duckdb"):
        raise UsageError('engine is "spark" or "duckdb"')
    as_of = as_of and with_zone(as_of)
    texts = {name: str(value) for name, value in (variables or {}).items() if value is not None}
    loaded = load_job(os.fspath(job), texts, as_of).only([datasets] if isinstance(datasets, str) else datasets)
    return run_job(loaded, RunOptions(engine, run_id, as_of, dry_run=dry_run, publish=publish))
