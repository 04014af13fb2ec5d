"""Tables that a caller hands in: Spark DataFrames, and Arrow, pandas and Polars tables."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import partial
from typing import Any, get_args

from sqlglot import exp

from dqlib.dqdl import Rule, Ruleset
from dqlib.engines.base import Engine
from dqlib.engines.spark.frames import FrameSource
from dqlib.errors import RuleError, UsageError
from dqlib.job.file.settings import EngineName
from dqlib.rules.bound import BoundRuleset
from dqlib.rules.definition import Parameters, measured_rule, type_of
from dqlib.sources.base import Source
from dqlib.sources.memory import ArrowSource, library_of
from dqlib.sql.measures import MeasuredValues
from dqlib.sql.schema import folded
from dqlib.sql.user.calls import sql_of


def is_spark_frame(data: object) -> bool:
    return any(
        kind.__name__ == "DataFrame" and kind.__module__.startswith("pyspark.sql.") for kind in type(data).__mro__
    )


def source_of(data: Any, *, needs_columns: bool = True) -> Source:
    if is_spark_frame(data) and data.isStreaming:
        raise UsageError(
            "a stream is checked batch by batch: frame.writeStream.foreachBatch(dqlib.each_batch(job, name))"
        )
    if library_of(data) == "awsglue":
        raise UsageError("a DynamicFrame is checked by dqlib.glue.EvaluateDataQuality; elsewhere, give its toDF()")
    source = FrameSource.of(data) if is_spark_frame(data) else ArrowSource.of(data)
    if needs_columns and not source.columns:
        raise UsageError("a table needs at least one column")
    return source


def require_engine_fits(engine: str | None, frames: Collection[Source] = ()) -> None:
    """A caller's table stays where it is, so its kind leaves only some engines."""
    if engine not in (None, *get_args(EngineName)):
        raise UsageError('engine is "auto", "deequ", "spark" or "duckdb"')
    kinds = set(map(type, frames))
    if len(kinds) > 1:
        raise UsageError("either the data and all references are Spark DataFrames, or none is")
    if FrameSource in kinds and engine == "duckdb":
        raise UsageError('engine is "deequ" or "spark" for a Spark DataFrame, or "auto"')
    if ArrowSource in kinds and engine in ("deequ", "spark"):
        raise UsageError('engine is "duckdb" for any table but a Spark DataFrame, or "auto"')


def rows_of(
    bound: BoundRuleset, measured: MeasuredValues, filtered_rows: str, new_engine: Callable[[], Engine]
) -> Callable[[], Any]:
    """What `result.rows()` calls. The primary table must be a caller's."""
    from dqlib.outputs.frames import arrow_rows, spark_rows

    if isinstance(bound.source, FrameSource):
        return partial(spark_rows, bound, filtered_rows == "skipped", new_engine)
    return partial(arrow_rows, bound, measured, filtered_rows == "skipped")


def refers_to(ruleset: Ruleset, alias: str) -> bool:
    """Whether some rule reads a reference with this alias."""
    for rule in ruleset.leaves():
        with suppress(RuleError):  # it becomes the rule's ERROR
            if _refers_to(measured_rule(rule), folded(alias)):
                return True
    return False


def _refers_to(rule: Rule, alias: str) -> bool:
    kind, parameters = type_of(rule).parameters, [folded(text) for text in rule.parameters]
    tables = (table for tree in sql_of(rule.type, rule.parameters, rule.where) for table in tree.find_all(exp.Table))
    return (
        (kind is Parameters.REFERENCE and parameters[:1] == [alias])
        or (kind is Parameters.FOREIGN_KEY and parameters[-1].startswith(f"{alias}."))
        or (rule.type == "AggregateMatch" and any(f"({alias}." in text.replace("( ", "(") for text in parameters))
        or any(folded(".".join(part.name for part in table.parts)) == alias for table in tables)
    )
