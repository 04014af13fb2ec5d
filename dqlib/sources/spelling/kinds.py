"""Sorts text values by the ways in which each can be read as a number or a date."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import IntFlag, auto
from functools import partial

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc

from dqlib.sources.arrow.arrays import as_numpy, picked, strings
from dqlib.sources.numbers import SimpleNumbers, are_simple, simple_numbers
from dqlib.sql.dates import ISO, DateFormat
from dqlib.sql.schema import Spelling
from dqlib.sql.values import PLAIN_NUMBER, WRITTEN_NUMBER


class ValueKind(IntFlag):
    """A value has each flag that fits it: 1,250 has POINT and COMMA. Other text has none."""

    MARKER = auto()  # NULL, or a usual word for it
    WHOLE = auto()  # the same number with either decimal sign
    POINT = auto()
    COMMA = auto()
    ISO = auto()
    YEAR_FIRST = auto()
    DAY_FIRST = auto()
    MONTH_FIRST = auto()
    SHORT_YEAR_FIRST = auto()
    DAY_AND_NAME = auto()
    NAME_AND_DAY = auto()
    STATED = auto()  # a date in the source's `date_format`
    DOTTED = auto()  # 1.250 or 03.04.2024
    SHORT_YEAR = auto()
    OPEN_CENTURY = auto()  # a short year that could be past or to come


FORMATS = {
    ValueKind.YEAR_FIRST: "yyyy/MM/dd",
    ValueKind.DAY_FIRST: "dd/MM/yyyy",
    ValueKind.MONTH_FIRST: "MM/dd/yyyy",
    ValueKind.SHORT_YEAR_FIRST: "yy-MM-dd",
    ValueKind.DAY_AND_NAME: "d MMM yyyy",
    ValueKind.NAME_AND_DAY: "MMM d, yyyy",
}
SIGNS = ValueKind.POINT | ValueKind.COMMA
NUMBERS = ValueKind.WHOLE | SIGNS
ORDERS = ValueKind.DAY_FIRST | ValueKind.MONTH_FIRST | ValueKind.SHORT_YEAR_FIRST
DATES = (
    ValueKind.ISO | ValueKind.YEAR_FIRST | ORDERS | ValueKind.DAY_AND_NAME | ValueKind.NAME_AND_DAY | ValueKind.STATED
)

_MARKER = r"\s*(?i:#?n/?a|n\.a\.|nan|null|nil|none|\\N|[-\x{2013}\x{2014}?.]*|0+[-/.]0+[-/.]0+)\s*"
_DAY, _MONTH, _GAP = "(?:0?[1-9]|[12][0-9]|3[01])", "(?:0?[1-9]|1[0-2])", "[^0-9]+"

Kinds = npt.NDArray[np.uint16]
_Mask = npt.NDArray[np.bool_]


class KindCounts(Counter[int]):
    """How many values there are of each kind. The counts of parts and files add up."""

    def of(self, any_of: int, without: int = 0) -> int:
        any_of, without = int(any_of), int(without)  # flags are slow to combine
        return sum(count for kind, count in self.items() if kind & any_of and not kind & without)

    def are_mostly(self, any_of: int) -> bool:
        return self.of(any_of) * 2 > self.total() - self.of(ValueKind.MARKER)


def counts_of(grid: Kinds) -> Iterator[dict[int, int]]:
    """For each row of the grid, how many values it has of each kind."""
    lows, highs = grid.min(axis=1, initial=np.iinfo(grid.dtype).max).tolist(), grid.max(axis=1, initial=0).tolist()
    for number, (low, high) in enumerate(zip(lows, highs, strict=True)):
        if low == high:  # as in most columns, and ten times as fast
            yield {low: grid.shape[1]}
        else:
            counts = np.bincount(grid[number])
            yield {int(kind): int(counts[kind]) for kind in np.flatnonzero(counts)}


@dataclass(frozen=True)
class Classifier:
    year: int  # of the run
    date_format: str | None = None

    def kinds(self, texts: pa.Array, simple: SimpleNumbers | None = None) -> Kinds:
        """`simple` spares a look at the texts, if the caller has it already."""
        if len(texts) and not texts.null_count:
            return self._of_values(texts, simple)
        is_present = as_numpy(texts.is_valid())
        return _where(is_present, texts, self._of_values) | _flag(~is_present, ValueKind.MARKER)

    def _of_values(self, texts: pa.Array, simple: SimpleNumbers | None = None) -> Kinds:
        kinds = self._by_spelling(texts, simple)
        if self.date_format:  # 20240131 is a number as well
            kinds |= self._dates_in(self.date_format, ValueKind.STATED, texts)
        return kinds

    def _by_spelling(self, texts: pa.Array, simple: SimpleNumbers | None = None) -> Kinds:
        if simple := simple or simple_numbers(texts):
            return _plain_numbers(simple)
        is_simple = are_simple(texts)
        return _where(is_simple, texts, self._by_spelling) | _where(~is_simple, texts, self._unless_words)

    def _unless_words(self, texts: pa.Array) -> Kinds:
        """Classifies only the texts that pass one quick pattern, which rules out most words."""
        may_tell = rf"[^A-Za-z]|{_MARKER}\z|{DateFormat.parse(FORMATS[ValueKind.NAME_AND_DAY]).regex}"
        return _where(_begins(texts, may_tell), texts, self._by_patterns)

    def _by_patterns(self, texts: pa.Array) -> Kinds:
        encoded = texts.dictionary_encode()
        distinct = encoded.dictionary
        kinds = _written_numbers(distinct)
        kinds |= _where(kinds == 0, distinct, _dates_with_the_year_first)
        if not self.date_format:
            kinds |= _where(kinds == 0, distinct, self._other_dates)
        kinds |= _where(kinds == 0, distinct, _markers)
        return np.take(kinds, as_numpy(encoded.indices))

    def _other_dates(self, texts: pa.Array) -> Kinds:
        in_digits = DateFormat.parse(FORMATS[ValueKind.DAY_FIRST])
        kinds = _where(_is(texts, in_digits.regex), texts, _orders)
        kinds |= _where(kinds != 0, texts, partial(self._years, in_digits))
        for named in (ValueKind.DAY_AND_NAME, ValueKind.NAME_AND_DAY):
            kinds |= self._dates_in(FORMATS[named], named, texts)
        return kinds

    def _dates_in(self, date_format: str, kind: ValueKind, texts: pa.Array) -> Kinds:
        form = DateFormat.parse(date_format)
        is_date = _is(texts, form.regex)
        return _flag(is_date, kind) | _where(is_date, texts, partial(self._years, form))

    def _years(self, form: DateFormat, dates: pa.Array) -> Kinds:
        if "y" not in form.order:
            return np.zeros(len(dates), np.uint16)
        years = pc.replace_substring_regex(dates, form.regex, f"\\{form.order.index('y') + 1}")
        # Up to next year a short year is recent, and from the default century's start on it is past.
        between = range(max(self.year + 2, 2000), Spelling.century_start + 100)
        is_open = as_numpy(pc.is_in(years, strings([f"{year % 100:02}" for year in between])))
        return _flag(as_numpy(pc.binary_length(years)) == 2, ValueKind.SHORT_YEAR) | _flag(
            is_open, ValueKind.OPEN_CENTURY
        )


def _flag(is_so: _Mask, kind: ValueKind) -> Kinds:
    return np.multiply(is_so, kind.value, dtype=np.uint16)


def _where(is_chosen: _Mask, texts: pa.Array, classify: Callable[[pa.Array], Kinds]) -> Kinds:
    """The kinds of the chosen texts, and no flag for the others."""
    kinds = np.zeros(len(texts), np.uint16)
    if not is_chosen.any():
        return kinds
    if is_chosen.all():
        return classify(texts)
    kinds[is_chosen] = classify(picked(texts, is_chosen))
    return kinds


def _begins(texts: pa.Array, pattern: str) -> _Mask:
    return as_numpy(pc.match_substring_regex(texts, rf"\A(?:{pattern})"))


def _is(texts: pa.Array, pattern: str) -> _Mask:
    return _begins(texts, rf"(?:{pattern})\z")


def _plain_numbers(simple: SimpleNumbers) -> Kinds:
    """A fast path without patterns, for plain numbers."""
    if simple.points is None:
        return np.full(len(simple.lengths), ValueKind.WHOLE, np.uint16)
    has_point = simple.points >= 0
    kinds = _flag(~has_point, ValueKind.WHOLE) | _flag(has_point, ValueKind.POINT)
    return kinds | _flag(simple.could_be_thousands(), SIGNS | ValueKind.DOTTED)


def _written_numbers(texts: pa.Array) -> Kinds:
    with_point, with_comma = _is(texts, f"{PLAIN_NUMBER}|{WRITTEN_NUMBER['.']}"), _is(texts, WRITTEN_NUMBER[","])
    one_way = _flag(with_point & ~with_comma, ValueKind.POINT) | _flag(with_comma & ~with_point, ValueKind.COMMA)
    return one_way | _where(with_point & with_comma, texts, _numbers_with_either_sign)


def _numbers_with_either_sign(texts: pa.Array) -> Kinds:
    has_dot, has_comma = as_numpy(pc.match_substring(texts, ".")), as_numpy(pc.match_substring(texts, ","))
    return (
        _flag(has_dot, SIGNS | ValueKind.DOTTED)
        | _flag(has_comma, SIGNS)
        | _flag(~has_dot & ~has_comma, ValueKind.WHOLE)
    )


def _dates_with_the_year_first(texts: pa.Array) -> Kinds:
    is_date = _is(texts, f"{ISO}|{DateFormat.parse(FORMATS[ValueKind.YEAR_FIRST]).regex}")
    return _where(is_date, texts, _by_their_first_sign)


def _by_their_first_sign(dates: pa.Array) -> Kinds:
    is_iso = _begins(dates, " *[0-9]{4}-")
    return _flag(is_iso, ValueKind.ISO) | _flag(~is_iso & _begins(dates, " *[0-9]{4}"), ValueKind.YEAR_FIRST)


def _orders(dates: pa.Array) -> Kinds:
    """The orders in which three numbers make a date."""
    day_first = _begins(dates, f" *{_DAY}{_GAP}{_MONTH}{_GAP}")
    month_first = _begins(dates, f" *{_MONTH}{_GAP}{_DAY}{_GAP}")
    year_first = _begins(dates, rf" *[0-9]{{2}}{_GAP}{_MONTH}{_GAP}{_DAY}(?:[^0-9]|\z)")
    # With other signs than dashes, a short year is too rarely first to put a usual reading in doubt.
    year_first &= _begins(dates, " *[0-9]+-") | ~(day_first | month_first)
    kinds = _flag(day_first, ValueKind.DAY_FIRST) | _flag(month_first, ValueKind.MONTH_FIRST)
    kinds |= _flag(year_first, ValueKind.SHORT_YEAR_FIRST)
    return kinds | _flag((kinds != 0) & _begins(dates, r" *[0-9]+\."), ValueKind.DOTTED)


def _markers(texts: pa.Array) -> Kinds:
    return _flag(_is(texts, _MARKER), ValueKind.MARKER)
