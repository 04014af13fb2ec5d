"""Step 3: has the engines take the measures. One that fails spoils only the rules that asked for it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlglot import exp

from dqlib.engines.base import Engine
from dqlib.errors import DqlibError, QueryError, RuleError
from dqlib.evaluation.files import take_files
from dqlib.evaluation.plan import Assignment, Work
from dqlib.rules.bound import Bound, BoundRule, BoundRuleset
from dqlib.rules.groups import in_order, partners
from dqlib.sources.base import Database, Source
from dqlib.sources.file_memory import FileMemory
from dqlib.sql.measures import Aggregate, Frequencies, GroupKey, Measure, MeasuredValues, Query
from dqlib.sql.schema import NUMERIC, Table

Engines = Mapping[Database | None, Engine]


@dataclass(frozen=True)
class Measurements:
    values: MeasuredValues
    engine: str  # the one that read the primary table
    bytes_scanned: int | None

    def by_group(self, measure: Measure) -> Mapping[GroupKey, Any]:
        """Empty if the measure failed."""
        found = self.values[measure]
        return found if isinstance(found, dict) else {}

    def groups_of(self, rule: Bound, bound: BoundRuleset) -> list[GroupKey]:
        """The table's groups, and then those that only the rule's references have."""
        ours = self.by_group(bound.rows)
        theirs = {key for measure in rule.measures if measure.by for key in self.by_group(measure) if key not in ours}
        return [*sorted(ours, key=in_order), *sorted(theirs, key=in_order)]

    def failure_of(self, leaf: BoundRule) -> RuleError | None:
        values = (self.values[measure] for measure in leaf.measures)
        return next((value for value in values if isinstance(value, RuleError)), None)


def engines_of(sources: Sequence[Source], given: Engine) -> Engines:
    """The given engine is the one for files, or if no source is a file, that of the first source's database."""
    databases = dict.fromkeys(source.database for source in sources)
    served = None if None in databases else sources[0].database
    return {database: database.engine() if database and database is not served else given for database in databases}


def without_refused_sql(bound: BoundRuleset, engines: Engines) -> BoundRuleset:
    """The engine tries users' SQL on no rows first. Its reasons can then be shown, since they can quote no cell."""
    if not any(leaf.subject.users_sql for leaf in bound.leaves):
        return bound
    engine = engines[bound.source.database]
    for table, source in bound.sources.items():
        if source.database is bound.source.database:
            engine.attach(table, source, table.ids)

    @cache
    def refusal_of(query: exp.Query) -> RuleError | None:
        try:
            engine.verify(query)
        except RuleError as error:
            return QueryError(f"the engine refuses the SQL: {_with_real_names(str(error), list(bound.sources))}")
        return None

    return bound.with_errors(lambda leaf: next(filter(None, map(refusal_of, leaf.subject.users_sql)), None))


def _with_real_names(message: str, tables: Sequence[Table]) -> str:
    for table in tables:
        for column in reversed(table.columns):  # c10 before c1
            message = message.replace(column.id, column.name)
    return message


def measure(work: Work, engines: Engines, memory: FileMemory | None = None) -> Measurements:
    source = work.sources[work.table]
    engine, to_load = engines[source.database], dict(work.sources)
    if work.kept_ids:
        _hold_rows(work, engine, to_load.pop(work.table))

    def take(assignment: Assignment) -> MeasuredValues:
        """If the data breaks a statement, its measures are halved until the one at fault stands alone."""
        try:
            return engines[assignment.database].run(assignment.passes(), to_load)
        except RuleError as error:
            if len(assignment.measures) > 1:
                first, second = assignment.halves()
                return take(first) | take(second)
            [failed] = assignment.measures
            if failed in (work.rows, work.malformed_rows):
                raise DqlibError(f"{source.name} cannot be read: {error}") from error
            return {failed: error}

    values = dict(work.known)
    work.summarized.announce()
    for assignment in work.assignments:
        values |= take(assignment)
    values |= work.summarized.values()
    values |= take_files(work.files, work.folder, work.sources, memory)
    scanned = [used.bytes_scanned for used in engines.values() if used.bytes_scanned is not None]
    return Measurements(_in_our_groups(values, work), engine.name, sum(scanned) if scanned else None)


def _hold_rows(work: Work, engine: Engine, source: Source) -> None:
    """Setting the columns aside is cheaper than a table of the engine's, but only by a table can it plan joins."""
    measures = (measure for assignment in work.assignments for measure in assignment.measures)
    joins = any(isinstance(m, Query) or (isinstance(m, Aggregate) and m.lookups) for m in measures)
    if engine.dialect.CAN_SET_ASIDE and not joins and not source.is_cheap_to_reread:
        engine.set_aside(work.table, source, work.kept_ids, work.kept_ids)
    else:
        engine.load(work.table, source, work.kept_ids, keep=not source.is_cheap_to_reread)


def _in_our_groups(values: MeasuredValues, work: Work) -> MeasuredValues:
    """The values, with each group of a reference under the label that the primary table has for it."""
    ours, aligned = values[work.rows], dict(values)
    assert isinstance(ours, dict)
    for measure, by_group in values.items():
        if not isinstance(measure, Aggregate | Frequencies) or not isinstance(by_group, dict):
            continue
        if measure.by and measure.table.alias != work.table.alias:
            pairs = [(work.table.column(name), measure.table.column(name)) for name in work.by]
            renamed = partners(by_group, ours, [any(column.family in NUMERIC for column in pair) for pair in pairs])
            aligned[measure] = {renamed.get(key, key): value for key, value in by_group.items()}
    return aligned
