"""Traces a user's query back to the rows that it gives, since its columns may be a key that several rows share."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from dqlib.engines.base import Engine
from dqlib.errors import QueryError
from dqlib.sql.build import Expr, named, select
from dqlib.sql.measures import Lookup

_CARRIED = "dq_row"


def traced(engine: Engine, lookup: Lookup, view: str, row: Sequence[Expr]) -> Lookup | None:
    """A join that finds just the rows behind the lookup's partners. `row` tells all rows of the view apart.

    None if the query's rows do not come from single rows of the view, as with `max(id)`.
    """
    if lookup.users_query is None:
        return None
    query = lookup.users_query.copy()
    partners = select(named("k", _carried(len(row))), query).distinct(copy=False)
    _carry(query, view, row, {cte.alias: cte.this for cte in query.find_all(exp.CTE)})
    try:
        engine.verify(partners)
    except QueryError:
        return None
    return Lookup(f"{lookup.name}_rows", partners, tuple(row), (True,) * len(row))


def _carried(count: int, origin: str | None = None) -> list[Expr]:
    return [exp.column(f"{_CARRIED}{number}", origin, quoted=True) for number in range(count)]


def _carry(query: Expr, view: str, row: Sequence[Expr], ctes: Mapping[str, Expr]) -> None:
    """Adds the row to the query's columns, and to those of the queries between it and the view."""
    if isinstance(query, exp.Subquery | exp.SetOperation):
        for side in filter(None, (query.this, query.args.get("expression"))):
            _carry(side, view, row, ctes)
    elif isinstance(query, exp.Select) and f"{_CARRIED}0" not in query.named_selects:  # a CTE may be read twice
        values = _row_in(query, view, row, ctes)
        query.select(*named(_CARRIED, values), copy=False)
        if query.args.get("group"):
            query.group_by(*(value.copy() for value in values), copy=False)


def _row_in(query: exp.Select, view: str, row: Sequence[Expr], ctes: Mapping[str, Expr]) -> list[Expr]:
    """From the first of the query's tables that has it. NULLs if none has, as on one side of an EXCEPT."""
    for clause in filter(None, [query.args.get("from_"), *query.args.get("joins", ())]):
        origin = clause.this
        inner, others = _resolved(origin, ctes)
        if isinstance(inner, exp.Table) and inner.name == view:
            return [_qualified(part, origin.alias_or_name) for part in row]
        if _reads(inner, view, others):
            _carry(inner, view, row, others)
            if origin.alias_column_names:
                for column in _carried(len(row)):
                    origin.args["alias"].append("columns", column.this)
            return _carried(len(row), origin.alias_or_name)
    return [exp.null() for _ in row]


def _resolved(origin: Expr, ctes: Mapping[str, Expr]) -> tuple[Expr, Mapping[str, Expr]]:
    """The query of the CTE that a table names, if any, and the CTEs which that may read in turn."""
    if not isinstance(origin, exp.Table) or origin.name not in ctes:
        return origin, ctes
    return ctes[origin.name], {name: query for name, query in ctes.items() if name != origin.name}


def _reads(query: Expr, view: str, ctes: Mapping[str, Expr]) -> bool:
    tables = list(query.find_all(exp.Table))
    if any(table.name == view for table in tables):
        return True
    resolved = (_resolved(table, ctes) for table in tables if table.name in ctes)
    return any(_reads(inner, view, others) for inner, others in resolved)


def _qualified(value: Expr, alias: str) -> Expr:
    copy = value.copy()
    for column in copy.find_all(exp.Column):
        column.set("table", exp.to_identifier(alias, quoted=True))
    return copy
