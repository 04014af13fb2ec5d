"""How numbers and times are spread: exact quantiles, moments, a histogram and outliers.

One query counts the values in narrow slices. A second sorts only the slices in which a quantile lies.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from itertools import accumulate

from sqlglot import exp

from dqlib.engines.base import Row
from dqlib.profiling.cells import VIEW, among
from dqlib.profiling.counts import Counts
from dqlib.profiling.model import Bin, Point, Spread, ValueType
from dqlib.rules.check import significant
from dqlib.sql.build import named, one_of, select, sql
from dqlib.sql.measures import grouped

PERCENTS = (1, 5, 25, 50, 75, 95, 99)
_BINS = 20
_SLICES = 16  # of a bin, in a column of many values. With a power of two, no slice crosses a bin's edge by rounding
_MANY_VALUES = 5000
_KEYS = 2 * _BINS * _SLICES  # for each column, of which its slices take the first
_TIMES = ("date", "timestamp")
_DAY = 86400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_CALENDAR = (-62135596800, 253402300799)  # the years 1 to 9999


@dataclass
class _Figures:
    type: ValueType
    count: int
    low: float
    high: float
    centre: float  # near the mean
    cuts: int  # slices in a bin
    slices: dict[int, int] = field(default_factory=dict)  # the number of values in each, in their order
    total: float = 0
    deviation: float = 0
    quantiles: dict[int, float] = field(default_factory=dict)
    outliers: int = 0

    @classmethod
    def of(cls, kind: ValueType, counts: Counts) -> "_Figures":
        cuts = _SLICES if counts.distinct > _MANY_VALUES else 1
        if kind in _TIMES:
            return cls(kind, counts.times, counts.earliest, counts.latest, counts.earliest, cuts)
        return cls(kind, counts.numbers, counts.least, counts.greatest, counts.rough_sum / counts.numbers, cuts)

    def add_slices(self, rows: Sequence[Row]) -> None:
        places, counts, upper, lower, distances, squares = zip(*sorted(map(tuple, rows)), strict=True)
        self.slices = dict(zip(map(int, places), map(int, counts), strict=True))
        self.total = math.fsum([*upper, *lower])
        distance = math.fsum(distances)  # of the centre from the mean, times the count
        variance = (math.fsum(squares) - distance * (distance / self.count)) / self.count
        self.deviation = math.sqrt(max(variance, 0)) if self.high > self.low else 0.0

    def add_ranks(self, outliers: int, *neighbours: float | None) -> None:
        self.outliers = int(outliers)
        for share, below, above in zip(PERCENTS, neighbours[::2], neighbours[1::2], strict=True):
            assert below is not None
            gap = (below if above is None else above) - below
            self.quantiles[share] = below + gap * ((self.count - 1) * share % 100) / 100

    def slices_with_quantiles(self) -> set[int]:
        """Those of the value at or below each quantile. The next one is in the same slice, or the least of another."""
        places, ends = list(self.slices), list(accumulate(self.slices.values()))
        return {places[bisect_right(ends, (self.count - 1) * share // 100)] for share in PERCENTS}

    @property
    def rounder(self) -> float:
        """Adding this and taking it off again leaves a value's upper digits, which add up exactly in any order."""
        return math.ldexp(3, math.frexp(self.count * max(-self.low, self.high))[1])

    @property
    def mean(self) -> float:
        return min(max(self.total / self.count, self.low), self.high)

    @property
    def step(self) -> int:
        """The distance between neighbouring values, if they are discrete."""
        return {"integer": 1, "date": _DAY, "timestamp": 1}.get(self.type, 0)

    @property
    def width(self) -> float:
        """A bin's width. It is a whole number of steps, or else the bars would be high and low in turn."""
        if self.step:
            return float(self.step * math.ceil(((self.high - self.low) / self.step + 1) / _BINS))
        return (self.high - self.low) / _BINS or 1.0

    def point(self, value: float, digits: int = 15) -> Point:
        if self.type in _TIMES:
            moment = _EPOCH + timedelta(seconds=math.floor(min(max(value, _CALENDAR[0]), _CALENDAR[1])))
            return moment.date().isoformat() if self.type == "date" else moment.isoformat(" ").removesuffix("+00:00")
        return _plain(value, digits)

    def histogram(self) -> Iterator[Bin]:
        bins = Counter[int]()
        for place, count in self.slices.items():
            bins[min(place // self.cuts, _BINS - 1)] += count
        for place in range(max(bins) + 1):
            low = self.low + place * self.width
            high = min(low + self.width - self.step, self.high)
            yield Bin(low=self.point(low, 12), high=self.point(high, 12), count=bins[place])

    def spread(self) -> Spread:
        spread = Spread(
            minimum=self.point(self.low, 17),
            maximum=self.point(self.high, 17),
            mean=self.point(self.mean, 12),
            quantiles={str(share): self.point(value) for share, value in self.quantiles.items()},
            histogram=list(self.histogram()),
            estimated=max(-self.low, self.high) >= 2**53,
        )
        if self.type in ("integer", "number"):
            # A huge double is always whole, but its last digits depend on the order of the rows all the same.
            deviation = significant(self.deviation, 10) if spread.estimated else self.deviation
            spread.sum, spread.standard_deviation = _plain(self.total, 12), _plain(deviation, 10)
            spread.outliers = self.outliers
        return spread


def _plain(value: float, digits: int) -> int | float:
    value = value if value.is_integer() else significant(value, digits)
    return int(value) if value.is_integer() and abs(value) < 2**53 else value


def _points(found: Mapping[int, _Figures], **further: Callable[[_Figures], float]) -> exp.Select:
    """Rows of c, the number or time y, its count n and its slice, with some further figures of its column."""
    figures: dict[str, Callable[[_Figures], float]] = {
        "low": lambda own: own.low,
        "width": lambda own: own.width,
        "cuts": lambda own: own.cuts,
        **further,
    }
    rows = [(number, *(repr(float(figure(own))) for figure in figures.values())) for number, own in found.items()]
    doubles = (sql(f"CAST({name} AS DOUBLE) AS {name}") for name in figures)
    listed = exp.select(sql("k"), *doubles).from_(exp.values(rows, "dq_listed", ["k", *figures]), copy=False)

    times = among(number for number, own in found.items() if own.type in _TIMES)
    points = select([sql("c"), sql("CASE WHEN :times THEN t ELSE x END AS y", times=times), sql("n")], VIEW)
    place = "FLOOR((y - low) / width * cuts) AS place"
    placed = select(map(sql, [*"cyn", place, *further]), points, sql("y IS NOT NULL"))
    return placed.join(listed.subquery("dq_figures", copy=False), on=sql("c = k"), copy=False)


def _slices(found: Mapping[int, _Figures]) -> exp.Select:
    sums = [
        "SUM(n)",
        "SUM(n * (y + rounder - rounder))",
        "SUM(n * (y - (y + rounder - rounder)))",
        "SUM(n * (y - centre))",
        "SUM(n * (y - centre) * (y - centre))",
    ]
    points = _points(found, rounder=lambda own: own.rounder, centre=lambda own: own.centre)
    return grouped(select([sql("c"), sql("place"), *named("m", map(sql, sums))], points), 2)


def _ranks(found: Mapping[int, _Figures]) -> exp.Select:
    """The outliers, and the values on either side of each quantile. A slice without one counts as its least value."""
    # Exactly three deviations are not more than three, on any engine.
    points = _points(found, mean=lambda own: own.mean, reach=lambda own: 3 * own.deviation * (1 + 1e-9))
    keys = (number * _KEYS + place for number, own in found.items() for place in own.slices_with_quantiles())
    is_sorted = one_of(sql("c * :keys + CAST(place AS INT)", keys=_KEYS), map(exp.convert, keys))
    merged = [
        *map(sql, ("c", "place")),
        sql("CASE WHEN :is_sorted THEN y END AS own", is_sorted=is_sorted),
        *map(sql, ("MIN(y) AS z", "SUM(n) AS size", "SUM(CASE WHEN ABS(y - mean) > reach THEN n ELSE 0 END) AS far")),
    ]
    running = [
        "SUM(size) OVER (PARTITION BY c ORDER BY z ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW) AS upto",
        "SUM(size) OVER (PARTITION BY c) AS total",
    ]
    ranked = select(map(sql, ["c", "z", "far", *running]), grouped(select(merged, points), 3))
    neighbours = (
        sql("MIN(CASE WHEN upto * 100 > (total - 1) * :share + :next THEN z END)", share=share, next=step)
        for share in PERCENTS
        for step in (0, 100)
    )
    return grouped(select([sql("c"), *named("m", [sql("SUM(far)"), *neighbours])], ranked), 1)


def spreads(
    columns: Mapping[int, tuple[ValueType, Counts]], ask: Callable[[exp.Select], Sequence[Row]]
) -> dict[int, Spread]:
    """The spread of each column, by its position. Each must hold at least one number or time."""
    if not columns:
        return {}
    found = {number: _Figures.of(kind, counts) for number, (kind, counts) in columns.items()}
    slices: dict[int, list[Row]] = {number: [] for number in found}
    for number, *row in ask(_slices(found)):
        slices[number].append(row)
    for number, rows in slices.items():
        found[number].add_slices(rows)
    for number, *row in ask(_ranks(found)):
        found[number].add_ranks(*row)
    return {number: figures.spread() for number, figures in found.items()}
