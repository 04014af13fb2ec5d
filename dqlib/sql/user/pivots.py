"""PIVOT and UNPIVOT, written out as the GROUP BY and the UNION ALL that they stand for."""

from functools import reduce

from sqlglot import exp

from dqlib.errors import RuleError
from dqlib.sql.build import Expr


def without_pivot(source: Expr) -> Expr:
    """A qualified subquery with a pivot as a plain one. Any other source stays as it is."""
    if not source.args.get("pivots"):
        return source
    [pivot, *more] = source.args["pivots"]
    [field, *more_fields] = pivot.args["fields"]
    if more or more_fields or not isinstance(source, exp.Subquery) or isinstance(field.this, exp.Tuple):
        raise RuleError("a pivot is supported only on a subquery, and for one column")
    rows = exp.Subquery(this=source.this.copy(), alias=source.args["alias"].copy())
    used = {column.name for column in pivot.find_all(exp.Column)}
    kept = [name for name in source.this.named_selects if name not in used]
    build = _unpivoted if pivot.args.get("unpivot") else _pivoted
    return exp.Subquery(this=build(pivot, field, rows, kept), alias=exp.TableAlias(this=exp.to_identifier(pivot.alias)))


def _call(name: str, *arguments: Expr) -> Expr:
    return exp.Anonymous(this=name, expressions=list(arguments))


def _selected(names: list[str], values: dict[str, Expr], rows: exp.Subquery) -> exp.Select:
    columns = {name: exp.column(name, rows.alias) for name in names} | values
    return exp.Select(
        expressions=[exp.alias_(v, name) for name, v in columns.items()], from_=exp.From(this=rows.copy())
    )


def _pivoted(pivot: Expr, field: Expr, rows: exp.Subquery, kept: list[str]) -> exp.Query:
    cells = []
    for choice in field.expressions:
        is_chosen = exp.NullSafeEQ(this=field.this.copy(), expression=choice.unalias().copy())
        for aggregate in pivot.expressions:
            value = exp.Filter(this=aggregate.unalias().copy(), expression=exp.Where(this=is_chosen.copy()))
            cells.append(_call("if", _call("bool_or", is_chosen.copy()), value, exp.null()))
    query = _selected(kept, dict(zip((name.name for name in pivot.args["columns"]), cells, strict=True)), rows)
    return query.group_by(*(exp.column(name, rows.alias) for name in kept)) if kept else query


def _unpivoted(pivot: Expr, field: Expr, rows: exp.Subquery, kept: list[str]) -> exp.Query:
    parts: list[exp.Query] = []
    for choice in field.expressions:
        value = choice.unalias() if isinstance(choice, exp.Alias) else choice
        labelled = {field.this.name: exp.Literal.string(choice.output_name), pivot.expressions[0].name: value.copy()}
        part = _selected(kept, labelled, rows)
        parts.append(part if pivot.args.get("include_nulls") else part.where(_call("isnotnull", value.copy())))
    return reduce(lambda left, right: exp.Union(this=left, expression=right, distinct=False), parts)
