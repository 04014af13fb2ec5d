"""Measures of a wide text table that follow from the reader's summaries, so that no engine need see their columns."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from sqlglot import exp

from dqlib.evaluation.truths import Cases, MustRead, Truth, limits_of, truths
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.base import Source, Summarized
from dqlib.sql.measures import Aggregate, Measure, MeasuredValues
from dqlib.sql.schema import Extent, Table

if TYPE_CHECKING:
    from dqlib.sources.summaries import Summary

_LEAST_MEASURES = 90  # an engine takes fewer in one pass, at little cost
_MOST_LIMITS = 12  # of one measure; each costs two comparisons for each value


class _Reading(NamedTuple):
    column: Summarized
    outcomes: Sequence[Truth] = ()  # of a count's test: for NULLs, for other texts, and for each place among the limits


class _Candidate(NamedTuple):
    measure: Aggregate
    limits: Sequence[float] | None  # None if it does not use the column's numbers


@dataclass(frozen=True)
class FromSummaries:
    source: Source
    readings: Mapping[Aggregate, _Reading] = field(default_factory=dict)

    def __contains__(self, measure: Measure) -> bool:
        return measure in self.readings

    def announce(self) -> None:
        """Before the scan, which then makes the summaries along the way."""
        if self.readings:
            self.source.expect_summaries(dict.fromkeys(reading.column for reading in self.readings.values()))

    def values(self) -> MeasuredValues:
        summaries = self.source.summaries() if self.readings else {}
        return {
            measure: {(): _value(measure, outcomes, summaries[column])}
            for measure, (column, outcomes) in self.readings.items()
        }


def from_summaries(bound: BoundRuleset, measures: Sequence[Measure]) -> FromSummaries:
    table, source = bound.table, bound.source
    has_a_file_twice = len({file.location for file in source.files}) < len(source.files)  # which is summarized once
    if len(measures) < _LEAST_MEASURES or not table.is_text or has_a_file_twice:
        return FromSummaries(source)
    readings: dict[Aggregate, _Reading] = {}
    for column_id, candidates in _candidates(table, measures).items():
        limits = [own.limits for own in candidates if own.limits is not None]
        column = Summarized(table.places[column_id], tuple(sorted(set().union(*limits))) if limits else None)
        number_id = table.number_ids.get(column_id, "")
        cases = _cases(column_id, number_id, column.limits or ())
        for measure, _ in candidates:
            [argument] = measure.arguments
            if measure.function == "count":
                with suppress(MustRead):
                    readings[measure] = _Reading(column, truths(argument, cases))
            elif isinstance(argument, exp.Column) and argument.name == number_id:
                readings[measure] = _Reading(column)
    return FromSummaries(source, readings if len(readings) >= _LEAST_MEASURES else {})


def _candidates(table: Table, measures: Iterable[Measure]) -> dict[str, list[_Candidate]]:
    """The counts and bounds over all rows that use one column alone, by its id."""
    found = defaultdict(list)
    for measure in measures:
        if not isinstance(measure, Aggregate) or measure.table is not table or measure.by or measure.lookups:
            continue
        if measure.function not in ("count", "min", "max") or not measure.arguments:
            continue
        uses = list(measure.arguments[0].find_all(exp.Column))
        origins = {table.origin_of(use.name) for use in uses}
        if len(origins) != 1 or (origin := origins.pop()) not in table.by_id:
            continue
        numbers = [use for use in uses if use.name == table.number_ids.get(origin)]
        limits = list(_limits(numbers))
        if len(limits) <= _MOST_LIMITS:
            found[origin].append(_Candidate(measure, limits if numbers else None))
    return found


def _limits(uses: Iterable[Any]) -> Iterator[float]:
    for use in uses:
        with suppress(MustRead):
            yield from map(float, limits_of(use.parent) if use.parent else ())


def _cases(column_id: str, number_id: str, limits: Sequence[float]) -> Cases:
    """The column and its numbers, in the order of `_Reading.outcomes`. One number stands for each place."""
    numbers = [number for limit in limits for number in (math.nextafter(limit, -math.inf), limit)]
    numbers.append(math.nextafter(limits[-1], math.inf) if limits else 0.0)
    text = Extent(0, None)
    return {
        column_id: [None, text, *[text] * len(numbers)],
        number_id: [None, None, *(Extent(0, (number, number)) for number in numbers)],
    }


def _value(measure: Aggregate, outcomes: Sequence[Truth], summary: "Summary") -> float | None:
    if measure.function == "count":
        counts = [summary.nulls, summary.others, *(summary.numbers[place] for place in range(len(outcomes) - 2))]
        return sum(count for count, outcome in zip(counts, outcomes, strict=True) if outcome)
    if not summary.numbers.total():
        return None
    return summary.least if measure.function == "min" else summary.greatest
