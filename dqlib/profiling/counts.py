"""What can be counted in any column: missing and distinct values, lengths, the most frequent values, and shapes."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from dqlib.profiling.cells import VIEW, among
from dqlib.profiling.model import ColumnProfile, Lengths, ValueType
from dqlib.sql.build import Expr, all_of, named, select, sql
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import grouped
from dqlib.sql.schema import Column, Family

MOST_VALUES = 60  # fetched for each column: enough for a list of states
RECENT_DAYS = 30
KNOWN_SHAPES = {
    "uuid": "[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    "email": "[^@ ]+@[^@ ]+[.][^@ ]+",
    "url": "https?://[^ ]+",
}
_CLUES = {"uuid": "LENGTH(v) = 36", "email": "v LIKE '%@%'", "url": "v LIKE 'http%'"}  # cheaper than the patterns
_LONGEST_SHAPE = 64
_STORED: dict[Family, ValueType] = {
    Family.INTEGER: "integer",
    Family.DECIMAL: "number",
    Family.FLOAT: "number",
    Family.BOOLEAN: "boolean",
    Family.OTHER: "other",
}


class Counts(NamedTuple):
    rows: int = 0
    present: int = 0
    distinct: int = 0
    once: int = 0
    blank: int = 0
    shortest: int = 0
    longest: int = 0
    characters: int = 0
    numbers: int = 0
    whole: int = 0
    padded: int = 0  # such as 007
    times: int = 0
    days: int = 0
    least: float = 0
    greatest: float = 0
    rough_sum: float = 0  # its last digits depend on the order of the rows
    earliest: float = 0
    latest: float = 0

    @classmethod
    def of(cls, row: Sequence[Any]) -> "Counts":
        return cls(*(kind(figure or 0) for kind, figure in zip(cls.__annotations__.values(), row, strict=True)))

    def type_of(self, column: Column) -> ValueType:
        if column.family is Family.TIME:
            return "date" if column.type == "date" else "timestamp"
        if column.family is not Family.TEXT:
            return _STORED[column.family]
        if not self.present:
            return "empty"
        if self.times * 2 > self.present:
            return "date" if self.days == self.times else "timestamp"
        if self.numbers * 2 <= self.present:
            return "text"
        if self.whole < self.numbers:
            return "number"
        return "text" if self.padded else "integer"  # leading zeros mark a code

    def profile(self, column: Column) -> ColumnProfile:
        kind, is_text = self.type_of(column), column.family is Family.TEXT
        fitting = {"integer": self.numbers, "number": self.numbers, "date": self.times, "timestamp": self.times}
        mean_length = round(self.characters / (self.present or 1), 4)
        return ColumnProfile(
            name=column.name,
            type=kind,
            stored_type=column.type,
            present=self.present,
            missing=self.rows - self.present,
            distinct=self.distinct,
            unique=self.once,
            mismatched=self.present - fitting.get(kind, self.present),
            blank=self.blank if is_text else None,
            lengths=Lengths(minimum=self.shortest, maximum=self.longest, mean=mean_length)
            if is_text and self.present
            else None,
        )


def counts() -> exp.Select:
    """A row for each column: its number, then the fields of Counts."""

    def rows(test: str) -> Expr:
        return sql("SUM(CASE WHEN :test THEN n END)", test=sql(test))

    figures = [
        sql("SUM(n)"),
        rows("v IS NOT NULL"),
        sql("COUNT(v)"),
        rows("v IS NOT NULL AND n = 1"),
        rows("CASE WHEN v < '!' OR v > '~' THEN TRIM(v) = '' END"),  # trimming each value would take longest of all
        *map(sql, ("MIN(LENGTH(v))", "MAX(LENGTH(v))", "SUM(LENGTH(v) * n)")),
        rows("x IS NOT NULL"),
        rows("ABS(x) >= 9007199254740992 OR CASE WHEN ABS(x) < 9007199254740992 THEN x = FLOOR(x) END"),
        rows("x IS NOT NULL AND v >= '00' AND v < '0:'"),
        rows("t IS NOT NULL"),
        rows("t = FLOOR(t / 86400) * 86400"),
        *map(sql, ("MIN(x)", "MAX(x)", "SUM(n * x)", "MIN(t)", "MAX(t)")),
    ]
    return grouped(select([sql("c"), *named("m", figures)], VIEW), 1)


def _commonest(counted: str | exp.Select, where: Expr | None = None) -> exp.Select:
    place = sql("ROW_NUMBER() OVER (PARTITION BY c ORDER BY n DESC, v) AS place")
    ranked = select([*map(sql, "cvn"), place], counted, where)
    return select(map(sql, "cvn"), ranked, sql("place <= :most", most=MOST_VALUES))


def commonest(numbers: Iterable[int], few: Iterable[int]) -> exp.Select:
    """Rows of c, v and n. A value that occurs once counts only in the columns that have `few`."""
    return _commonest(VIEW, sql("v IS NOT NULL AND (n > 1 AND :all OR :few)", all=among(numbers), few=among(few)))


def shapes(numbers: Iterable[int], dialect: Dialect) -> exp.Select:
    """Rows of c, a shape and n."""
    known = [
        exp.If(this=all_of([sql(_CLUES[name]), dialect.matches(sql("v"), regex)]), true=exp.convert(name))
        for name, regex in KNOWN_SHAPES.items()
    ]
    other = exp.If(this=sql("LENGTH(v) <= :most", most=_LONGEST_SHAPE), true=dialect.shape(sql("v")))
    shaped = select([sql("c"), exp.alias_(exp.Case(ifs=[*known, other]), "v"), sql("n")], VIEW, among(numbers))
    counted = grouped(select([sql("c"), sql("v"), sql("SUM(n) AS n")], shaped), 2)
    # A plain test for NULL would be moved before the grouping, and each shape be worked out twice.
    return _commonest(counted.having(sql("COUNT(v) > 0"), copy=False))


def latest_days(numbers: Iterable[int]) -> exp.Select:
    """Rows of c and a day since 1970."""
    days = grouped(select([sql("c"), sql("FLOOR(t / 86400) AS d")], VIEW, all_of([among(numbers), sql("t >= 0")])), 2)
    ranked = select([*map(sql, "cd"), sql("ROW_NUMBER() OVER (PARTITION BY c ORDER BY d DESC) AS place")], days)
    return select(map(sql, "cd"), ranked, sql("place <= :most", most=RECENT_DAYS))
