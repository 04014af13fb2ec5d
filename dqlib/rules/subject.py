"""What a rule type is given for one rule: its table, and ways to ask for measures."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from sqlglot import exp

from dqlib.dqdl import Condition, Rule
from dqlib.errors import RuleError
from dqlib.results.history import GivenHistory, History
from dqlib.rules.check import EQUALS_ONE, Check, Observation, RowTest, of_rows
from dqlib.rules.intent import Intent, of_share
from dqlib.sql.build import Expr, all_of, any_of, is_present, is_true, negated, only_if
from dqlib.sql.dialect import AggregateName, Dialect
from dqlib.sql.elements import EACH, Elements, elements_of
from dqlib.sql.measures import Aggregate, Frequencies, Lookup, Measure, Measured, Query
from dqlib.sql.schema import Column, Table
from dqlib.sql.values import Values
from dqlib.system.display import some

if TYPE_CHECKING:
    from dqlib.sql.user.binder import Binder, BoundSql

_Measure = TypeVar("_Measure", bound=Measure)


class Context:
    """What all rules of one evaluation share."""

    def __init__(
        self,
        dialects: Mapping[Table, Dialect],
        now: datetime,
        by: Sequence[str] = (),
        folder: str = ".",
        unreadable: Mapping[str, str] | None = None,
        history: History | None = None,
    ) -> None:
        """Each table has the dialect of the engine that holds it. An unreadable reference has only its reason."""
        self.unreadable = unreadable or {}
        self.history = history or GivenHistory()  # to be read while a rule is bound, since judging does no I/O
        self.tables = {table.alias: table for table in dialects}
        self.table, self.folder = self.tables["primary"], folder
        self._now = now.astimezone(UTC)  # in a zone with summer time, a day back is not always 24 hours
        self.has_told_the_time = False
        self.values_of = {table: Values(dialect) for table, dialect in dialects.items()}
        self.dialect, self.values = dialects[self.table], self.values_of[self.table]
        self.by_names = tuple(by)
        self.by = self.group_labels(self.table)
        self._lookups: dict[object, Lookup] = {}
        self._elements: dict[str, Elements] = {}

    @property
    def now(self) -> datetime:
        self.has_told_the_time = True
        return self._now

    @cached_property
    def binder(self) -> "Binder":
        from dqlib.sql.user.binder import Binder  # slow to import, and many rulesets have no SQL

        return Binder(self.tables, self.values, self.now, self.unreadable)

    def elements(self, name: str) -> Elements:
        """Rules that name the same elements share one table of them, and so their passes."""
        if name not in self._elements:
            self._elements[name] = elements_of(self.table, name, f"dq_e{len(self._elements)}", self.values)
            self.values_of[self._elements[name]] = self.values
        return self._elements[name]

    def group_labels(self, table: Table) -> tuple[Expr, ...]:
        values = self.values_of[table]
        return tuple(values.group_label(table.column(name)) for name in self.by_names)

    def lookup(
        self,
        partners: exp.Query,
        keys: Sequence[Expr],
        null_matches: Sequence[bool],
        *,
        finds_repeats: bool = False,
        users_query: exp.Query | None = None,
    ) -> Lookup:
        identity = (partners, tuple(keys), tuple(null_matches), finds_repeats, users_query)
        return self._lookups.setdefault(identity, Lookup(f"dq_j{len(self._lookups)}", *identity))


class Subject:
    """One rule with its table. It notes the measures and columns that the rule asks for."""

    def __init__(
        self,
        rule: Rule,
        context: Context,
        *,
        per_group: bool,
        only_records: bool = False,
        tests_each: bool = False,
        is_plugin: bool = False,
        takes_elements: bool = False,
    ) -> None:
        self.rule, self.context = rule, context
        self.only_records = only_records  # an analyzer, or what DetectAnomalies watches
        self._tests_each, self._takes_elements = tests_each, takes_elements
        self.is_plugin = is_plugin
        self.table = context.table  # what is measured; once the rule has named elements, the table of those
        self.values, self.dialect = context.values, context.dialect
        self.by = context.by if per_group else ()
        self.measures: list[Measure] = []
        self.columns: list[Column] = []
        self.users_sql: list[exp.Query] = []  # the engine tries these on no rows before any scan
        self.requirements: list[Callable[[Measured], object]] = []  # each may raise a RuleError
        self._unreadable: dict[Aggregate | Query, str] = {}  # counts of rows that make the rule an ERROR, and why

    @cached_property
    def scope(self) -> Expr | None:
        """The rows that the rule's `where` selects, or None for all."""
        return self._condition(self.rule.where, None) if self.rule.where else None

    @property
    def name(self) -> str:
        """The first parameter, as the rule spells it."""
        return self.rule.parameters[0]

    @property
    def condition(self) -> Condition:
        if self.rule.condition is None:
            raise RuleError(f"{self.rule.type} records nothing without a condition")
        return self.rule.condition

    def about(self, part: Rule) -> "Subject":
        """The subject of an analyzer that this one is made of."""
        subject = Subject(part, self.context, per_group=bool(self.by), takes_elements=self._takes_elements)
        subject.measures = self.measures
        return subject

    def column(self, name: str | None = None) -> Column:
        """The column of this name, or else the elements that it names. By default it is the first parameter."""
        name = self.name if name is None else name
        try:
            column = self.context.table.column(name)
        except RuleError:
            if EACH not in name:
                raise
            column = self._turn_to_elements(name)
        self.columns.append(column)
        return column

    def _turn_to_elements(self, name: str) -> Column:
        if not self._takes_elements:
            raise RuleError(f"{self.rule.type} does not take elements ({EACH}); use CustomSql with explode") from None
        self.table = elements = self.context.elements(name)
        [column] = elements.columns
        if elements.parent.is_text:
            self._require_some_value(elements)
        return column

    def _require_some_value(self, elements: Elements) -> None:
        """JSON has no schema, so only this can show that a key does not exist."""
        has_value = is_present(exp.column(elements.columns[0].id))
        count, values = self.ask(Aggregate(elements, "count")), self.ask(Aggregate(elements, "count", (has_value,)))

        def require(measured: Measured) -> None:
            if measured[count] and not measured[values]:
                raise RuleError(f'no element has a value at "{self.name}"; is a key misspelt?')

        self.requirements.append(require)

    def quoted(self, name: str | None = None) -> str:
        """A column as Spark SQL names it. Without a name, it is that of the rule's first parameter."""
        column = self.column(name)
        if self.table is not self.context.table:
            raise RuleError(f"SQL cannot name elements ({EACH})")
        parts = [self.table.by_id[column.id].name, *column.path]
        return ".".join(exp.to_identifier(part, quoted=True).sql("spark") for part in parts)

    def test(self, condition: str) -> Expr:
        """A condition in Spark SQL, in a form that means the same on this engine."""
        return self._condition(condition, self.scope)

    def _condition(self, text: str, within: Expr | None) -> Expr:
        test = self.uses(self.context.binder.condition(text), within)
        self.users_sql.append(exp.select("1").from_(self.context.table.view).where(test))
        return test

    def ask(self, measure: _Measure) -> _Measure:
        """Have the measure taken. Its value is later found under it, as `measured[measure]`."""
        if isinstance(measure, Aggregate):  # an engine that lacks it refuses now, before any scan
            self.context.values_of[measure.table].dialect.require_aggregate(measure.function)
        self.measures.append(measure)
        return measure

    def uses(self, bound: "BoundSql", within: Expr | None = None) -> Expr:
        """The tree of some SQL. Text that it cannot read as a number or a date will make the rule an ERROR."""
        for unreadable in bound.unreadable:
            if unreadable.table is self.context.table and within is not None:
                self.cannot_read(self.context.table, all_of([within, unreadable.rows]), unreadable.complaint)
            elif unreadable.table:
                self.cannot_read(unreadable.table, unreadable.rows, unreadable.complaint)
            else:
                assert isinstance(unreadable.rows, exp.Query)
                self._unreadable[self.ask(Query(unreadable.rows))] = unreadable.complaint
        return bound.tree

    def cannot_read(self, table: Table, test: Expr, complaint: str) -> None:
        """If any row meets the test, the rule is an ERROR, and in outputs that row fails."""
        rows = Aggregate(table, "count", (test,), by=self.by if table is self.context.table else ())
        self._unreadable[self.ask(rows)] = complaint

    def require_readable(self, measured: Measured) -> None:
        for measure, complaint in self._unreadable.items():
            count = measured[measure][0][0] if isinstance(measure, Query) else measured[measure]
            if count:
                table = self.context.table if isinstance(measure, Query) else measure.table
                place = "" if table is self.context.table else f" of {table.alias}"
                raise RuleError(f"in {some(count, 'row')}{place} {complaint}")
        for requirement in self.requirements:
            requirement(measured)

    def count(self, predicate: Expr | None = None, lookups: tuple[Lookup, ...] = ()) -> Aggregate:
        """The number of rows in scope, or of those for which the predicate is true."""
        return self._count_in(self.table, predicate, lookups)

    def count_rows(self) -> Aggregate:
        """The number of rows in scope, also if the rule is about their elements."""
        return self._count_in(self.context.table)

    def _count_in(self, table: Table, predicate: Expr | None = None, lookups: tuple[Lookup, ...] = ()) -> Aggregate:
        arguments = () if predicate is None and self.scope is None else (all_of([self.scope, predicate]),)
        return self.ask(Aggregate(table, "count", arguments, lookups=lookups, by=self.by))

    def aggregate(self, function: AggregateName, value: Expr, *more: Expr) -> Aggregate:
        return self.ask(Aggregate(self.table, function, (only_if(self.scope, value), *more), by=self.by))

    def frequencies(self, key: Sequence[Expr], where: Expr | None = None, *, entropy: bool = False) -> Frequencies:
        if isinstance(self.table, Elements) and self.table.has_nanos:
            raise RuleError("the elements may differ only in their nanoseconds, which cannot be told apart here")
        kept = None if where is None and self.scope is None else all_of([self.scope, where])
        return self.ask(Frequencies(self.table, tuple(key), kept, entropy, self.by))

    def row_test(self, fails: Expr, lookups: tuple[Lookup, ...] = ()) -> RowTest:
        scope = None if self.scope is None else is_true(self.scope)
        unread = [
            is_true(measure.arguments[0])
            for measure in self._unreadable
            if isinstance(measure, Aggregate) and measure.table is self.context.table
        ]
        failing = any_of([all_of([scope, fails]), *unread])
        return RowTest(failing, None if scope is None else any_of([scope, *unread]), lookups)

    def share_of_rows(
        self,
        metric: str,
        passes: Expr,
        complaint: str,
        *,
        opposite: str = "the row passes the test",
        lookups: tuple[Lookup, ...] = (),
    ) -> Check:
        """The check that enough rows pass a test: all of them, unless a condition or a threshold says otherwise.

        `opposite` is the complaint about the rows that pass it, for a condition that wants none.
        """
        condition = None if self._tests_each else self.rule.condition  # else it is in the test already
        misses, intent = negated(is_true(passes)), of_share(condition)
        if isinstance(self.table, Elements):
            # One element is enough to fail its row: one that misses the test, or one that passes where none should.
            if intent is Intent.NO_ROW:
                misses = negated(self.table.any(is_true(passes), self.dialect))
            else:
                misses = self.table.any(misses, self.dialect)
            complaint, opposite = f"{complaint} in some element", f"{opposite} in some element"
        rows, missed = self.count_rows(), self._count_in(self.context.table, misses, lookups)
        judged = condition or self.rule.threshold or EQUALS_ONE

        def observe(measured: Measured) -> Observation:
            return share(metric, judged, intent, measured[rows], measured[missed], (complaint, opposite))

        return Check(observe, lambda: self.row_test(negated(misses) if intent is Intent.NO_ROW else misses, lookups))


def share(
    metric: str, condition: Condition, intent: Intent, rows: int, misses: int, complaints: tuple[str, str]
) -> Observation:
    """The share of rows that pass a test. The complaints are about those that miss it, and about the others."""
    about_misses, about_others = complaints
    count, complaint = (rows - misses, about_others) if intent is Intent.NO_ROW else (misses, about_misses)
    failed = None if intent is Intent.OPEN else count
    return Observation(
        {metric: Fraction(rows - misses, rows)}, condition, rows, failed, f"{of_rows(count, rows)} {complaint}"
    )
