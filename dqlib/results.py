"""What a run found, in the shape that Glue Data Quality exports. This is also the stored format."""

import re
import uuid
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from enum import StrEnum
from typing import Any, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, FiniteFloat, PrivateAttr, computed_field
from pydantic.alias_generators import to_pascal

from dqlib import display
from dqlib.errors import QualityError, UsageError

Figure = int | FiniteFloat
Group = dict[str, str | None]  # the `by` columns and their values, as text


class Outcome(StrEnum):
    PASS = "PASS"
    FAIL = "FAIL"
    ERROR = "ERROR"
    SKIPPED = "SKIPPED"


class Record(BaseModel):
    model_config = ConfigDict(alias_generator=to_pascal, validate_by_name=True, defer_build=True)

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class Metric(Record):
    """One point of a series. Its name, filter, definition and group say which series."""

    name: str
    value: Figure
    filter: str | None = None  # the rule's `where`, in a normal form
    definition: str | None = None  # what else the value depends on: a Compliance's condition, a CustomSql's query
    group: Group | None = None
    anomalous: bool | None = None  # flagged by DetectAnomalies, which therefore does not learn from it
    deequ_columns: list[str] | None = None  # as an imported analyzer spelled them, where the name does not tell


class Band(Record):
    """What anomaly detection expected."""

    expected_value: FiniteFloat
    lower_limit: FiniteFloat
    upper_limit: FiniteFloat


class Verdict(Record):
    result: Outcome
    evaluated_metrics: dict[str, Figure] = {}
    evaluation_message: str | None = None
    evaluated_rule: str | None = None  # the rule with its dynamic operands resolved
    evaluated_rows: int | None = None
    failed_rows: int | None = None
    band: Band | None = None


class GroupResult(Verdict):
    group: Group


class RuleResult(Verdict):
    name: str
    description: str
    statistics: list[str] = []  # what the rule measures, by Deequ's names: Completeness, Uniqueness, Size...
    columns: list[str] = []
    severity: Literal["error", "warning"] = "error"
    labels: dict[str, str] | None = None
    groups: list[GroupResult] | None = None

    @property
    def failed(self) -> bool:
        return self.result in (Outcome.FAIL, Outcome.ERROR)

    def limits(self) -> list[Decimal]:
        """The numbers that a reader sees beside the rule's figures."""
        return list(map(Decimal, re.findall(r"-?[0-9]+(?:\.[0-9]+)?", self.evaluated_rule or self.description)))

    def figures_text(self) -> str:
        figures = self.evaluated_metrics.items()
        return ", ".join(f"{name.rpartition('.')[2]} {display.figure(value, self.limits())}" for name, value in figures)


class AnalyzerResult(Record):
    name: str
    description: str
    group: Group | None = None
    evaluated_metrics: dict[str, Figure] = {}
    evaluated_distributions: dict[str, dict[str, int]] | None = None
    evaluation_message: str | None = None


class Removal(Record):
    """One step of dedupe. No key stands for whole rows."""

    key: list[str]
    removed_rows: int


class Output(Record):
    location: str
    row_count: int


class Result(Record):
    """One run over one dataset."""

    result_id: str  # the run id
    ruleset_name: str  # the dataset's name
    started_on: AwareDatetime
    completed_on: AwareDatetime
    as_of: AwareDatetime  # the run's place in history
    engine: str
    rule_results: list[RuleResult] = []
    analyzer_results: list[AnalyzerResult] = []
    metrics: list[Metric] = []
    tags: dict[str, str] = {}
    row_count: int | None = None
    malformed_row_count: int | None = None
    bytes_scanned: int | None = None  # by Athena
    minimum_score: float | None = None
    dedupe: list[Removal] | None = None
    outputs: dict[str, Output] | None = None
    notes: list[str] | None = None  # what was found out about the files
    errors: list[str] | None = None  # why the run is incomplete
    examples: list[dict[str, Any]] | None = Field(
        default=None, exclude=True
    )  # failed rows, shown on request, never stored

    _rows: Callable[[], Any] | None = PrivateAttr(None)

    @classmethod
    def begin(cls, name: str, engine: str, run_id: str | None = None, as_of: datetime | None = None) -> "Result":
        now = datetime.now(UTC)
        run_id = run_id or f"dqresult-{uuid.uuid4().hex}"
        return cls(
            result_id=run_id, ruleset_name=name, started_on=now, completed_on=now, as_of=as_of or now, engine=engine
        )

    @computed_field  # type: ignore[prop-decorator]
    @property
    def score(self) -> float | None:
        """Passed rules over judged rules, from 0 to 1. None if no rule was judged."""
        judged = len(self.rule_results) - self.count(Outcome.SKIPPED)
        return self.count(Outcome.PASS) / judged if judged else None

    def count(self, *outcomes: Outcome) -> int:
        return sum(rule.result in outcomes for rule in self.rule_results)

    def gate_failures(self) -> list[str]:
        """Why the data may not go on: failed rules other than warnings, a low score, an incomplete run."""
        reasons = [
            f"{rule.description}: {rule.evaluation_message}"
            for rule in self.rule_results
            if rule.failed and rule.severity == "error"
        ]
        if shortfall := self.shortfall():
            reasons.append(f"the {shortfall}")
        return reasons + (self.errors or [])

    def shortfall(self) -> str | None:
        """The words for a score that is below the minimum."""
        if self.minimum_score is None or self.score is None or self.score >= self.minimum_score:
            return None
        return f"{self.score_text()} is below the minimum of {display.minimum_score(self.minimum_score)}"

    def score_text(self) -> str:
        return display.score(self.score, self.minimum_score)

    @property
    def passed(self) -> bool:
        return not self.gate_failures()

    def raise_on_failure(self) -> "Result":
        if reasons := self.gate_failures():
            raise QualityError("\n  ".join([f"{self.ruleset_name} did not pass:", *reasons]))
        return self

    def rows(self) -> Any:
        """The data with Glue's four row-level columns, of the same kind as the data that was evaluated."""
        if self._rows is None:
            raise UsageError("only a result of dqlib.evaluate has rows; a job writes them with `outputs`")
        return self._rows()

    def __str__(self) -> str:
        """What the command line prints."""
        from click import unstyle

        from dqlib.summary import summary

        return "\n  ".join([unstyle(summary(self)), *map(display.printable, self.errors or ())])

    def _repr_html_(self) -> str:
        """The rules as a table for a notebook, failures first."""
        rows = [
            [
                display.status(rule.result, rule.severity),
                f"{rule.name}: " * ("name" in (rule.labels or ())) + rule.description,
                rule.evaluation_message or rule.figures_text(),
            ]
            for rule in self.rule_results
        ]
        rows.sort(key=lambda row: list(display.STATUSES).index(row[0]))
        limits = [] if self.minimum_score is None else [self.minimum_score]
        score = "no score" if self.score is None else f"score {display.percent(self.score, limits=limits)}"
        caption = f"{self.ruleset_name} {'passed' if self.passed else 'did not pass'}: {score}"
        caption += "" if self.row_count is None else f", {display.some(self.row_count, 'row')}"
        return display.html_table(caption, ["result", "rule", "found"], rows, self.errors or (), judged=True)


def exit_code(results: Iterable[Result]) -> int:
    return max((3 if result.errors else 0 if result.passed else 1 for result in results), default=0)
