"""Made-up results, for the benchmarks that need a history."""

import random
from datetime import UTC, datetime, timedelta

from dqlib.job.run import Run
from dqlib.results import Limits, Metric, Outcome, Result, RuleResult


def made_up_runs(name: str, days: int, rules: int, chance: random.Random) -> list[Result]:
    """A run a day, up to yesterday."""
    now = datetime.now(UTC)
    return [_run(name, now - timedelta(days - day), rules, chance) for day in range(days)]


def _run(name: str, moment: datetime, rules: int, chance: random.Random) -> Result:
    result = Run.begin(as_of=moment).result(name, "duckdb").amended(row_count=chance.randrange(10**6))
    for number in range(rules):
        metric = Metric(name=f"Column.c{number}.Mean", value=chance.gauss(100, 10))
        result.metrics.append(metric)
        result.rule_results.append(
            RuleResult(
                name=f"Rule_{number + 1}",
                description=f'Mean "c{number}" > 80',
                columns=[f"c{number}"],
                result=Outcome.PASS if metric.value > 80 else Outcome.FAIL,
                evaluated_metrics={metric.name: metric.value},
                limits=Limits(lower=80, numbers=[80]),
                series=[number],
            )
        )
    return result
