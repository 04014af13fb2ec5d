"""Turns measured values into verdicts. This is the only place where a rule passes or fails."""

import math
from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal

from dqlib import display
from dqlib.dqdl import Condition, Rule, arithmetic
from dqlib.dqdl.operands import Keyword, Kind, Number
from dqlib.dqdl.signatures import SIGNATURES
from dqlib.errors import RuleError
from dqlib.history import History, SeriesKey, series_key
from dqlib.results import AnalyzerResult, Band, Group, Metric, Outcome, Verdict
from dqlib.rules.bound import Bound, BoundComposite, BoundRule
from dqlib.rules.definition import EQUALS_ONE, Figure, Observation, of_rows
from dqlib.rules.measures import Aggregate, Measured
from dqlib.sql.user.normal_form import normal_form

# A rule's outcome is that of its weightiest operand, or group.
ALL_MUST_PASS = (Outcome.FAIL, Outcome.ERROR, Outcome.SKIPPED, Outcome.PASS)
_ONE_MUST_PASS = (Outcome.PASS, Outcome.ERROR, Outcome.SKIPPED, Outcome.FAIL)
_INDEPENDENT_OF_CONDITION = ("Minimum", "Maximum", "MinimumLength", "MaximumLength")


class _NoRowInScope(Exception):
    pass


def _plain(value: Figure) -> int | float:
    """For JSON: whole numbers stay exact."""
    if isinstance(value, float):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return int(value) if value == int(value) else float(value)


def _limits(condition: Condition | None) -> list[Decimal]:
    """Of a condition that does not look at earlier runs."""
    if condition is None or condition.kind is not Kind.NUMBER:
        return []
    numbers = (operand for operand in condition.operands if not isinstance(operand, Keyword))
    return [o.value if isinstance(o, Number) else arithmetic.as_decimal(arithmetic.number_of(o)) for o in numbers]


def _outside(value: float, band: Band) -> str:
    low, high = (display.shown_beside(limit, [value]) for limit in (band.lower_limit, band.upper_limit))
    middle = min(max(display.shown_beside(band.expected_value, [value]), low), high)
    shown = display.shown_beside(value, [low, middle, high])
    return "{}, expected about {} ({} to {})".format(*map(display.written, (shown, middle, low, high)))


def _statistic(metric: str) -> str:
    return metric.rpartition(".")[2]


def with_tags(definition: str | None, rule: Rule) -> str | None:
    """A tag such as ignoreCase or uriRegex changes what is measured, so it is part of the series' definition."""
    tags = [f'with {name} = "{rule.tag(name)}"' for name in SIGNATURES[rule.type].tags if rule.tag(name)]
    return " ".join(filter(None, [definition, *tags])) or None


@dataclass
class Judge:
    """Judges the rules for one group, or for the whole table, and notes every metric for the repository."""

    measured: Measured
    history: History
    as_of: datetime
    group: Group | None = None
    metrics: dict[SeriesKey, Metric] = field(default_factory=dict)

    def verdict(self, bound: Bound) -> Verdict:
        if isinstance(bound, BoundComposite):
            return self._composite(bound)
        verdict = Verdict(result=Outcome.PASS)
        try:
            observation, points = self._observe(bound)
            verdict.evaluated_metrics = {name: point.value for name, point in points.items()}
            verdict.evaluated_rows, verdict.failed_rows = observation.rows, observation.failed_rows
            if bound.rule.type == "DetectAnomalies":
                self._judge_anomalies(verdict, observation, points)
            else:
                self._judge_condition(verdict, bound, observation)
        except (_NoRowInScope, arithmetic.NoHistory) as reason:
            verdict.result, verdict.evaluation_message = Outcome.SKIPPED, str(reason)
        except RuleError as error:
            verdict.result, verdict.evaluation_message = Outcome.ERROR, str(error)
        return verdict

    def record(self, name: str, analyzer: BoundRule) -> AnalyzerResult:
        result = AnalyzerResult(name=name, description=analyzer.rule.text(), group=self.group)
        try:
            observation, points = self._observe(analyzer)
            result.evaluated_metrics = {name: point.value for name, point in points.items()}
            result.evaluated_distributions = observation.distribution
        except (_NoRowInScope, RuleError) as reason:
            result.evaluation_message = str(reason)
        return result

    def note(self, point: Metric) -> Metric:
        """Two columns whose names differ only in case share a series, but each rule keeps its own value."""
        noted = self.metrics.setdefault(series_key(point), point)
        return noted if noted.value == point.value else point

    def _observe(self, bound: BoundRule) -> tuple[Observation, dict[str, Metric]]:
        if isinstance(bound.check, RuleError):
            raise bound.check
        bound.subject.require_readable(self.measured)
        if bound.rows and not self.measured[bound.rows]:
            if self.measured[Aggregate(bound.rows.table, "count", by=bound.rows.by)]:
                raise _NoRowInScope('no row meets the "where"')
            raise RuleError("the table has no rows")
        observation = bound.check.observe(self.measured)
        finite = {name: value for name, value in observation.metrics.items() if math.isfinite(value)}
        return observation, {name: self.note(self._point(bound, name, value)) for name, value in finite.items()}

    def _point(self, bound: BoundRule, name: str, value: Figure = 0) -> Metric:
        assert not isinstance(bound.check, RuleError)
        is_plain = _statistic(name) in _INDEPENDENT_OF_CONDITION
        return Metric(
            name=name,
            value=_plain(value),
            filter=bound.rule.where and normal_form(bound.rule.where),
            definition=None if is_plain else with_tags(bound.check.definition, bound.rule),
            group=self.group if bound.subject.by else None,
        )

    def _judge_condition(self, verdict: Verdict, bound: BoundRule, observation: Observation) -> None:
        reasons = [observation.detail] if observation.veto else []
        if not observation.veto and (condition := observation.condition):
            name, value = next(iter(observation.metrics.items()))

            def earlier(count: int) -> list[float]:
                return [point.value for point in self.history.points(self._point(bound, name), count)]

            is_met, compared, resolved = arithmetic.judge(condition, value, earlier)
            if condition.uses_history:
                part = "threshold" if condition is bound.rule.threshold else "condition"
                verdict.evaluated_rule = replace(bound.rule, **{part: resolved}).text()  # type: ignore[arg-type]
            if not is_met:
                shown = display.beside(compared, _limits(resolved))
                expected = "1" if condition is EQUALS_ONE else resolved
                reasons = [f"{_statistic(name)} is {shown}, expected {expected}", observation.detail]
                bounds = [
                    f"{_statistic(other)} is {display.beside(figure, _limits(bound.rule.condition))}"
                    for other, figure in list(observation.metrics.items())[1:]
                    if _statistic(other) in _INDEPENDENT_OF_CONDITION
                ]
                reasons.append(", ".join(bounds))
        if reasons:
            verdict.result, verdict.evaluation_message = Outcome.FAIL, "; ".join(filter(None, reasons))

    def _judge_anomalies(self, verdict: Verdict, observation: Observation, points: dict[str, Metric]) -> None:
        from dqlib import anomaly

        if not points or len(points) < len(observation.metrics):
            raise RuleError("there is no finite value to watch")
        reasons, is_too_new = [], False
        for name, point in points.items():
            band = anomaly.expect(self.history.points(point, anomaly.LOOKBACK), self.as_of)
            if band is None:
                is_too_new = True
            elif not band.lower_limit <= point.value <= band.upper_limit:
                point.anomalous, verdict.band = True, band
                reasons.append(f"{_statistic(name)} is {_outside(point.value, band)}")
            verdict.band = verdict.band or band
        if reasons:
            verdict.result, verdict.evaluation_message = Outcome.FAIL, "; ".join(reasons)
        elif is_too_new:
            raise arithmetic.NoHistory("anomaly detection needs three earlier runs")

    def _composite(self, bound: BoundComposite) -> Verdict:
        verdicts = [self.verdict(operand) for operand in bound.operands]
        outcomes = {verdict.result for verdict in verdicts}
        order = ALL_MUST_PASS if bound.rule.operator == "AND" else _ONE_MUST_PASS
        combined = Verdict(
            result=next(outcome for outcome in order if outcome in outcomes),
            evaluated_metrics={
                name: value for verdict in verdicts for name, value in verdict.evaluated_metrics.items()
            },
        )
        reasons = [
            verdict.evaluation_message
            if isinstance(operand, BoundComposite)
            else f"{operand.rule.text()}: {verdict.evaluation_message}"
            for operand, verdict in zip(bound.operands, verdicts, strict=True)
            if verdict.evaluation_message
        ]
        if bound.by_row and Outcome.ERROR not in outcomes and outcomes != {Outcome.SKIPPED} and bound.is_sound:
            rows, failed = (self.measured[measure] for measure in bound.by_row)
            combined.evaluated_rows, combined.failed_rows = rows, failed
            combined.result = Outcome.FAIL if failed else Outcome.PASS
            reasons = [f"{of_rows(failed, rows)} the rule is not met"]
        if combined.result is not Outcome.PASS:
            combined.evaluation_message = "\n".join(reasons)
        return combined
