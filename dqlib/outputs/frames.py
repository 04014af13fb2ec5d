"""`result.rows()`: the caller's own table with the row-level columns."""

from collections.abc import Callable
from typing import Any

from sqlglot import exp

from dqlib.outputs.flags import Flags, aliased, marked_values
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.memory import ArrowSource, with_columns
from dqlib.sql.build import select, sql
from dqlib.sql.measures import MeasuredValues


def spark_rows(bound: BoundRuleset, skips_filtered: bool, new_engine: Callable[[], Any]) -> Any:
    flags, table = Flags(bound, skips_filtered=skips_filtered), bound.table
    with new_engine() as engine:
        engine.attach(table, bound.source, table.ids)
        flags.load_references(engine, keep=False)
        data, added = flags.data(), flags.columns()
        columns = aliased([*marked_values(len(data)), *added.values()], [*(value.alias for value in data), *added])
        return engine.lasting_frame(select(columns, flags.marked(value.unalias() for value in data)))


def arrow_rows(bound: BoundRuleset, measured: MeasuredValues, skips_filtered: bool) -> Any:
    from dqlib.engines.duckdb.engine import DuckDBEngine

    flags, table = Flags(bound, skips_filtered=skips_filtered), bound.table
    source = bound.source
    assert isinstance(source, ArrowSource)
    with DuckDBEngine(keeps_order=True) as engine:
        engine.attach(table, source, [*table.ids, *table.nanos_ids])
        flags.load_references(engine, keep=True)
        flags.drop_settled_tests(measured)
        flags.keep_partners(engine)
        # Joins shuffle the rows, so they are numbered first. DuckDB makes one even of a subquery or a long IN list.
        numbered = select([exp.Star(), sql("ROW_NUMBER() OVER () AS dq_position")], table.view)
        engine.keep("dq_marked", flags.marked([]).from_(numbered.subquery(table.view)).order_by("dq_position"))
        columns = flags.columns()
        added = engine.arrow(select(aliased(columns.values(), columns), "dq_marked"))
    return with_columns(source.given, dict(zip(added.column_names, added.columns, strict=True)))
