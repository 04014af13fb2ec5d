"""From the kinds of a column's values to how it writes numbers and dates. Where two readings remain, it says so.

A reading is one way to understand the values, such as a decimal comma or the day first. It comes from the counts of all
files together, so it is the same however the rows are ordered or split. A single file can only put it in doubt.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import permutations

from dqlib.sources.arrow.arrays import strings
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.kinds import (
    DATES,
    FORMATS,
    NUMBERS,
    ORDERS,
    SIGNS,
    Classifier,
    KindCounts,
    ValueKind,
)
from dqlib.sql.schema import Family, Spelling

ByFile = Mapping[str, KindCounts]

_STYLES = (
    ValueKind.YEAR_FIRST,
    ORDERS,
    ValueKind.DAY_AND_NAME,
    ValueKind.NAME_AND_DAY,
)  # of dates; a column has one, beside ISO
_TYPOS_APART, _FEW_VALUES = 100, 4  # one value in a hundred may be a typo, and a single one among four or more
_OPEN_SIGN = (
    'the column\'s numbers can be read with a decimal point or a decimal comma; set the source\'s decimal to "." or ","'
)
_OPEN_CENTURY = (
    "the column's years of two digits could be past or to come; "
    "set the source's century_start to the first year that they can mean, such as 1930"
)


@dataclass(frozen=True)
class ColumnCounts:
    """What was counted for one column."""

    own: ByFile
    others: Callable[[], Sequence[ByFile]] = list  # the other columns', which may cost a pass
    beside_semicolons: Collection[str] = ()  # files

    @cached_property
    def pooled(self) -> KindCounts:
        return _pooled(self.own)

    def of_files(self, files: Collection[str]) -> "ColumnCounts":
        def only(by_file: ByFile) -> ByFile:
            return {file: by_file[file] for file in files}

        return ColumnCounts(
            only(self.own), lambda: list(map(only, self.others())), {*self.beside_semicolons} & {*files}
        )


def spelling_of(findings: ColumnCounts, settings: SourceSettings) -> Spelling:
    counts, holds = findings.pooled, Family.TEXT
    if counts.are_mostly(DATES):
        holds = Family.TIME
    elif counts.are_mostly(NUMBERS):
        holds = Family.FLOAT
    decimal, number_doubt = (settings.decimal, None) if settings.decimal else _decimal_sign(findings)
    reading, date_doubt = (ValueKind.STATED, None) if settings.date_format else _date_reading(findings)
    if settings.century_start is None and counts.of(reading) > counts.of(reading, without=ValueKind.OPEN_CENTURY):
        date_doubt = f"{date_doubt}; also, {_OPEN_CENTURY}" if date_doubt else _OPEN_CENTURY
    date_format = settings.date_format or FORMATS.get(reading)
    century_start = settings.century_start or Spelling.century_start
    return Spelling(holds, decimal, date_format, number_doubt, date_doubt, century_start)


def partition_spelling(values: Iterable[str | None], settings: SourceSettings) -> Callable[[], Spelling]:
    """The spelling of a partition column, on demand. It needs no sample, since the folders' names give all values."""
    distinct = list(set(values))

    @cache
    def spelling() -> Spelling:
        kinds = Classifier(settings.now.year, settings.date_format).kinds(strings(distinct))
        return spelling_of(ColumnCounts({"": KindCounts(kinds.tolist())}), settings)

    return spelling


def _decimal_sign(findings: ColumnCounts) -> tuple[str, str | None]:
    if not findings.pooled.of(SIGNS):
        return ".", None
    choice = _Choice(findings, SIGNS, NUMBERS)
    signs = choice.left
    # 1.234 is how programs write a number. Only beside semicolons is it as likely to be a thousand.
    if not any(findings.own[file].of(SIGNS) for file in findings.beside_semicolons):
        undotted = findings.pooled.of(SIGNS, without=ValueKind.DOTTED)
        if choice.lacks_evidence and not undotted:
            signs = ValueKind.POINT
        elif (
            signs == ValueKind.COMMA and undotted == 1 < findings.pooled.of(ValueKind.DOTTED) and not choice.has_support
        ):
            signs = SIGNS  # one typo must not make thousands of them
    sign = "," if signs == ValueKind.COMMA else "."
    disagreeing = _disagreeing_groups(findings, SIGNS, findings.beside_semicolons.__contains__, _decimal_sign)
    if files := choice.differing_files(signs) or disagreeing:
        return sign, _files_differ(files, "numbers", "decimal")
    return sign, None if len(signs) == 1 else _OPEN_SIGN


def _date_reading(findings: ColumnCounts) -> tuple[ValueKind, str | None]:
    style = _style(findings.pooled)
    reading, doubt = _order(findings) if style == ORDERS else (style, None)
    if style == ValueKind.YEAR_FIRST and findings.pooled.of(ValueKind.SHORT_YEAR):
        reading = ValueKind.ISO  # which takes 2024/01/31 too, while that format would also take the stray 01/12/06
    readable = style | ValueKind.ISO | (ValueKind.YEAR_FIRST if style == ValueKind.ISO else 0)
    for file, counts in findings.own.items():
        unread = counts.of(DATES, without=readable)
        if unread > 1 and _outweighs(unread, counts.of(readable)):
            usual = max(findings.own, key=lambda other: findings.own[other].of(readable))
            return reading, _files_differ((usual, file), "dates", "date_format")
    return reading, doubt


def _style(counts: KindCounts) -> ValueKind:
    """The column's style of dates. ISO wins if the other style is rare, or is doubtful and in the minority."""
    style = max(_STYLES, key=counts.of)
    count = counts.of(style)
    if not count or _outweighs(counts.of(ValueKind.ISO), count):
        return ValueKind.ISO
    has_short_years = counts.of(style, without=ValueKind.SHORT_YEAR) * 2 <= count
    is_doubtful = has_short_years or (style == ORDERS and len(_tenable(counts, ORDERS)) > 1)
    return ValueKind.ISO if is_doubtful and counts.of(ValueKind.ISO) > count else style


def _order(findings: ColumnCounts) -> tuple[ValueKind, str | None]:
    choice = _Choice(findings, ORDERS, ORDERS)
    orders = choice.left
    if (
        choice.lacks_evidence
        and ValueKind.DAY_FIRST in orders
        and not findings.pooled.of(ORDERS, without=ValueKind.DOTTED)
    ):
        orders = ValueKind.DAY_FIRST  # nobody writes the month first with dots
    order = next(iter(orders))
    disagreeing = _disagreeing_groups(
        findings, ORDERS, lambda file: not findings.own[file].of(ORDERS, ValueKind.DOTTED), _order
    )
    if files := choice.differing_files(orders) or disagreeing:
        return order, _files_differ(files, "dates", "date_format")
    if orders in (ValueKind.DAY_FIRST, ValueKind.MONTH_FIRST):
        return order, None
    if orders == ValueKind.SHORT_YEAR_FIRST:  # one mistyped day would be enough to suggest it
        orders |= ValueKind.DAY_FIRST
    formats = " or ".join(FORMATS[reading] for reading in orders)
    return order, f"the column's dates can be read in more than one order; set the source's date_format to {formats}"


def _disagreeing_groups(
    findings: ColumnCounts,
    kind: ValueKind,
    is_in_first_group: Callable[[str], bool],
    reading: Callable[[ColumnCounts], tuple[object, str | None]],
) -> tuple[str, str] | None:
    """Splits the files in two groups, such as with and without semicolons, which are no evidence for each other.

    Gives a file of each group, unless each group by itself shows the same reading beyond doubt.
    """
    files = sorted(file for file, counts in findings.own.items() if counts.of(kind))
    ours, theirs = ([file for file in files if is_in_first_group(file) is side] for side in (True, False))
    if not ours or not theirs:
        return None
    (first, doubt), second = (reading(findings.of_files(group)) for group in (ours, theirs))
    return None if (first, None) == second and not doubt else (ours[0], theirs[0])


def _files_differ(files: Iterable[str], what: str, key: str) -> str:
    return (
        f"{' and '.join(sorted(set(files)))} write the column's {what} differently; "
        f"check them as separate datasets, or set the source's {key} if one reading is right for all files"
    )


@dataclass(frozen=True)
class _Choice:
    """Chooses between the readings of a column's numbers, or of its dates. Other columns are the witnesses."""

    findings: ColumnCounts
    readings: ValueKind
    family: ValueKind  # what another column must hold, to have a say

    @cached_property
    def _own(self) -> ValueKind:
        return _tenable(self.findings.pooled, self.readings)

    @cached_property
    def _witnesses(self) -> list[ByFile]:
        return [other for other in self.findings.others() if _pooled(other).are_mostly(self.family)]

    @cached_property
    def _shown(self) -> ValueKind:
        """The readings that the column's values allow. If they leave it open, other columns narrow it, even to none."""
        if not _is_open(self.findings.pooled, self._own):
            return self.readings & ~self._impossible if self._is_outvoted else self._own
        return self._narrowed(self._own, map(_pooled, self._witnesses))

    @cached_property
    def _impossible(self) -> ValueKind:
        """The readings that fail on more than the few values which could be typos."""
        counts, impossible = self.findings.pooled, ValueKind(0)
        for reading in self.readings & ~self._own:
            against, total = counts.of(self._own, without=reading), counts.of(self.readings)
            if against * _TYPOS_APART > total and not (against == 1 and total >= _FEW_VALUES):
                impossible |= reading
        return impossible

    @cached_property
    def _is_outvoted(self) -> bool:
        """Whether only a few values rule out a reading for which more values of other columns speak."""
        counts = self.findings.pooled
        return any(
            sum(_pooled(other).of(reading, without=self._own) for other in self._witnesses)
            > max(counts.of(self._own, without=reading), self._support)
            for reading in self.readings & ~self._own & ~self._impossible
        )

    @cached_property
    def _support(self) -> int:
        others = self.readings & ~self._own
        return sum(_pooled(other).of(self._own, without=others) for other in self._witnesses)

    @property
    def has_support(self) -> bool:
        """Whether the column's reading is that of other columns too."""
        return _is_open(self.findings.pooled, self._own) or self._support > 0

    @property
    def left(self) -> ValueKind:
        return self._shown or self._own

    @property
    def lacks_evidence(self) -> bool:
        return _is_open(self.findings.pooled, self._shown)

    def _narrowed(self, readings: ValueKind, witnesses: Iterable[KindCounts]) -> ValueKind:
        for counts in witnesses:
            readings &= _tenable(counts, self.readings)
        return readings

    def differing_files(self, left: ValueKind) -> tuple[str, str] | None:
        """A file that rules out one of the readings that are left, and another file that does not."""
        own = self.findings.own
        if len(own) < 2:
            return None
        by_file = {file: self._of_file(file, left) for file in own}
        for reading in left:
            against = [file for file, readings in by_file.items() if reading not in readings]
            in_favour = [file for file, readings in by_file.items() if reading in readings]
            if against and in_favour:
                usual = max(in_favour, key=lambda file: (-len(by_file[file]), own[file].of(reading)))
                if left == reading or not by_file[usual] & by_file[against[0]]:
                    return usual, against[0]
        return None

    def _of_file(self, file: str, left: ValueKind) -> ValueKind:
        counts = self.findings.own[file]
        readings = _tenable(counts, self.readings)
        if counts.of(self.readings) == 1 and not readings & left:  # a stray
            return self.readings
        if not _is_open(counts, readings):
            return readings
        return self._narrowed(readings, (other[file] for other in self._spelled_alike)) or readings

    @cached_property
    def _spelled_alike(self) -> list[ByFile]:
        """The witnesses, but for those that some file shows to be spelled otherwise than this column."""
        own = {file: _tenable(counts, self.readings) for file, counts in self.findings.own.items()}
        return [other for other in self._witnesses if all(self._narrowed(own[file], [other[file]]) for file in own)]


def _pooled(by_file: ByFile) -> KindCounts:
    pooled = KindCounts()
    for counts in by_file.values():
        pooled.update(counts)
    return pooled


def _outweighs(count: int, strays: int) -> bool:
    return count > 0 and count >= 10 * strays


def _tenable(counts: KindCounts, readings: ValueKind) -> ValueKind:
    """The readings that stay possible. One drops out if ten times as many values need another as need it."""
    tenable = readings
    for one, other in permutations(readings, 2):
        if _outweighs(counts.of(one, without=other), counts.of(other, without=one)):
            tenable &= ~other
    return tenable


def _is_open(counts: KindCounts, readings: ValueKind) -> bool:
    """Whether there are several readings, and all take the same values."""
    takes_all = (counts.of(reading) == counts.of(readings) > 0 for reading in readings)
    return len(readings) > 1 and all(takes_all)
