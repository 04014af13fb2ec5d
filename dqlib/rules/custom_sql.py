"""CustomSql: a query that gives one number, or the rows that are good."""

import math
from dataclasses import replace
from decimal import Decimal

from sqlglot import exp

from dqlib.errors import RuleError
from dqlib.rules.definition import Check, Observation, Subject, rule_type, significant
from dqlib.rules.measures import Measured, Query
from dqlib.sql.build import named, select
from dqlib.sql.parsing import normal_form


@rule_type("CustomSql", needs_rows=False, per_group=False, row_level=lambda rule: rule.condition is None)
def custom_sql(subject: Subject) -> Check:
    if subject.rule.condition and subject.rule.threshold:
        raise RuleError("CustomSql takes a condition or a threshold, not both")
    query = subject.context.binder.query(subject.name)
    subject.users_sql.append(query)
    return _one_number(subject, query) if subject.rule.condition or subject.only_records else _good_rows(subject, query)


def _one_number(subject: Subject, query: exp.Query) -> Check:
    rows = subject.ask(Query(select([exp.Star()], query.copy()).limit(2)))

    def observe(measured: Measured) -> Observation:
        match measured[rows]:
            case [(None,)]:
                raise RuleError("the query gave NULL; coalesce(..., 0) would make that 0")
            case [(float() as value,)] if not math.isnan(value):
                figure: int | float | Decimal = value if value.is_integer() else significant(value, 14)
            case [(int() | Decimal() as value,)] if not isinstance(value, bool):
                figure = value
            case _:
                raise RuleError("with a condition, the query must give one row with one number")
        return Observation({"Dataset.*.CustomSQL": figure}, subject.rule.condition)

    return Check(observe, definition=normal_form(subject.name))


def _good_rows(subject: Subject, query: exp.Query) -> Check:
    names = query.named_selects
    try:
        columns = [subject.table.column(name) for name in names]
    except RuleError as error:
        advice = "without a condition, the query must give only columns of primary, such as its key"
        raise RuleError(f"{advice}: {error}") from None
    # The query's columns are compared as the table's own are.
    given = (replace(column, id=name, stored_as_text=False) for column, name in zip(columns, names, strict=True))
    theirs = [subject.values.sql_key(column) for column in given]
    for identifier in (identifier for key in theirs for identifier in key.find_all(exp.Identifier)):
        identifier.set("quoted", True)
    partners = select(named("k", theirs), query.copy()).distinct()
    lookup = subject.context.lookup(partners, list(map(subject.values.sql_key, columns)), [True] * len(columns))
    rows = subject.count()
    check = subject.share_of_rows(
        "Dataset.*.CustomSQL.Compliance", lookup.found, "the query does not give the row", lookups=(lookup,)
    )

    def observe(measured: Measured) -> Observation:
        if not measured[rows]:
            raise RuleError("the table has no rows")
        return check.observe(measured)

    return Check(observe, check.row_test, normal_form(subject.name))
