"""Small builders. Users' text enters a tree only as a literal or an identifier, never as SQL."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import cache

import sqlglot
from sqlglot import exp

Expr = exp.Expr

_NATIVE = "DQ_NATIVE"
_PLACE = re.compile(r"(?<![:\w]):([a-f])\b")


@cache
def _parsed(template: str, dialect: str) -> Expr:
    return sqlglot.parse_one(template, read=dialect)


def bracketed(node: Expr) -> Expr:
    needs_brackets = isinstance(node, exp.Binary | exp.Predicate | exp.Not | exp.Neg) and not isinstance(node, exp.Dot)
    return exp.Paren(this=node) if needs_brackets else node


def sql(template: str, dialect: str = "spark", /, **values: Expr | str | int) -> Expr:
    """One of our own templates with its :placeholders filled. A str becomes a string literal."""
    holder = exp.Paren(this=_parsed(template, dialect).copy())
    for placeholder in list(holder.find_all(exp.Placeholder)):
        placeholder.replace(bracketed(exp.convert(values[placeholder.name], copy=True)))
    tree: Expr = holder.this.pop()
    return tree


def native(template: str, *arguments: Expr | str | int) -> Expr:
    """One of our own templates in an engine's own SQL, which is printed as it stands. :a, :b... are the arguments.

    A template that is no call and no CASE must bring its own brackets.
    """
    given = (bracketed(exp.convert(argument, copy=True)) for argument in arguments)
    return exp.Anonymous(this=_NATIVE, expressions=[exp.Literal.string(template), *given])


def is_native(node: Expr) -> bool:
    return isinstance(node, exp.Anonymous) and node.this == _NATIVE


def filled(template: str, arguments: list[str]) -> str:
    return _PLACE.sub(lambda place: arguments[ord(place[1]) - ord("a")], template)


def _with_copies(tree: Expr) -> Iterator[tuple[Expr, int]]:
    """Each node, and how often it is printed, since a template may have an argument several times."""
    waiting = [(tree, 1)]
    while waiting:
        node, copies = waiting.pop()
        yield node, copies
        if is_native(node):
            template, *arguments = node.expressions
            uses = Counter(_PLACE.findall(template.name))
            waiting += [(arguments[ord(place) - ord("a")], copies * count) for place, count in uses.items()]
        else:
            waiting += [(child, copies) for child in node.iter_expressions()]


def printed_size(tree: Expr) -> int:
    return sum(copies for _, copies in _with_copies(tree))


def times_printed(tree: Expr, variable: str) -> int:
    return sum(copies for node, copies in _with_copies(tree) if isinstance(node, exp.Var) and node.name == variable)


def _balanced(connector: type[exp.And | exp.Or], terms: list[Expr]) -> Expr:
    # A chain over thousands of columns would overflow the stack, here and in Spark.
    if len(terms) == 1:
        return terms[0].copy()
    left, right = (_balanced(connector, half) for half in (terms[: len(terms) // 2], terms[len(terms) // 2 :]))
    return connector(this=bracketed(left), expression=bracketed(right))


def all_of(terms: Iterable[Expr | None]) -> Expr:
    return _balanced(exp.And, [term for term in terms if term is not None] or [exp.true()])


def any_of(terms: Iterable[Expr]) -> Expr:
    return _balanced(exp.Or, list(terms) or [exp.false()])


def is_null(value: Expr) -> Expr:
    return sql(":value IS NULL", value=value)


def is_present(value: Expr) -> Expr:
    return sql(":value IS NOT NULL", value=value)


def is_true(predicate: Expr) -> Expr:
    is_never_null = isinstance(predicate.this if isinstance(predicate, exp.Not) else predicate, exp.Is)
    return predicate.copy() if is_never_null else sql("COALESCE(:predicate, FALSE)", predicate=predicate)


def negated(predicate: Expr) -> Expr:
    if isinstance(predicate, exp.Not) and isinstance(predicate.this, exp.Is):
        return predicate.this.copy()
    return sql("NOT :predicate", predicate=predicate)


def only_if(predicate: Expr | None, value: Expr) -> Expr:
    return value if predicate is None else sql("CASE WHEN :p THEN :value END", p=predicate, value=value)


def one_of(value: Expr, choices: Iterable[Expr]) -> Expr:
    listed = [choice.copy() for choice in choices]
    return exp.In(this=bracketed(value.copy()), expressions=listed) if listed else exp.false()


def try_cast(value: Expr, to: str) -> Expr:
    return exp.TryCast(this=value.copy(), to=exp.DataType.build(to, dialect="spark"), safe=True)


def timestamp(moment: datetime) -> Expr:
    return sql("CAST(:text AS TIMESTAMP)", text=moment.astimezone(UTC).isoformat(" "))


def named(prefix: str, values: Iterable[Expr]) -> list[Expr]:
    """The values under the names prefix0, prefix1 and so on."""
    return [exp.alias_(value, f"{prefix}{number}") for number, value in enumerate(values)]


def select(values: Iterable[Expr], source: str | exp.Query, where: Expr | None = None) -> exp.Select:
    origin = exp.table_(source) if isinstance(source, str) else source.subquery("dq_rows", copy=False)
    query = exp.Select(expressions=list(values)).from_(origin, copy=False)
    return query if where is None else query.where(where.copy(), copy=False)
