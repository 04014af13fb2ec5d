"""Glue's four row-level columns."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from dqlib.dqdl.model import is_warning
from dqlib.engines.base import Engine
from dqlib.errors import RuleError
from dqlib.evaluation import Evaluation
from dqlib.planner import column_ids, joined
from dqlib.rules.definition import RowTest
from dqlib.sql.build import Expr, all_of, any_of, negated, select, sql
from dqlib.sql.schema import Column, folded

PASSED, FAILED, SKIPPED = "DataQualityRulesPass", "DataQualityRulesFail", "DataQualityRulesSkip"
RESULT = "DataQualityEvaluationResult"
MALFORMED = "DataQualityMalformedRow"
_MALFORMED_RULE = "MalformedRowCount = 0"


class Flags:
    """The verdicts of each row, as expressions over `self.query`'s table."""

    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation, self.table = evaluation, evaluation.table
        self.tests: list[tuple[str, RowTest | None, bool]] = [
            (
                bound.rule.text(),
                bound.row_test() if bound.has_row_test else None,
                is_warning(evaluation.ruleset.labels_of(bound.rule)),
            )
            for bound in evaluation.rules
        ]
        if self.table.is_text and not any(leaf.rule.type == "MalformedRowCount" for leaf in evaluation.leaves):
            # A row whose fields may have slipped is never passed on as good. It is listed only where it fails.
            self.is_malformed = evaluation.context.values.is_malformed(self.table)
        else:
            self.is_malformed = exp.false()
        self.lookups = tuple(dict.fromkeys(lookup for _, test, _ in self.tests if test for lookup in test.lookups))

    def fails(self, *, with_lookups: bool = True) -> Expr:
        tests = [test for _, test, is_warned in self.tests if test and not is_warned]
        return any_of([self.is_malformed, *(test.fails for test in tests if with_lookups or not test.lookups)])

    def worth_showing(self) -> Expr:
        """Rows that fail a rule or a warning. An ERROR fails every row, and so points to none."""
        tests = (
            test.fails
            for bound, (_, test, _) in zip(self.evaluation.rules, self.tests, strict=True)
            if test and not any(isinstance(leaf.check, RuleError) for leaf in bound.leaves)
        )
        return any_of([self.is_malformed, *tests])

    def columns(self, as_text: bool = False) -> list[Expr]:
        skips = self.evaluation.options.filtered_rows == "skipped"
        passed, failed, skipped = [], [(_MALFORMED_RULE, self.is_malformed)], []
        for text, test, _ in self.tests:
            scope = test.scope if test and skips else None
            if test:
                passed.append((text, all_of([scope, negated(test.fails)])))
                failed.append((text, test.fails))
            if not test or scope is not None:
                skipped.append((text, exp.true() if scope is None else negated(scope)))
        lists = {PASSED: _texts(passed), FAILED: _texts(failed), SKIPPED: _texts(skipped)}
        columns = {
            name: sql("CAST(TO_JSON(:list) AS STRING)", list=texts) if as_text else texts
            for name, texts in lists.items()
        }
        columns[RESULT] = sql("CASE WHEN :fails THEN 'Failed' ELSE 'Passed' END", fails=self.fails())
        return [exp.alias_(value, name, quoted=True) for name, value in columns.items()]

    def data_columns(self) -> list[Column]:
        """Without the flags of an earlier run, as in a quarantine that is checked again."""
        ours = {folded(name) for name in (PASSED, FAILED, SKIPPED, RESULT, MALFORMED)}
        return [column.as_read() for column in self.table.columns if folded(column.name) not in ours]

    def data(self, as_text: bool = False) -> list[Expr]:
        """The values as they were read, under their own names."""
        values = self.evaluation.context.values
        return [
            exp.alias_(
                values.sql_key(column) if as_text and "<" in column.type else values.stored(column),
                column.name,
                quoted=True,
            )
            for column in self.data_columns()
        ]

    def query(self, columns: Iterable[Expr], where: Expr | None = None) -> exp.Select:
        return joined(select(columns, self.table.view, where), self.lookups, self.evaluation.context.dialect)

    def keep_partners(self, engine: Engine) -> None:
        """Find each join's partners once. Counted, they are known to be few, and the wide rows need no shuffle."""
        for lookup in self.lookups:
            engine.keep(f"{lookup.name}_partners", lookup.partners)
            engine.rows(select([sql("COUNT(*)")], f"{lookup.name}_partners"))
        self.lookups = tuple(
            replace(lookup, partners=select([exp.Star()], f"{lookup.name}_partners")) for lookup in self.lookups
        )

    def load_references(self, engine: Engine, *, keep: bool) -> None:
        partners = [lookup.partners for lookup in self.lookups]
        views = {node.name for query in partners for node in query.find_all(exp.Table)}
        for table, source in self.evaluation.sources.items():
            if table is not self.table and table.view in views:
                engine.load(table, source, column_ids(table, partners), keep=keep and not source.is_cheap_to_reread)


def _texts(entries: Sequence[tuple[str, Expr]]) -> Expr:
    """The list of those texts whose condition is true."""
    items = [sql("CASE WHEN :test THEN :text ELSE '' END", test=test, text=text) for text, test in entries]
    return sql("ARRAY_REMOVE(:items, '')", items=exp.Array(expressions=items or [exp.convert("")]))
