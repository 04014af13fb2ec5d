"""Describes what evaluating a dataset would do."""

import os
from collections.abc import Iterator, Mapping
from datetime import datetime
from textwrap import indent

from sqlglot import exp

from dqlib.dqdl import Ruleset
from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.plan import Plan
from dqlib.engines.spark.choice import default_name
from dqlib.engines.spark.deequ.suite import deequs_part, suite_for, views_to_observe
from dqlib.engines.spark.dialect import Spark, narrow_scans
from dqlib.engines.spark.launch.java import require_java
from dqlib.engines.states.aggregates import MOST_VALUES
from dqlib.engines.states.value_counts import counts_in
from dqlib.errors import USE_SPARK, RuleError, SetupError
from dqlib.evaluation.bind import Options, bind
from dqlib.evaluation.measure import without_refused_sql
from dqlib.evaluation.parts import Split, split, verified_here, with_the_rest_in
from dqlib.evaluation.plan import plan
from dqlib.evaluation.steps import can_go_by_parts
from dqlib.evaluation.summaries import FromSummaries
from dqlib.job import auto
from dqlib.job.compiled import Job
from dqlib.job.engines import duckdb_for, engine_for, opening
from dqlib.job.file.settings import EngineName
from dqlib.job.incremental import engine_of_dataset, is_incremental
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.base import Source
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import MeasuredValues
from dqlib.system.display import some


def explained(job: Job, name: str, engine: EngineName | None, now: datetime) -> Iterator[str]:
    dataset = job.datasets[name]
    sources, options = _opened(job, name, now)
    reason = None
    if engine == "auto":
        engine, reason = _auto_choice(dataset.ruleset, sources, options)
    engine = engine_of_dataset(dataset, engine) or default_name()
    dialect = DuckDB() if engine == "duckdb" else Spark(uses_deequ=engine == "deequ")
    if engine != "duckdb" and any(settings.jdbc for settings in dataset.sources.values()):
        engine_for("spark", list(sources.values()), job.spark)  # only Spark has the driver that knows the columns
    is_stored, in_parts = is_incremental(dataset), None
    if (is_stored or engine == "spark") and not dataset.outputs and can_go_by_parts(sources.values()):
        in_parts = split(verified_here(bind(dataset.ruleset, sources, DuckDB(), options)), options, is_stored=is_stored)
        bound = with_the_rest_in(in_parts, dialect, options, lambda rest: rest)
    else:
        bound = bind(dataset.ruleset, sources, dialect, options)
    yield f"{name}: {some(len(bound.rules), 'rule')}, {some(len(bound.measures), 'measure')}"
    if reason and not bound.source.database:
        yield f"  auto takes {engine}: {reason}"
    for leaf in bound.leaves:
        if isinstance(leaf.check, RuleError):
            yield f"  ERROR {leaf.rule.text()}: {leaf.check}"
    known: MeasuredValues = {}
    if in_parts:
        yield from _in_parts(in_parts, engine, is_stored=is_stored)
        taken = (*in_parts.by_table.values(), in_parts.queries, in_parts.summarized.readings)
        known = in_parts.known | {measure: {} for own in taken for measure in own}
    elif dataset.incremental:
        yield f"  No states are used, since {'`outputs` need every row' if dataset.outputs else 'only files have them'}"
    work = plan(bound, known=known)
    yield from _summarized(work.summarized)
    for assignment in filter(lambda assignment: assignment.measures, work.assignments):
        yield f"  On {assignment.database.name if assignment.database else engine}:"
        yield from _passes(bound, assignment.passes(), assignment.dialect)
    for files in work.files:
        origin = files.origin if isinstance(files.origin, str) else bound.source.name
        yield f"  {'Checksum' if files.algorithm else 'List'} the files of {origin}"


def _summarized(summarized: FromSummaries) -> Iterator[str]:
    if summarized.readings:
        yield f"  Take {some(len(summarized.readings), 'measure')} from the counts and bounds that the reader notes"


def _in_parts(parts: Split, engine: str, *, is_stored: bool) -> Iterator[str]:
    bound = parts.bound
    if parts.known:
        yield f"  Take {some(len(parts.known), 'measure')} from the Parquet footers"
    yield from _summarized(parts.summarized)
    for table in parts.by_table:
        yield f"  On {engine}, in DuckDB's SQL, for each {'new or changed file' if is_stored else 'part'}:"
        yield from _passes(bound, parts.plan_of(table), DuckDB())
    for rule in (*bound.rules, *bound.analyzers):
        if reason := parts.reasons.get(id(rule)):
            yield f"  {rule.rule.text()} needs a full scan: {reason}"
        elif any(counts_in(query, bound.table) for query in parts.queries if query in rule.measures):
            unless = f"more than {MOST_VALUES:,} values{', or private ones' if is_stored else ''}"
            yield f"  {rule.rule.text()} counts values, and scans the table if there are {unless}"


def _auto_choice(ruleset: Ruleset, sources: Mapping[str, Source], options: Options) -> tuple[EngineName, str]:
    """The engine, and why."""
    reason = _reason_for_spark(ruleset, sources, options)
    if not reason:
        return "duckdb", "the data is small; Spark takes over if DuckDB refuses a value"
    try:
        if "SPARK_REMOTE" not in os.environ:
            require_java()
    except SetupError as error:
        return "duckdb", auto.note_on_fallback(error)
    return default_name(), reason


def _reason_for_spark(ruleset: Ruleset, sources: Mapping[str, Source], options: Options) -> str | None:
    if not auto.is_small(sources.values()):
        return f"the data is not known to be under {auto.SMALL_BYTES / 1e9:g} GB"
    bound = bind(ruleset, sources, DuckDB(), options)
    try:
        if not any(source.database for source in sources.values()):
            with duckdb_for(sources.values())() as engine:
                bound = without_refused_sql(bound, {None: engine})
        auto.require_duckdb_suffices(bound)
    except RuleError as error:
        return f"on DuckDB, {str(error).removesuffix(f'; {USE_SPARK}')}"
    return None


def auto_needs_spark(job: Job, name: str, now: datetime) -> bool:
    """As far as that can be told without reading the dataset's rows."""
    sources, options = _opened(job, name, now)
    return bool(_reason_for_spark(job.datasets[name].ruleset, sources, options))


def _opened(job: Job, name: str, now: datetime) -> tuple[dict[str, Source], Options]:
    dataset = job.datasets[name]
    with opening(job) as opener:
        sources = {alias: opener(settings) for alias, settings in dataset.sources.items()}
    return sources, Options(now, by=dataset.by, composite_mode=dataset.composite_mode, folder=job.folder)


def _passes(bound: BoundRuleset, passes: Plan, dialect: Dialect) -> Iterator[str]:
    names: dict[str, str] = {}
    for table in bound.sources:
        names |= {column.id: column.name for column in table.columns}
        names |= {number: f"{names[column]} (as a number)" for column, number in table.number_ids.items()}
        names |= {digits: f"{names[column]} (its digits)" for column, digits in table.digits_ids.items()}
        names |= {column.nanos_id: f"{column.name} (nanoseconds)" for column in table.columns}
        names |= {name: f"{table.columns[path.column].name} (elements)" for path, name in table.element_ids.items()}
        names |= {table.view: table.alias, f"{table.view}_narrow": f"{table.alias} (kept)"}
        names |= {table.malformed_id: "(malformed row)", table.fingerprint_id: "(hash of the row)"}

    def shown(query: exp.Query) -> str:
        query = query.copy()
        for identifier in query.find_all(exp.Identifier):
            if identifier.name in names:
                identifier.replace(exp.to_identifier(names[identifier.name], quoted=True))
        return indent(dialect.print(query, pretty=True), "    ")

    is_spark = isinstance(dialect, Spark)
    if passes.known:
        yield f"  Take {some(len(passes.known), 'measure')} from the Parquet footers"
    for reading in passes.reads:
        used = ", ".join(names[column] for column in reading.column_ids)
        step = f"  Read {used} from {bound.sources[reading.table].name}"
        if reading.is_kept:
            yield f"{step}, once, and keep them"
        elif reading.later_ids:
            yield f"{step}, once, and set {some(len(reading.later_ids), 'column')} aside for the later passes"
        elif reading.narrow:
            yield from (f"{step}, once, and keep only:", shown(reading.narrow))
        else:
            yield step
    for view, query in passes.views.items():
        yield from (f"  Make a row of each element, as {view}:", shown(query))
    for scan in passes.scans:
        if isinstance(dialect, Spark) and dialect.uses_deequ:
            observes = scan.view in views_to_observe(passes, bound.sources)
            deequs = deequs_part(scan, dialect, observes=observes)
            for part in narrow_scans(deequs):
                suite = suite_for(part, passes.rules, dialect)
                yield from ("  Run a Deequ VerificationSuite on:", shown(suite.rows))
                yield from (f"    {line}" for line in suite.lines())
            scan = scan.without(deequs.arguments)
        if scan.arguments:
            yield from ("  Scan:", shown(scan.query(dialect)))
    for tally in passes.tallies:
        yield "  Count keys, in one shuffle:" if is_spark else "  Count keys:"
        yield from (shown(tally.query(measure)) for measure in tally.keys)
    for measure in passes.queries:
        yield from ("  Query:", shown(measure.query))
