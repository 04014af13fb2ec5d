"""What suggestions rest on: the profile of the table, and those of its earlier days."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from dqlib.dqdl.drafting import quoted
from dqlib.errors import DqlibError, RuleError
from dqlib.profiling import freshness, keys
from dqlib.profiling.freshness import Clock
from dqlib.profiling.keys import Key
from dqlib.profiling.model import ColumnProfile, Frequent, Profile
from dqlib.profiling.profiler import Profiler

EARLIER_DAYS = 6  # with today they make a week, which has a day of each kind


class NoRows(DqlibError):
    pass


class Day(NamedTuple):
    rows: int
    values: Mapping[str, int]  # by column, those that are not missing


@dataclass(frozen=True)
class Evidence:
    profiles: Sequence[Profile]  # that of the latest day, and then those of one or more earlier days each
    days: Sequence[Day]
    as_of: datetime
    key: Key | None
    clock: Clock | None
    unusable: Mapping[str, str]  # the columns that no rule can name, and why
    shown: Collection[str]  # the columns whose values the user has asked for
    is_daily: bool = False  # the source is known to be one day of a table

    @property
    def today(self) -> Profile:
        return self.profiles[0]

    @property
    def columns(self) -> list[ColumnProfile]:
        return [column for column in self.today.columns if column.name not in self.unusable]

    @property
    def is_settled(self) -> bool:
        """Whether the rows come from enough days for "always so far" to mean "always"."""
        if self.is_daily:
            return len(self.days) > EARLIER_DAYS
        is_one_load = any(map(freshness.is_of_one_day, self.columns))
        return bool(self.clock and len(self.clock.days) > EARLIER_DAYS) and not is_one_load

    def profiles_of(self, name: str) -> list[ColumnProfile]:
        return [column for profile in self.profiles for column in profile.columns if column.name == name]

    def least_filled(self, name: str) -> tuple[int, int]:
        """The values and the rows of the day on which the column had most gaps."""
        counts = ((day.values[name], day.rows) for day in self.days if name in day.values)
        return min(counts, key=lambda pair: pair[0] / pair[1])

    def with_earlier(self, profiler: Profiler, day_columns: Sequence[str] = ()) -> "Evidence":
        """Adds one day, or the days that `day_columns` tell apart. A day without rows says nothing."""
        profile = profiler.measure(shapes=True)
        if not profile.row_count:
            return self
        days = [Day(*counts) for counts in profiler.filled_by(day_columns)] if day_columns else [_day_of(profile)]
        clock = self.clock
        if clock:
            more = (column.latest_days for column in profile.columns if column.name == clock.column)
            clock = replace(clock, days=clock.days.union(*more))
        key = self.key and keys.confirmed(self.key, profiler, profile, day_columns)
        return replace(self, profiles=[*self.profiles, profile], days=[*self.days, *days], key=key, clock=clock)


def _day_of(profile: Profile) -> Day:
    return Day(profile.row_count, {column.name: column.present for column in profile.columns})


def gather(profiler: Profiler, as_of: datetime) -> Evidence:
    profile = profiler.measure(shapes=True)
    if not profile.row_count:
        raise NoRows(f"{profiler.source.name} has no rows to suggest rules from")
    unusable = {}
    for column in profiler.source.columns:
        try:
            quoted(profiler.table.column(column.name).name)
            if column.conflict:
                raise RuleError(column.conflict)
        except (RuleError, ValueError) as error:
            unusable[column.name] = str(error)
    columns = [column for column in profile.columns if column.name not in unusable]
    clock = freshness.find_clock(columns, as_of)
    return Evidence(
        [profile], [_day_of(profile)], as_of, keys.find_key(profiler, columns), clock, unusable, profiler.shown
    )


def pooled(days: Sequence[ColumnProfile]) -> ColumnProfile:
    """A column over several days. Its spread is the latest one, and `distinct` may be too low if it is over 60."""
    filled = [day for day in days if day.present] or days[:1]
    values, shapes = Counter[str | None](), Counter[str]()
    for day in filled:
        values.update({item.value: item.count for item in day.most_frequent})
        shapes.update(day.shapes)
    kinds = {day.type for day in filled}
    widest = {frozenset({"integer", "number"}): "number", frozenset({"date", "timestamp"}): "timestamp"}
    totals = {name: sum(getattr(day, name) for day in days) for name in ("present", "missing", "mismatched")}
    is_listed_whole = all(day.distinct == len(day.most_frequent) for day in filled)
    lengths = [day.lengths for day in filled if day.lengths]
    extent = lengths and {
        "minimum": min(own.minimum for own in lengths),
        "maximum": max(own.maximum for own in lengths),
    }
    return filled[0].model_copy(
        update={
            **totals,
            "type": widest.get(frozenset(kinds), "text") if len(kinds) > 1 else filled[0].type,
            "distinct": max(len(values), *(day.distinct for day in filled)),
            "unique": list(values.values()).count(1) if is_listed_whole else sum(day.unique for day in filled),
            "most_frequent": [Frequent(value=value, count=count) for value, count in values.most_common()],
            "shapes": dict(shapes),
            "lengths": lengths[0].model_copy(update=extent) if extent else None,
        }
    )
