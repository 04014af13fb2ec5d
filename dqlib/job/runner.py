"""Runs a job's datasets side by side, each on its engine. One that fails stops no other."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial

from dqlib.engines.base import Engine
from dqlib.engines.duckdb.spares import Spares
from dqlib.engines.spark.choice import default_name
from dqlib.errors import (
    SetupError,
    UsageError,
)
from dqlib.job import auto
from dqlib.job.compiled import Dataset, Job
from dqlib.job.dataset_run import DatasetRun, RunOptions
from dqlib.job.engines import NewEngine, duckdb_for, engine_for, opening
from dqlib.job.file.settings import EngineName
from dqlib.job.frames import require_engine_fits
from dqlib.job.incremental import engine_of_dataset
from dqlib.job.run import Run
from dqlib.sources.native import ArrowTable
from dqlib.system import stopping

_GATHERED_DATASETS = 128


def _is_window(dataset: Dataset, run: Run) -> bool:
    source = dataset.sources.get("primary")  # a frame has none
    texts = (source.path, source.filter, source.query) if source else ()
    return dataset.names_the_day or any(run.is_named_in(text) for text in texts if text)


def run_job(job: Job, run: Run, options: RunOptions) -> Run:
    """Check every dataset, and give the run with its results."""
    if not options.publish and not job.repository:
        raise UsageError("--no-publish needs a `repository`, in which the results wait")
    engine = options.engine or job.engine
    for dataset in job.datasets.values():
        _require_one_engine(engine, dataset)
    expected = "duckdb" if engine == "auto" else engine or default_name()  # for a dataset that cannot be opened
    checks = [
        DatasetRun(job, dataset, options, run.result(name, expected), _is_window(dataset, run))
        for name, dataset in job.datasets.items()
    ]
    side_by_side = min(job.parallel, len(checks))

    # The connections close first, which cancels their queries; then the workers' threads are awaited.
    with closing(Spares()) as spares, stopping.Workers() as workers, opening(job) as opener:
        workers.run(DatasetRun.check_output_folders, checks, job.parallel)
        if engine == "auto":
            workers.run(lambda check: check.try_duckdb(opener, side_by_side, spares), checks, job.parallel)
        else:
            workers.run(lambda check: check.open(opener), checks, job.parallel)
        waiting = [check for check in checks if not check.is_finished]
        shared = partial(_engine_of, job=job, side_by_side=side_by_side, is_auto=engine == "auto", spares=spares)
        steps = [(check, shared([check], engine)) for check in waiting if check.dataset.frames]
        on_files: dict[EngineName | None, list[DatasetRun]] = {}
        for check in waiting:
            if not check.dataset.frames:
                on_files.setdefault(engine_of_dataset(check.dataset, engine), []).append(check)
        for name, alike in on_files.items():
            new_engine = shared(alike, name)
            small = [check for check in alike if check.is_small]
            if (name or default_name()) == "spark" and len(small) > 1 and job.parallel > 1:
                _finish_together(small, new_engine, workers, job.parallel)
            steps += [(check, new_engine) for check in alike if not check.is_finished]
        workers.run(lambda step: step[0].finish(step[1]), steps, job.parallel)
    results = [check.result for check in checks]
    if options.announce and options.publish and not options.dry_run and job.targets:
        from dqlib.job.announcing import announced

        results = announced(job, results)
    return replace(run, results=tuple(results))


def _finish_together(
    checks: Sequence[DatasetRun], new_engine: NewEngine, workers: stopping.Workers, parallel: int
) -> None:
    from dqlib.engines.spark.gathering import Gathering

    def finish(gathering: Gathering, check: DatasetRun) -> None:
        def gathered_engine() -> Engine:
            engine = new_engine()
            engine.gathering = gathering
            return engine

        with gathering.turn():
            check.finish(gathered_engine)

    for first in range(0, len(checks), _GATHERED_DATASETS):
        some = checks[first : first + _GATHERED_DATASETS]
        workers.run(partial(finish, Gathering(len(some), parallel)), some, len(some))


def _require_one_engine(engine: EngineName | None, dataset: Dataset) -> None:
    require_engine_fits(engine, dataset.frames.values())
    has_table = any(isinstance(source.native, ArrowTable) for source in dataset.frames.values())
    if has_table and any(source.jdbc for source in dataset.sources.values()):
        raise UsageError("only Spark reads a `jdbc` source, so the frames beside it must be Spark DataFrames")


def _engine_of(
    checks: Sequence[DatasetRun], name: EngineName | None, job: Job, side_by_side: int, is_auto: bool, spares: Spares
) -> NewEngine:
    """The engine that these datasets share. Under `auto` it is DuckDB after all if Spark cannot start."""
    sources = [source for check in checks for source in check.own_sources]
    rules = [rule for check in checks for rule in check.dataset.ruleset.leaves()]
    try:
        return engine_for(
            name if sources else "duckdb",
            sources,
            job.spark,
            job.memory_limit,
            side_by_side,
            rules=rules,
            spares=spares,
        )
    except SetupError as error:
        if not is_auto:
            raise
        for check in checks:
            check.result = check.result.with_notes(auto.note_on_fallback(error))
        return duckdb_for(sources, job.memory_limit, side_by_side, spares)
