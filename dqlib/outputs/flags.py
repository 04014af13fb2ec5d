"""Glue's four row-level columns."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from sqlglot import exp

from dqlib.dqdl.model import is_warning, skips_rows
from dqlib.engines.base import Engine
from dqlib.errors import RuleError
from dqlib.outputs.settled import Settled
from dqlib.rules.bound import BoundRuleset
from dqlib.rules.check import RowTest
from dqlib.sql.build import Expr, any_of, named, negated, select, sql
from dqlib.sql.measures import MeasuredValues, column_ids, joined
from dqlib.sql.schema import Column, folded

PASSED, FAILED, SKIPPED = "DataQualityRulesPass", "DataQualityRulesFail", "DataQualityRulesSkip"
RESULT = "DataQualityEvaluationResult"
MALFORMED = "DataQualityMalformedRow"
_MALFORMED_TYPE = "MalformedRowCount"
_MALFORMED_RULE = f"{_MALFORMED_TYPE} = 0"  # which a text file has unless its ruleset says otherwise
_MARKS = "dq_marks"


class _Mark(IntEnum):
    """What became of one rule in one row."""

    UNLISTED = 0
    PASSED = 1
    SKIPPED = 2
    WARNED = 3
    FAILED = 4


class RowRule(NamedTuple):
    text: str
    test: RowTest | None  # None if the rule is skipped for every row
    is_warning: bool
    is_broken: bool  # an ERROR, which fails every row, and so points to none


class Flags:
    """The verdicts of each row, as expressions over `self.query`'s table."""

    def __init__(
        self, bound: BoundRuleset, *, skips_filtered: bool = False, despite_label: Collection[int] = ()
    ) -> None:
        """`skips_filtered` lists a rule as skipped, not as passed, for a row that its `where` leaves out.

        `despite_label` has the places of rules that are to test rows even if they are labelled not to.
        """
        self.bound, self.table, self.values = bound, bound.table, bound.context.values
        self._skips_filtered = skips_filtered
        self.rules: list[RowRule] = []
        for number, rule in enumerate(bound.rules):
            labels = bound.ruleset.labels_of(rule.rule)
            tests_rows = rule.has_row_test and (number in despite_label or not skips_rows(labels))
            is_broken = any(leaf.has_row_test and isinstance(leaf.check, RuleError) for leaf in rule.leaves)
            test = rule.row_test() if tests_rows else None
            self.rules.append(RowRule(rule.rule.text(), test, is_warning(labels), is_broken))
        on_rows = (leaf for rule in bound.rules if rule.has_row_test for leaf in rule.leaves if leaf.has_row_test)
        if self.table.is_text and not any(leaf.rule.type == _MALFORMED_TYPE for leaf in on_rows):
            # A row whose fields may have slipped is never passed on as good. It is listed only where it fails.
            self.is_malformed = self.values.is_malformed(self.table)
        else:
            self.is_malformed = exp.false()
        self.lookups = tuple(dict.fromkeys(lookup for rule in self.rules if rule.test for lookup in rule.test.lookups))

    def drop_settled_tests(self, measured: MeasuredValues) -> None:
        """Rows need not be tested again for what none of them was found to have. They must be the measured rows."""
        settled = Settled(self.table, measured)
        self.is_malformed = settled.simplified(self.is_malformed)
        self._change_tests(settled.simplified)
        self._drop_joins([lookup.name for lookup in self.lookups if settled.finds_nothing(lookup)])

    def _drop_joins(self, names: Collection[str]) -> None:
        """They must find no partner for any row."""
        if names:
            self.lookups = tuple(lookup for lookup in self.lookups if lookup.name not in names)
            found = dict.fromkeys(names, exp.null())
            self._change_tests(lambda test: with_partners(test, found))

    def _change_tests(self, changed: Callable[[Expr], Expr]) -> None:
        self.rules = [
            rule._replace(test=replace(rule.test, fails=changed(rule.test.fails))) if rule.test else rule
            for rule in self.rules
        ]

    def fails(self, *, broken: bool = True) -> Expr:
        """Whether a row fails. `broken` tells whether the rules that are an ERROR count."""
        rules = (rule for rule in self.rules if not rule.is_warning and (broken or not rule.is_broken))
        tests = [self.is_malformed, *(rule.test.fails for rule in rules if rule.test)]
        return any_of(test for test in tests if test != exp.false())

    def warns(self) -> Expr:
        return any_of(rule.test.fails for rule in self.rules if rule.test and rule.is_warning and not rule.is_broken)

    def marked(self, values: Iterable[Expr], where: Expr | None = None) -> exp.Select:
        """The values as v0, v1 and so on, and an array from which `columns` follow. So each rule is tested once."""
        marks = [_mark([(self.is_malformed, _Mark.FAILED)], _Mark.UNLISTED), *map(self._mark_of, self.rules)]
        return self.query([*named("v", values), exp.alias_(exp.Array(expressions=marks), _MARKS, copy=False)], where)

    def _mark_of(self, rule: RowRule) -> Expr:
        if not rule.test:
            return _mark([], _Mark.SKIPPED)
        cases = [(rule.test.fails, _Mark.WARNED if rule.is_warning else _Mark.FAILED)]
        if self._skips_filtered and rule.test.scope is not None:
            cases.append((negated(rule.test.scope), _Mark.SKIPPED))
        return _mark(cases, _Mark.PASSED)

    def columns(self) -> dict[str, Expr]:
        """By name, as expressions over the rows of `marked`."""
        marks, texts = exp.column(_MARKS), [_MALFORMED_RULE, *(rule.text for rule in self.rules)]

        def listed(least: _Mark, most: _Mark) -> Expr:
            array = exp.Array(expressions=list(map(exp.Literal.string, texts)))
            return self.values.dialect.function("dq_marked_texts", array, marks, least.value, most.value)

        result = "CASE WHEN ARRAY_CONTAINS(:marks, :failed) THEN 'Failed' ELSE 'Passed' END"
        return {
            PASSED: listed(_Mark.PASSED, _Mark.PASSED),
            FAILED: listed(_Mark.WARNED, _Mark.FAILED),
            SKIPPED: listed(_Mark.SKIPPED, _Mark.SKIPPED),
            RESULT: sql(result, marks=marks, failed=_Mark.FAILED.value),
        }

    def data_columns(self) -> list[Column]:
        """Without the flags of an earlier run, as in a quarantine that is checked again."""
        ours = {folded(name) for name in (PASSED, FAILED, SKIPPED, RESULT, MALFORMED)}
        return [column.as_read() for column in self.table.columns if folded(column.name) not in ours]

    def data(self) -> list[Expr]:
        """The values as they were read, under their own names."""
        return [exp.alias_(self.values.stored(column), column.name, quoted=True) for column in self.data_columns()]

    def query(self, columns: Iterable[Expr], where: Expr | None = None) -> exp.Select:
        return joined(select(columns, self.table.view, where), self.lookups, self.values.dialect)

    def keep_partners(self, engine: Engine) -> None:
        """Find each join's partners once. Counted, they are known to be few, and the wide rows need no shuffle."""
        empty = []
        for lookup in self.lookups:
            engine.keep(f"{lookup.name}_partners", lookup.partners)
            if not engine.rows(select([sql("COUNT(*)")], f"{lookup.name}_partners"))[0][0]:
                empty.append(lookup.name)
        self.lookups = tuple(
            replace(lookup, partners=select([exp.Star()], f"{lookup.name}_partners")) for lookup in self.lookups
        )
        self._drop_joins(empty)

    def load_references(self, engine: Engine, *, keep: bool) -> None:
        """Also those of rules that are labelled to skip rows, which may have examples to show."""
        tests = (rule.row_test() for rule in self.bound.rules if rule.has_row_test)
        partners = [lookup.partners for test in tests for lookup in test.lookups]
        views = {node.name for query in partners for node in query.find_all(exp.Table)}
        for table, source in self.bound.sources.items():
            if table is not self.table and table.view in views:
                engine.load(table, source, column_ids(table, partners), keep=keep and not source.is_cheap_to_reread)


def with_partners(test: Expr, found: Mapping[str, Expr]) -> Expr:
    """The test with other values for what some joins find, by their names. NULL stands for no partner."""
    return test.transform(
        lambda node: other.copy() if isinstance(node, exp.Column) and (other := found.get(node.table)) else node
    )


def marked_values(count: int) -> list[Expr]:
    """The columns in which `Flags.marked` gives its values."""
    return [exp.column(f"v{number}") for number in range(count)]


def aliased(values: Iterable[Expr], names: Iterable[str]) -> list[Expr]:
    return [exp.alias_(value, name, quoted=True) for value, name in zip(values, names, strict=True)]


def _mark(cases: Sequence[tuple[Expr, _Mark]], otherwise: _Mark) -> Expr:
    """The mark of the first test that is true."""
    ifs = [exp.If(this=test.copy(), true=exp.Literal.number(mark.value)) for test, mark in cases if test != exp.false()]
    default = exp.Literal.number(otherwise.value)
    return exp.Case(ifs=ifs, default=default) if ifs else default
