"""Step 2: shares the measures out among the engines, and packs those of each into passes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from dqlib.engines.plan import Plan
from dqlib.evaluation.passes import pack
from dqlib.evaluation.placement import by_database
from dqlib.evaluation.summaries import FromSummaries, from_summaries
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.base import Database, Source
from dqlib.sql.dialect import Dialect
from dqlib.sql.measures import Aggregate, EngineMeasure, Files, Measure, MeasuredValues, column_ids, trees_of
from dqlib.sql.schema import Table
from dqlib.system.storage import File

KeptColumns = Callable[[Table], Sequence[str]]


@dataclass(frozen=True)
class Assignment:
    """The measures that one engine takes."""

    database: Database | None  # None for the job's own engine
    dialect: Dialect
    measures: Sequence[EngineMeasure]
    read_once: Mapping[Table, bool]  # for each of its tables, whether to keep it rather than read it again
    rules: Mapping[str, Sequence[Measure]]  # each rule's text, and what it asked for

    def passes(self) -> Plan:
        return replace(pack(self.measures, self.read_once, self.dialect), rules=self.rules)

    def halves(self) -> tuple["Assignment", "Assignment"]:
        middle = len(self.measures) // 2
        return replace(self, measures=self.measures[:middle]), replace(self, measures=self.measures[middle:])


@dataclass(frozen=True)
class Work:
    """All that the measuring step has to do."""

    sources: Mapping[Table, Source]
    table: Table
    by: Sequence[str]
    rows: Aggregate  # if this or the next fails, the table cannot be read at all
    malformed_rows: Aggregate | None
    assignments: Sequence[Assignment]
    files: Sequence[Files]
    folder: str  # where their paths start
    kept_ids: Sequence[str]  # if there are any, these columns of `table` are loaded first, and stay in the engine
    known: MeasuredValues  # taken part by part already
    summarized: FromSummaries


def plan(bound: BoundRuleset, keep_rows: KeptColumns | None = None, known: MeasuredValues | None = None) -> Work:
    known = known or {}
    kept_ids: list[str] = []
    if keep_rows:
        trees = (tree for measure in bound.measures for tree in trees_of(measure))
        kept_ids = list(dict.fromkeys([*keep_rows(bound.table), *column_ids(bound.table, trees)]))
    rules = {rule.rule.text(): rule.measures for rule in (*bound.rules, *bound.analyzers)}

    assignments = []
    wanted = [measure for measure in bound.measures if measure not in known]
    summarized = from_summaries(bound, [] if kept_ids else wanted)
    for database, measures in by_database([m for m in wanted if m not in summarized], bound.sources).items():
        tables = [table for table, source in bound.sources.items() if source.database is database]
        read_once = {table: not bound.sources[table].is_cheap_to_reread for table in tables}
        if kept_ids and bound.table in read_once:
            read_once[bound.table] = False  # it is kept already
        assignments.append(Assignment(database, bound.context.values_of[tables[0]].dialect, measures, read_once, rules))

    return Work(
        sources=bound.sources,
        table=bound.table,
        by=bound.context.by_names,
        rows=bound.rows,
        malformed_rows=bound.malformed_rows,
        assignments=assignments,
        files=[measure for measure in bound.measures if isinstance(measure, Files)],
        folder=bound.context.folder,
        kept_ids=kept_ids,
        known=known,
        summarized=summarized,
    )


def scanned_files(work: Work) -> set[File]:
    """Those whose rows the work reads."""
    tables = [read.table for assignment in work.assignments for read in assignment.passes().reads]
    if work.kept_ids or work.summarized.readings:
        tables.append(work.table)
    return {file for table in tables for file in work.sources[table].files}
