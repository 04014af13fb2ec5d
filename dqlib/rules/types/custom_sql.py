"""CustomSql: a query that gives one number, or the rows that are good."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from dqlib.dqdl import Rule
from dqlib.dqdl.signature import Signature
from dqlib.errors import RuleError
from dqlib.rules.check import Check, Observation, significant
from dqlib.rules.definition import Parameters, rule_type
from dqlib.rules.subject import Subject
from dqlib.sql.build import Expr, named, select
from dqlib.sql.measures import Measured, Query
from dqlib.sql.schema import Column, Family
from dqlib.sql.user.types import FLOAT, Type
from dqlib.sql.values import WIDE_DECIMAL

_NO_NUMBER = "with a condition, the query must give one row with one number"


def _mistakes(rule: Rule) -> Iterator[str]:
    if rule.condition and rule.threshold:
        yield "CustomSql takes a condition or a threshold, not both"


@rule_type(
    "CustomSql",
    Signature('"select count(*) from primary" > 0', where=False, threshold=True, optional_condition=True),
    parameters=Parameters.QUERY,
    needs_rows=False,
    per_group=False,
    row_verdicts=lambda rule: rule.condition is None,
    metrics=("Compliance",),
    lint=_mistakes,
)
def custom_sql(subject: Subject) -> Check:
    bound = subject.context.binder.query(subject.name)
    query = subject.uses(bound)
    assert isinstance(query, exp.Query)
    subject.users_sql.append(query)
    if subject.rule.condition or subject.only_records:
        return _one_number(subject, query, bound.columns)
    return _good_rows(subject, query, bound.columns)


def _one_number(subject: Subject, query: exp.Query, columns: Sequence[tuple[str, Type]]) -> Check:
    if len(columns) != 1 or columns[0][1].is_interval:  # which other engines than Spark hold as a number
        raise RuleError(_NO_NUMBER)
    [(name, kind)] = columns
    number: Expr = exp.column(name, quoted=True)
    if kind == FLOAT:  # a warehouse would send fewer digits
        number = subject.dialect.cast(number, "double")
    elif kind.is_file_text and kind.spelling.holds is Family.FLOAT:
        number = subject.values.convert(number, WIDE_DECIMAL, kind.spelling)
    rows = subject.ask(Query(select([number], query.copy()).limit(2)))

    def observe(measured: Measured) -> Observation:
        match measured[rows]:
            case [(None,)]:
                raise RuleError("the query gave NULL; coalesce(..., 0) would make that 0")
            case [(float() as value,)] if not math.isnan(value):
                figure: int | float | Decimal = value if value.is_integer() else significant(value, 14)
            case [(int() | Decimal() as value,)] if not isinstance(value, bool) and not math.isnan(value):
                figure = value
            case _:
                raise RuleError(_NO_NUMBER)
        return Observation({"Dataset.*.CustomSQL": figure})

    return Check(observe)


def _key_pair(subject: Subject, name: str, kind: Type) -> tuple[Expr, Expr]:
    """A column of the table and the query's column of its name, in one form."""
    try:
        column = subject.table.column(name)
    except RuleError as error:
        advice = "without a condition, the query must give only columns of primary, such as its key"
        raise RuleError(f"{advice}: {error}") from None
    if kind.family in (column.family, Family.OTHER):
        given = replace(column, id=name, stored_as_text=False)
        ours, theirs = subject.values.sql_key(column), subject.values.sql_key(given)
    else:
        ours, theirs = subject.values.comparable(column, Column(name, str(kind), id=name))
    for identifier in theirs.find_all(exp.Identifier):
        identifier.set("quoted", True)
    return ours, theirs


def _good_rows(subject: Subject, query: exp.Query, columns: Sequence[tuple[str, Type]]) -> Check:
    ours, theirs = zip(*(_key_pair(subject, name, kind) for name, kind in columns), strict=True)
    partners = select(named("k", theirs), query.copy()).distinct()
    lookup = subject.context.lookup(partners, ours, [True] * len(columns), users_query=query)
    rows = subject.count()
    check = subject.share_of_rows(
        "Dataset.*.CustomSQL.Compliance", lookup.found, "the query does not give the row", lookups=(lookup,)
    )

    def observe(measured: Measured) -> Observation:
        if not measured[rows]:
            raise RuleError("the table has no rows")
        return check.observe(measured)

    return Check(observe, check.row_test)
