"""What a reader can tell of a text column at little cost: its NULLs, and where its numbers lie. Summaries add up."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import inf

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from dqlib.sources.arrow.arrays import is_present, numbers_of
from dqlib.sources.base import Summarized
from dqlib.sources.numbers import SimpleNumbers, digits_and_doubles


@dataclass
class Summary:
    nulls: int = 0
    others: int = 0  # values that are no numbers, or are not read as such
    # By their place among the limits: 0 is below the first, 1 is on it, 2 is between it and the second, and so on.
    numbers: Counter[int] = field(default_factory=Counter)
    least: float = inf
    greatest: float = -inf

    def update(self, other: "Summary") -> None:
        self.nulls += other.nulls
        self.others += other.others
        self.numbers.update(other.numbers)
        self.least, self.greatest = min(self.least, other.least), max(self.greatest, other.greatest)


def of_nulls(values: pa.ChunkedArray) -> Summary:
    return Summary(values.null_count, len(values) - values.null_count)


class NumberGrid:
    """The numbers of some columns of equal length, read at once. NaN stands where there is none."""

    def __init__(self, texts: pa.Array, simple: SimpleNumbers | None, columns: Sequence[Summarized]) -> None:
        """`texts` holds one column after the other."""
        _, doubles = digits_and_doubles(texts, simple)
        self._columns, self._is_null = columns, None
        numbers = numbers_of(doubles).view(np.float64)
        if doubles.null_count:
            numbers = np.where(is_present(doubles), numbers, np.nan)
            self._is_null = ~is_present(texts).reshape(len(columns), -1)
        self._numbers = numbers.reshape(len(columns), -1)

    def summaries(self, rows: slice) -> Iterator[Summary]:
        """One for each column."""
        grid = self._numbers[:, rows]
        nulls = gaps = [0] * len(grid)
        if self._is_null is not None:
            nulls, gaps = self._is_null[:, rows].sum(axis=1).tolist(), np.isnan(grid).sum(axis=1).tolist()
        lows = np.fmin.reduce(grid, axis=1, initial=inf).tolist()
        highs = np.fmax.reduce(grid, axis=1, initial=-inf).tolist()
        for n, column in enumerate(self._columns):
            limits, count = column.limits or (), grid.shape[1] - gaps[n]
            is_in_one_place = _place(limits, lows[n]) == _place(limits, highs[n])
            places = Counter({_place(limits, lows[n]): count}) if is_in_one_place else _places(limits, grid[n], count)
            yield Summary(nulls[n], gaps[n] - nulls[n], places, lows[n], highs[n])


def _place(limits: Sequence[float], number: float) -> int:
    return bisect_left(limits, number) + bisect_right(limits, number)


def _places(limits: Sequence[float], numbers: NDArray[np.float64], count: int) -> Counter[int]:
    ends = [int(np.count_nonzero(test(numbers, limit))) for limit in limits for test in (np.less, np.less_equal)]
    return Counter({n: end - start for n, (start, end) in enumerate(zip([0, *ends], [*ends, count], strict=True))})
