"""The Python interface."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, Literal, SupportsFloat

from dqlib.dqdl import Ruleset
from dqlib.errors import UsageError
from dqlib.evaluation.bind import Options
from dqlib.evaluation.steps import evaluate_ruleset
from dqlib.job.engines import engine_for
from dqlib.job.file.origin import GivenJob, JobOrigin
from dqlib.job.file.rules_text import read_text
from dqlib.job.file.settings import EngineName
from dqlib.job.frames import require_engine_fits, rows_of, source_of
from dqlib.job.run import Run
from dqlib.results import Result
from dqlib.results.history import GivenHistory
from dqlib.rules import parse_rules
from dqlib.rules.series import complaint_about
from dqlib.sources.base import Source

if TYPE_CHECKING:
    from dqlib.profiling.model import Profile
    from dqlib.profiling.profiler import Profiler


def evaluate(
    data: Any,
    rules: str | Sequence[str] | os.PathLike[str] | Ruleset,
    *,
    references: Mapping[str, Any] | None = None,
    history: Sequence[Mapping[str, float] | Result] = (),
    now: datetime | None = None,
    by: str | Sequence[str] = (),
    composite_mode: Literal["column", "row"] = "column",
    filtered_rows: Literal["passed", "skipped"] = "passed",
    minimum_score: float | None = None,
    name: str = "primary",
    engine: EngineName | None = None,
) -> Result:
    """Judge a table by DQDL rules.

    A Spark DataFrame is evaluated on its own Spark: by `deequ` where that can run, unless `engine` says `spark`. An
    Arrow, pandas or Polars table is evaluated on DuckDB. `rules` is DQDL, or the Path of a file.
    `history` holds earlier runs' results or metrics, oldest first. A `now` without a zone is UTC.
    """
    ruleset = _ruleset(rules)
    if isinstance(data, str | os.PathLike):
        raise UsageError("the data must be a Spark or other DataFrame; to check a file, use dqlib.run with a job file")
    if minimum_score is not None and not 0 <= minimum_score <= 1:
        raise UsageError("minimum_score is a share, from 0 to 1")
    if composite_mode not in ("column", "row") or filtered_rows not in ("passed", "skipped"):
        raise UsageError('composite_mode is "column" or "row", and filtered_rows is "passed" or "skipped"')
    if any(alias.casefold() == "primary" for alias in references or ()):
        raise UsageError('"primary" names the data itself; give the reference another alias')
    sources = {alias: source_of(table) for alias, table in {"primary": data, **(references or {})}.items()}
    require_engine_fits(engine, sources.values())
    history = history if isinstance(history, Mapping | Result) else list(history)  # an iterator would be used up
    _require_metric_names(history, ruleset, sources["primary"])

    run, groups = Run.begin(as_of=now), [by] if isinstance(by, str) else by
    new_engine = engine_for(engine, list(sources.values()), rules=list(ruleset.leaves()))
    with new_engine() as running:
        options = Options(run.as_of, groups, composite_mode)
        evaluated = evaluate_ruleset(ruleset, sources, running, options, GivenHistory(history))
    result = run.result(name, running.name).amended(
        **evaluated.findings, minimum_score=minimum_score, completed_on=datetime.now(UTC)
    )
    return result.with_rows(rows_of(evaluated.bound, evaluated.measured, filtered_rows, new_engine))


def _require_metric_names(runs: Sequence[Mapping[str, float] | Result], ruleset: Ruleset, source: Source) -> None:
    """Under a wrong name no value would be found, and the rule would be skipped."""
    if isinstance(runs, Mapping | Result) or not all(isinstance(run, Mapping | Result) for run in runs):
        raise UsageError(
            'history is a list with a mapping for each run, such as [{"Dataset.*.RowCount": 1000}], or with its result'
        )
    history = [run for run in runs if isinstance(run, Mapping)]
    columns = [*(column.name for column in source.columns), *(p for rule in ruleset.leaves() for p in rule.parameters)]
    for name in dict.fromkeys(name for run in history for name in run):
        if complaint := complaint_about(str(name), columns):
            raise UsageError(f'history: "{name}" names no metric: {complaint}')
    for name, value in (item for run in history for item in run.items()):
        if value is not None and not isinstance(value, SupportsFloat):
            raise UsageError(f'history: "{name}" must be a number, not a {type(value).__name__}')


def _ruleset(rules: str | Sequence[str] | os.PathLike[str] | Ruleset) -> Ruleset:
    if isinstance(rules, Ruleset):
        return rules
    if isinstance(rules, os.PathLike):
        rules = read_text(os.fspath(rules))
    return parse_rules(rules if isinstance(rules, str) else "\n,".join(rules))


def run(
    job: GivenJob,
    *,
    data: Mapping[str, Any] | None = None,
    datasets: str | Sequence[str] = (),
    variables: Mapping[str, object] | None = None,
    engine: EngineName | None = None,
    run_id: str | None = None,
    as_of: datetime | None = None,
    dry_run: bool = False,
    publish: bool = True,
) -> list[Result]:
    """Run a job, as `dqlib run` does. A dataset that cannot be read gives a result with `errors`.

    `job` is the path of a job file, or a dict with the same keys. Each frame in `data` stands for the datasets and the
    references of its name.
    """
    from dqlib.job.dataset_run import RunOptions
    from dqlib.job.file.loader import begin_job
    from dqlib.job.runner import run_job

    require_engine_fits(engine)
    names = [datasets] if isinstance(datasets, str) else datasets
    sources = {name: source_of(frame) for name, frame in _frames(data).items()}
    loaded, begun = begin_job(job, names, _texts(variables), as_of, run_id, sources)
    return list(run_job(loaded, begun, RunOptions(engine, dry_run=dry_run, publish=publish)).results)


def each_batch(
    job: GivenJob,
    name: str,
    *,
    data: Mapping[str, Any] | None = None,
    variables: Mapping[str, object] | None = None,
    engine: EngineName | None = None,
    stop_on_failure: bool = False,
) -> Callable[[Any, int], None]:
    """A function for `foreachBatch`, which runs the job's dataset `name` on each batch that has rows.

    A replayed batch is stored and posted once. A run that is incomplete stops the query; one that fails its rules does
    so only with `stop_on_failure`. `data` holds the references that are frames.
    """
    from dqlib.job.streaming import BatchCheck

    return BatchCheck(JobOrigin(job), name, _frames(data), _texts(variables), engine, stop_on_failure)


def _frames(data: Mapping[str, Any] | None) -> dict[str, Any]:
    if data is None:
        return {}
    if not isinstance(data, Mapping) or not all(isinstance(name, str) for name in data):
        raise UsageError('data holds frames by name, such as {"orders": frame}')
    return dict(data)


def _texts(variables: Mapping[str, object] | None) -> dict[str, str]:
    return {name: str(value) for name, value in (variables or {}).items() if value is not None}


def profile(
    data: Any, *, name: str = "table", show_values: str | Sequence[str] = (), correlations: bool = True
) -> "Profile":
    """The statistics of a Spark DataFrame, or of an Arrow, pandas or Polars table.

    Frequent values are given for categories, and for the columns in `show_values` ("*" for all).
    """
    with _profiler(data, name, show_values) as profiler:
        return profiler.profile(correlations=correlations)


def suggest(
    data: Any, *, name: str = "the table", show_values: str | Sequence[str] = (), as_of: datetime | None = None
) -> str:
    """A first ruleset for the table, as DQDL with a reason beside each rule."""
    from dqlib.profiling import evidence, suggestions

    with _profiler(data, name, show_values) as profiler:
        return suggestions.ruleset(evidence.gather(profiler, Run.begin(as_of=as_of).as_of))


@contextmanager
def _profiler(data: Any, name: str, show_values: str | Sequence[str]) -> Iterator["Profiler"]:
    from dqlib.profiling.profiler import Profiler

    source = source_of(data)
    with engine_for(None, [source])() as engine:
        yield Profiler(engine, source, name, [show_values] if isinstance(show_values, str) else show_values)
