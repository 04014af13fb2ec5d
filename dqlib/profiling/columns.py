"""From a query of cells to the profiles of their columns."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import NamedTuple

from sqlglot import exp

from dqlib.engines.base import Engine, Row
from dqlib.profiling import categories, cells, counts
from dqlib.profiling.counts import Counts
from dqlib.profiling.model import ColumnProfile, Frequent
from dqlib.profiling.spread import spreads
from dqlib.sql.schema import Column, Family

_ORDERED = ("integer", "number", "date", "timestamp")
_EPOCH = date(1970, 1, 1).toordinal()


class Described(NamedTuple):
    """By the numbers that the cells have."""

    profiles: dict[int, ColumnProfile]
    counts: dict[int, Counts]  # of the extras too


def described(engine: Engine, query: exp.Select, columns: Mapping[int, Column], *, shapes: bool) -> Described:
    engine.keep(cells.VIEW, query)
    counted = {number: Counts.of(row) for number, *row in engine.rows(counts.counts())}
    found = {number: counted.get(number, Counts()).profile(column) for number, column in columns.items()}

    listable = [number for number, column in found.items() if column.type != "other"]
    few = [number for number in listable if found[number].distinct <= counts.MOST_VALUES]
    repeating = [number for number in listable if found[number].unique < found[number].distinct]
    for number, value, count in _in_order(engine.rows(counts.commonest(repeating, few)) if repeating or few else []):
        found[number].most_frequent.append(Frequent(value=_label(value, columns[number]), count=count))
    for column in found.values():
        if column.type == "text" and _are_truths(column):
            column.type = "boolean"

    ordered = {n: (c.type, counted[n]) for n, c in found.items() if c.type in _ORDERED and c.present > c.mismatched}
    for number, spread in spreads(ordered, engine.rows).items():
        found[number].spread = spread
    texts = [n for n, c in found.items() if c.lengths and c.type in ("text", "date", "timestamp")]
    if shapes and texts:
        for number, shape, count in _in_order(engine.rows(counts.shapes(texts, engine.dialect))):
            found[number].shapes[shape] = int(count)
    times = [n for n, c in found.items() if c.spread and c.type in ("date", "timestamp")]
    if shapes and times:
        for number, day in engine.rows(counts.latest_days(times)):
            found[number].latest_days.add(date.fromordinal(min(_EPOCH + int(day), date.max.toordinal())))
    return Described(found, counted)


def _in_order(rows: Sequence[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (-row[2], row[1]))


def _label(value: str, column: Column) -> str:
    """A frequent value in one spelling, since engines print the same double or time differently."""
    if column.family is Family.FLOAT:
        return repr(float(value))
    if column.family is not Family.TIME:
        return value
    moment = value.removesuffix("+00").removesuffix(" UTC")
    return moment.rstrip("0").removesuffix(".") if "." in moment else moment


def _are_truths(column: ColumnProfile) -> bool:
    values = categories.values_of(column)
    return len(values) == column.distinct and {value.lower() for value in values} <= {"true", "false"}
