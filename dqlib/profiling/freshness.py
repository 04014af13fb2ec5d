"""Which column says when a row came, and how long the table may go without a new one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import pairwise

from dqlib.dqdl.drafting import Line, quoted
from dqlib.profiling import categories
from dqlib.profiling.model import ColumnProfile
from dqlib.results import privacy
from dqlib.system.display import some
from dqlib.system.times import with_zone

_DAY = timedelta(days=1)
_LONG_WEEKEND = 3  # days for which even a daily table may have no new row
_OF_ARRIVAL = re.compile(r"load|ingest|insert|updat|modif|creat|receiv|etl|sync|event|record")
_OF_OTHER_THINGS = re.compile(r"birth|\bdob\b|born|death|expir|\bdue\b|until|valid|deadline|\bnext\b|delet|cancel")


@dataclass(frozen=True)
class Clock:
    column: str
    newest: datetime
    days: frozenset[date]  # the latest of those that have rows
    has_hours: bool

    @property
    def longest_wait(self) -> int:
        """In days, from one day with rows to the next."""
        return max(((later - day).days for day, later in pairwise(sorted(self.days))), default=1)

    def age(self, as_of: datetime) -> int:
        return max((as_of - self.newest) // _DAY, 0)

    def limit(self, as_of: datetime, *, is_daily: bool) -> tuple[int, bool]:
        """The days that the newest row should stay below, and whether it is that young now."""
        age, wait = self.age(as_of), self.longest_wait
        is_live = age <= max(wait, _LONG_WEEKEND)
        # A day's load is due each day. Other rows come when they happen, and a wait may be longer than any so far.
        room = 0 if is_daily and not self.has_hours else (wait + 1) // 2
        return (age if is_live else 1) + wait + room, is_live


def newest_of(column: ColumnProfile) -> datetime | None:
    if column.type not in ("date", "timestamp") or not column.spread:
        return None
    return with_zone(datetime.fromisoformat(str(column.spread.maximum)))


def is_of_one_day(column: ColumnProfile) -> bool:
    """Whether it holds times, most of which lie within a day or two."""
    if not (column.spread and newest_of(column)) or column.missing > column.present:
        return False
    first, last = (datetime.fromisoformat(str(column.spread.quantiles[at])) for at in ("25", "95"))
    return last - first <= 2 * _DAY


def find_clock(columns: Sequence[ColumnProfile], as_of: datetime) -> Clock | None:
    """Of the times that nearly every row has and that are not plans: the newest, and then the best named."""
    candidates = [
        (newest, column)
        for column in columns
        if (newest := newest_of(column)) and newest < as_of + 2 * _DAY and not column.mismatched
        if column.missing <= 0.05 * column.present and not _OF_OTHER_THINGS.search(privacy.words(column.name))
        if not categories.is_private(column)
    ]
    if not candidates:
        return None
    latest = max(newest for newest, _ in candidates)
    newest, column = max(
        (candidate for candidate in candidates if latest - candidate[0] <= 2 * _DAY),
        key=lambda pair: (bool(_OF_ARRIVAL.search(pair[1].name.lower())), pair[1].type == "timestamp"),
    )
    return Clock(column.name, newest, frozenset(column.latest_days), column.type == "timestamp")


def rule(clock: Clock, as_of: datetime, *, is_daily: bool, warning: str) -> Line:
    """A table that is stale already would be red from the start, so its rule is a warning, or only a comment."""
    age, wait, (limit, is_live) = clock.age(as_of), clock.longest_wait, clock.limit(as_of, is_daily=is_daily)
    text = f"Freshness {quoted(clock.column)} < {limit} days"
    if is_live:
        pace = f"came at least every {wait} days" if wait > 1 else "come daily"
        return Line(text, f"rows {pace}, and the newest is less than {some(age + 1, 'day')} old")
    if is_daily:
        return Line(text + warning, f"a warning, since the newest row is {age:,} days old already")
    return Line(comment=f"The newest row is {age:,} days old. If the table still grows, add: {text}")
