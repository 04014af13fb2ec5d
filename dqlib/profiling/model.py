"""What a profile holds. Times are ISO text in UTC."""

from datetime import date
from typing import Literal

from pydantic import Field

from dqlib.results import Figure, Record
from dqlib.system.display import figure, html_table, percent, some

ValueType = Literal["integer", "number", "date", "timestamp", "boolean", "text", "other", "empty"]
Point = Figure | str  # a number or a time

HEAD = ("column", "type", "missing", "distinct", "minimum", "median", "maximum", "outliers", "most frequent")


class Bin(Record):
    """From `low` up to `high`. Only whole numbers and the last bin include `high`."""

    low: Point
    high: Point
    count: int


class Spread(Record):
    """The distribution of a column's numbers or times."""

    minimum: Point
    maximum: Point
    mean: Point
    quantiles: dict[str, Point]  # by percent
    histogram: list[Bin]
    sum: Figure | None = None
    standard_deviation: Figure | None = None  # of the population
    outliers: int | None = None  # more than three standard deviations from the mean
    estimated: bool = False  # the numbers have more digits than a double keeps


class Lengths(Record):
    minimum: int
    maximum: int
    mean: float


class Frequent(Record):
    value: str | None = None  # None if it is withheld
    count: int


class ColumnProfile(Record):
    name: str
    type: ValueType  # of most of the values
    stored_type: str
    present: int
    missing: int
    distinct: int
    unique: int  # values that occur once
    mismatched: int = 0  # values that are not of the type
    blank: int | None = None  # empty or nothing but spaces
    lengths: Lengths | None = None
    spread: Spread | None = None
    most_frequent: list[Frequent] = []
    shapes: dict[str, int] = Field(default={}, exclude=True, repr=False)  # for suggestions only
    latest_days: set[date] = Field(default=set(), exclude=True, repr=False)  # likewise

    def cells(self) -> list[str]:
        """A cell for each name in HEAD."""
        kind = self.type + (f" ({self.mismatched:,} not)" if self.mismatched else "")
        missing = f"{self.missing:,} ({percent(self.missing / (self.missing + self.present))})" if self.missing else "0"
        extent = ["", "", "", ""]
        if spread := self.spread:
            points = (spread.minimum, spread.quantiles["50"], spread.maximum)
            mark = "~" if spread.estimated else ""
            extent = [mark + (point if isinstance(point, str) else figure(point)) for point in points]
            extent.append("" if spread.outliers is None else f"{spread.outliers:,}")
        elif self.lengths:
            extent = [f"length {self.lengths.minimum:,}", "", f"length {self.lengths.maximum:,}", ""]
        shown = [item for item in self.most_frequent[:3] if item.value is not None]
        frequent = ", ".join(f"{_short(str(item.value))} {percent(item.count / self.present, 0)}" for item in shown)
        return [self.name, kind, missing, f"{self.distinct:,}", *extent, frequent]


def _short(text: str) -> str:
    return text if len(text) <= 24 else text[:21] + "..."


class Correlation(Record):
    first: str
    second: str
    pearson: float


class Profile(Record):
    name: str
    engine: str
    profiled_on: date | None = None  # in UTC
    row_count: int
    duplicate_row_count: int
    malformed_row_count: int | None = None
    columns: list[ColumnProfile]
    correlations: list[Correlation] = []  # strongest first
    notes: list[str] = []

    def summary(self) -> str:
        counts = {"row": self.row_count, "column": len(self.columns), "duplicate row": self.duplicate_row_count}
        counts |= {"malformed row": self.malformed_row_count} if self.malformed_row_count else {}
        return f"{self.name}: " + ", ".join(some(count, what) for what, count in counts.items())

    def remarks(self) -> list[str]:
        strong = [pair for pair in self.correlations[:5] if abs(pair.pearson) >= 0.5]
        return [f'"{c.first}" and "{c.second}" correlate: {c.pearson:.2f}' for c in strong] + self.notes

    def _repr_html_(self) -> str:
        return html_table(self.summary(), HEAD, (column.cells() for column in self.columns), self.remarks())
