"""Measures that follow from what a source knows of its columns, so that no row need be read for them."""

from collections.abc import Iterable
from typing import Any

from sqlglot import exp

from dqlib.evaluation.truths import MustRead, truths
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import Aggregate, Measure, MeasuredValues
from dqlib.sql.schema import Extent, Family


def known_values(measures: Iterable[Measure], dialect: Dialect) -> MeasuredValues:
    known: MeasuredValues = {}
    for measure in measures:
        if isinstance(measure, Aggregate) and not measure.by and measure.table.row_count is not None:
            try:
                known[measure] = {(): _value(measure, measure.table.row_count, dialect)}
            except MustRead:
                continue
    return known


def _value(measure: Aggregate, rows: int, dialect: Dialect) -> Any:
    if not measure.arguments:
        return rows
    argument = measure.arguments[0]
    columns = [measure.table.by_id.get(name) for name in {node.name for node in argument.find_all(exp.Column)}]
    column = columns[0] if len(columns) == 1 else None
    extent = column.extent() if column else None
    if not column or not extent:
        raise MustRead
    may_hide_nan = column.family is Family.FLOAT
    if measure.function == "count":
        cases = [(extent.nulls, None), (rows - extent.nulls, Extent(0, None if may_hide_nan else extent.bounds))]
        cases = [(count, values) for count, values in cases if count]
        outcomes = truths(argument, {column.id: [values for _, values in cases]})
        return sum(count for (count, _), outcome in zip(cases, outcomes, strict=True) if outcome)
    bounded = dialect.without_nan(exp.column(column.id)) if may_hide_nan else exp.column(column.id)
    if measure.function in ("min", "max") and argument == bounded and extent.bounds:
        least, greatest = extent.bounds
        return least if measure.function == "min" else greatest
    raise MustRead
