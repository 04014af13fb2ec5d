"""Each metric of a dataset over time, with the limits that its rules set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from dqlib.dqdl import Rule, parse_rules
from dqlib.dqdl.operands import Number
from dqlib.errors import RulesetError
from dqlib.history import SeriesKey, series_key
from dqlib.results import Group, Metric, Outcome, Result, RuleResult, Verdict
from dqlib.rules.judge import with_tags
from dqlib.sql.user.normal_form import normal_form

Limits = tuple[float | None, float | None]
_ALL_OR_NOTHING = ("IsComplete", "IsUnique", "IsPrimaryKey")


@dataclass
class Series:
    metric: Metric
    runs: int
    values: dict[int, float] = field(default_factory=dict)
    limits: dict[int, Limits] = field(default_factory=dict)
    failed: set[int] = field(default_factory=set)
    anomalous: set[int] = field(default_factory=set)

    def limit(self, run: int, low: float | None, high: float | None) -> None:
        """Of several rules' limits, the tightest."""
        if known := self.limits.get(run):
            low = max((end for end in (low, known[0]) if end is not None), default=None)
            high = min((end for end in (high, known[1]) if end is not None), default=None)
        self.limits[run] = low, high

    def _changes(self, side: int) -> list[tuple[int, float | None]]:
        """Limits seldom change, so only the runs in which they do are listed."""
        ends = [None, *(self.limits.get(run, (None, None))[side] for run in range(self.runs))]
        return [(run, end) for run, end in enumerate(ends[1:]) if end != ends[run]]

    def to_dict(self) -> dict[str, Any]:
        return {
            **self.metric.model_dump(include={"name", "filter", "definition", "group"}, exclude_none=True),
            # The latest stands beside its limits, and keeps every digit.
            "values": [*(_short(self.values.get(run)) for run in range(self.runs - 1)), self.values.get(self.runs - 1)],
            "low": self._changes(0),
            "high": self._changes(1),
            "failed": sorted(self.failed),
            "anomalous": sorted(self.anomalous),
        }


def _short(value: float | None) -> float | None:
    return float(f"{value:.12g}") if isinstance(value, float) else value


@dataclass(frozen=True)
class _Reading:
    """What the text of a rule says about its first metric."""

    filter: str | None
    definition: str | None
    limits: Limits


def _limits(rule: Rule, metric: str) -> Limits:
    condition = rule.condition
    if metric.endswith(".Compliance") or rule.type in _ALL_OR_NOTHING:
        condition = rule.threshold
        if not condition:
            return 1, None
    numbers = [float(o.value) for o in condition.operands if isinstance(o, Number)] if condition else []
    if not condition or len(numbers) < len(condition.operands):
        return None, None
    is_low, is_high = (condition.operator in ("=", "between", sign, sign + "=") for sign in "><")
    return numbers[0] if is_low else None, numbers[-1] if is_high else None


@lru_cache(maxsize=4096)
def _reading(text: str, metric: str) -> _Reading | None:
    """None for a composite, whose verdict belongs to no one metric, and for an imported rule that dqlib lacks."""
    try:
        rule = parse_rules(text).rules[0]
    except RulesetError:
        return None
    if not isinstance(rule, Rule):
        return None
    definition = normal_form(rule.parameters[-1]) if rule.type == "CustomSql" else str(rule.condition)
    return _Reading(rule.where and normal_form(rule.where), with_tags(definition, rule), _limits(rule, metric))


def all_series(runs: Sequence[Result]) -> list[Series]:
    found: dict[SeriesKey, Series] = {}
    for number, run in enumerate(runs):
        by_name: dict[tuple[Any, ...], list[Series]] = defaultdict(list)
        for metric in run.metrics:
            key = series_key(metric)
            series = found.get(key) or found.setdefault(key, Series(metric, len(runs)))
            series.values[number] = metric.value
            if metric.anomalous:
                series.anomalous.add(number)
            by_name[key[0], metric.filter, *(metric.group or {}).values()].append(series)
        for rule in run.rule_results:
            _mark(by_name, number, rule, rule, {})
            for group in rule.groups or ():
                _mark(by_name, number, rule, group, group.group)
    return list(found.values())


def _mark(
    by_name: dict[tuple[Any, ...], list[Series]], run: int, rule: RuleResult, verdict: Verdict, group: Group
) -> None:
    names = list(verdict.evaluated_metrics)
    if not names or not (reading := _reading(verdict.evaluated_rule or rule.description, names[0])):
        return
    candidates = [
        s
        for name in (names if verdict.band else names[:1])
        for s in by_name[name.casefold(), reading.filter, *group.values()]
    ]
    if band := verdict.band:  # it is that of the last anomalous metric, or else of the first
        for series in [series for series in candidates if run in series.anomalous][-1:] or candidates[:1]:
            series.limit(run, _short(band.lower_limit), _short(band.upper_limit))
        return
    if candidates[1:]:
        candidates = [series for series in candidates if series.metric.definition == reading.definition]
    for series in candidates:
        series.limit(run, *reading.limits)
        if verdict.result is Outcome.FAIL:
            series.failed.add(run)
