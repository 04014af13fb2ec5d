"""What a test gives for rows of which only the NULLs and the bounds are known."""

import operator
import re
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from typing import Any

from sqlglot import exp

from dqlib.sql.build import Expr
from dqlib.sql.schema import Extent

_EXACT_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")  # 1e3 is a double
_ORDERS: dict[type, Callable[[Any, Any], Any]] = {
    exp.GT: operator.gt,
    exp.GTE: operator.ge,
    exp.LT: operator.lt,
    exp.LTE: operator.le,
}

Truth = bool | None
Cases = Mapping[str, Sequence[Extent | None]]  # each column's values in each set of rows; None where they are NULL


class MustRead(Exception):
    pass


def truths(test: Expr, cases: Cases) -> list[Truth]:
    """For each set of rows, what the test gives for all of them alike."""
    test = test.unnest()
    if isinstance(test, exp.Boolean):
        return [bool(test.this)] * len(next(iter(cases.values())))
    if isinstance(test, exp.Not):
        return [None if inner is None else not inner for inner in truths(test.this, cases)]
    if isinstance(test, exp.Coalesce):
        parts = zip(*(truths(part, cases) for part in (test.this, *test.expressions)), strict=True)
        return [next((truth for truth in of_case if truth is not None), None) for of_case in parts]
    if isinstance(test, exp.And | exp.Or):
        sides = zip(truths(test.left, cases), truths(test.right, cases), strict=True)
        return [_connected(of_case, decisive=isinstance(test, exp.Or)) for of_case in sides]
    if not isinstance(test.this, exp.Column) or test.this.name not in cases:
        raise MustRead
    column = cases[test.this.name]
    if isinstance(test, exp.Is) and isinstance(test.expression, exp.Null):
        return [(values is None) != bool(test.args.get("negate")) for values in column]
    limits = limits_of(test)
    if isinstance(test, exp.In):
        return [values and _is_listed(values, limits) for values in column]
    return [values and _compared(values, _ORDERS[type(test)], limits[0]) for values in column]


def limits_of(test: Expr) -> list[Decimal | float]:
    """The numbers with which a comparison compares."""
    if isinstance(test, exp.In) and test.expressions:
        return list(map(_number, test.expressions))
    if type(test) in _ORDERS:
        return [_number(test.expression)]
    raise MustRead


def _number(literal: Expr) -> Decimal | float:
    is_double = isinstance(literal, exp.Cast) and literal.to.this is exp.DataType.Type.DOUBLE and literal.this.is_string
    if not _EXACT_NUMBER.fullmatch(text := literal.this.name if is_double else literal.sql()):
        raise MustRead
    return float(text) if is_double else Decimal(text)


def _connected(sides: Sequence[Truth], *, decisive: bool) -> Truth:
    if decisive in sides:
        return decisive
    return None if None in sides else not decisive


def _bounds(values: Extent, limit: Decimal | float) -> Sequence[Decimal | float]:
    """Beside a double, an engine would round the other side to a double."""
    if not values.bounds or isinstance(values.bounds[0], float) != isinstance(limit, float):
        raise MustRead
    return values.bounds


def _compared(values: Extent, compare: Callable[[Any, Any], Any], limit: Decimal | float) -> bool:
    low, high = (bool(compare(bound, limit)) for bound in _bounds(values, limit))
    if low != high:
        raise MustRead
    return low


def _is_listed(values: Extent, limits: Sequence[Decimal | float]) -> bool:
    is_listed = False
    for limit in limits:
        low, high = _bounds(values, limit)
        is_listed |= low <= limit <= high
    if is_listed and low != high:
        raise MustRead
    return is_listed
