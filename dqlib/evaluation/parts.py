"""Takes what it can of a ruleset part by part, with DuckDB's SQL, and leaves the other rules to the engine's scan."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TypeVar

from dqlib.dqdl import Ruleset
from dqlib.engines.base import Engine
from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.duckdb.engine import DuckDBEngine
from dqlib.engines.plan import Plan
from dqlib.engines.states import printing, value_counts
from dqlib.engines.states.cache import StateCache
from dqlib.engines.states.table import TableStates
from dqlib.engines.states.value_counts import ValueCounts, counts_in
from dqlib.errors import RuleError
from dqlib.evaluation.bind import Options, bind, bind_again
from dqlib.evaluation.measure import Engines, without_refused_sql
from dqlib.evaluation.passes import pack
from dqlib.evaluation.shortcuts import known_values
from dqlib.evaluation.summaries import FromSummaries, from_summaries
from dqlib.rules.bound import Bound, BoundRuleset
from dqlib.sources.base import Executors, Source
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import Aggregate, Files, Frequencies, Measure, MeasuredValues, Query, trees_of
from dqlib.sql.schema import Table

JOINED_BYTES = 1 << 28  # each task holds a reference whole

_LATER = timedelta(days=400, hours=7, minutes=7, seconds=7, microseconds=7)

_Bound = TypeVar("_Bound", bound=Bound)


@dataclass(frozen=True)
class Split:
    """A ruleset in DuckDB's SQL, and which of its measures are taken part by part."""

    bound: BoundRuleset
    known: MeasuredValues  # without reading
    summarized: FromSummaries
    by_table: Mapping[Table, Sequence[Aggregate | Frequencies]]
    queries: Sequence[Query]  # that follow from counts of the primary table's values, unless these are too many
    reasons: Mapping[int, str]  # for each rule that needs a scan of the whole table, by its `id`

    def plan_of(self, table: Table) -> Plan:
        return pack(self.by_table[table], dict.fromkeys(self.bound.sources, False), DuckDB(), takes_shortcuts=False)


def by_parts(
    ruleset: Ruleset, sources: Mapping[str, Source], engines: Engines, options: Options, cache: StateCache | None
) -> tuple[BoundRuleset, MeasuredValues]:
    """The rules, and the values of the measures that have states. Rules that need more are bound for the engine."""
    engine: Engine = engines[None]
    is_duckdb = isinstance(engine, DuckDBEngine)
    bound = bind(ruleset, sources, DuckDB(), options)
    bound = without_refused_sql(bound, engines) if is_duckdb else verified_here(bound)
    parts = split(bound, options, is_stored=bool(cache))
    values = _measured(parts, engine.executors(), cache)
    if unmet := set(parts.queries).difference(values):
        late = (rule for rule in (*bound.rules, *bound.analyzers) if unmet.intersection(rule.measures))
        parts = replace(parts, reasons={**parts.reasons, **{id(rule): "it has too many values" for rule in late}})
    if is_duckdb or not parts.reasons:
        return bound, values
    return with_the_rest_in(parts, engine.dialect, options, lambda rest: without_refused_sql(rest, engines)), values


def verified_here(bound: BoundRuleset) -> BoundRuleset:
    """By a DuckDB of this process, as the executors' would find it."""
    if not any(leaf.subject.users_sql for leaf in bound.leaves):
        return bound
    with DuckDBEngine() as local:
        return without_refused_sql(bound, {None: local})


def split(bound: BoundRuleset, options: Options, *, is_stored: bool) -> Split:
    obstacles, reasons = _obstacles(bound, options, is_stored=is_stored), dict[int, str]()
    for rule in (*bound.rules, *bound.analyzers):
        if any(isinstance(leaf.check, RuleError) and leaf.check.blames_engine for leaf in rule.leaves):
            reasons[id(rule)] = "DuckDB cannot evaluate it"
        elif found := [obstacles[measure] for measure in rule.measures if measure in obstacles]:
            reasons[id(rule)] = found[0]
    others = replace(
        bound,
        rules=[rule for rule in bound.rules if id(rule) not in reasons],
        analyzers=[analyzer for analyzer in bound.analyzers if id(analyzer) not in reasons],
    )
    known = {} if is_stored else known_values(others.measures, DuckDB())  # footers leave no state for tomorrow
    summarized = from_summaries(bound, [] if is_stored else others.measures)  # nor do summaries
    by_table: dict[Table, list[Aggregate | Frequencies]] = {}
    for measure in others.measures:
        if isinstance(measure, Aggregate | Frequencies) and measure not in known and measure not in summarized:
            by_table.setdefault(printing.table_of(measure), []).append(measure)
    queries = [measure for measure in others.measures if isinstance(measure, Query)]
    if any(counts_in(query, bound.table) for query in queries):
        by_table.setdefault(bound.table, [])
    return Split(bound, known, summarized, by_table, queries, reasons)


def with_the_rest_in(
    parts: Split, dialect: Dialect, options: Options, verified: Callable[[BoundRuleset], BoundRuleset]
) -> BoundRuleset:
    """The ruleset, in which the rules that need a scan are bound anew in the SQL of the engine that will make it."""
    bound = parts.bound
    rules = tuple(rule.rule for rule in bound.rules if id(rule) in parts.reasons)
    analyzers = tuple(analyzer.rule for analyzer in bound.analyzers if id(analyzer) in parts.reasons)
    rest = verified(bind_again(bound, replace(bound.ruleset, rules=rules, analyzers=analyzers), dialect, options))

    def in_order(all_rules: Iterable[_Bound], rebound: Iterable[_Bound]) -> list[_Bound]:
        waiting = iter(rebound)
        return [next(waiting) if id(rule) in parts.reasons else rule for rule in all_rules]

    return replace(
        bound,
        context=rest.context,
        rules=in_order(bound.rules, rest.rules),
        analyzers=in_order(bound.analyzers, rest.analyzers),
    )


def _obstacles(bound: BoundRuleset, options: Options, *, is_stored: bool) -> dict[Measure, str]:
    """The measures that need a scan of the whole table, each with the reason."""
    in_parts = {table for table, source in bound.sources.items() if source.has_parts}
    # Unless its states are kept, a join is better left to Spark.
    joinable = [t.view for t in in_parts if is_stored and bound.sources[t].unpacked_size() <= JOINED_BYTES]
    obstacles: dict[Measure, str] = {}
    for measure in bound.measures:
        if isinstance(measure, Files):
            continue
        if isinstance(measure, Query):
            if counts_in(measure, bound.table) is None:
                obstacles[measure] = "it is a query over the whole table"
        elif printing.table_of(measure) not in in_parts:
            obstacles[measure] = "its reference is not in files"
        elif reason := printing.obstacle(measure, joinable):
            obstacles[measure] = reason
    if is_stored and bound.context.has_told_the_time:
        later = bind_again(bound, bound.ruleset, DuckDB(), replace(options, now=options.now + _LATER))
        lasting = {tuple(trees_of(measure)) for measure in later.measures}
        for measure in bound.measures:
            if tuple(trees_of(measure)) not in lasting:
                obstacles[measure] = "its condition moves with now()"
    return obstacles


def _measured(parts: Split, executors: Executors, cache: StateCache | None) -> MeasuredValues:
    primary, sources = parts.bound.table, parts.bound.sources
    counts = [own for query in parts.queries for own in counts_in(query, primary) or ()]
    tables = [
        TableStates(table, parts.plan_of(table), counts if table is primary else (), sources, cache)
        for table in parts.by_table
    ]
    parts.summarized.announce()
    found = {measure: value for table in tables for measure, value in table.measured(executors).items()}
    values = parts.known | {measure: value for measure, value in found.items() if not isinstance(measure, ValueCounts)}
    values |= parts.summarized.values()
    values |= value_counts.finished(parts.queries, primary, {own: found[own] for own in counts})
    if cache:
        cache.used.update(name for table in tables for name in table.names)
    return values
