"""`--show-failures`: a few rows for each rule that failed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from dqlib.engines.base import Engine
from dqlib.outputs.flags import FAILED, Flags, marked_values
from dqlib.results import Outcome, RuleResult
from dqlib.sql.build import Expr, any_of, select
from dqlib.sql.schema import Column, Family
from dqlib.sql.values import Values


class _Example(NamedTuple):
    values: tuple[str | None, ...]
    rules: tuple[str, ...]
    copy: int  # tells equal rows apart


def examples(engine: Engine, flags: Flags, count: int, verdicts: Sequence[RuleResult]) -> list[dict[str, Any]]:
    """Failed rows, with their values as text. The rules that failed take turns, and other rows fill what is left."""
    failed = [number for number, verdict in enumerate(verdicts) if verdict.result is Outcome.FAIL]
    flags = Flags(flags.bound, despite_label=failed)
    flags.keep_partners(engine)
    of_failed_rules = {
        rule.text: _rows(engine, flags, rule.test.fails, count)
        for number in sorted(failed, key=lambda number: verdicts[number].severity == "warning")
        if (rule := flags.rules[number]).test and not rule.is_broken
    }
    shown = _in_turns(of_failed_rules, count)
    if len(shown) < count:
        shown |= dict.fromkeys(_rows(engine, flags, any_of([flags.fails(broken=False), flags.warns()]), count))
    names = [column.name for column in flags.data_columns()]
    return [{**dict(zip(names, row.values, strict=True)), FAILED: list(row.rules)} for row in list(shown)[:count]]


def _in_turns(rows_by_rule: dict[str, Iterator[_Example]], count: int) -> dict[_Example, None]:
    """The next row is always one of the rule that the fewest rows so far have failed."""
    shown, seen = dict[_Example, None](), Counter[str]()
    while rows_by_rule and len(shown) < count:
        rule = min(rows_by_rule, key=seen.__getitem__)
        if row := next((row for row in rows_by_rule[rule] if row not in shown), None):
            shown[row] = None
            seen.update(row.rules)
        else:
            del rows_by_rule[rule]
    return shown


def _rows(engine: Engine, flags: Flags, where: Expr, count: int) -> Iterator[_Example]:
    """The query runs when the first is asked for."""
    texts = [_text(flags.values, column) for column in flags.data_columns()]
    query = select([*marked_values(len(texts)), flags.columns()[FAILED]], flags.marked(texts, where).limit(count))
    copies = Counter[object]()
    for *values, rules in engine.rows(query):
        row = tuple(values), tuple(rules)
        copies[row] += 1
        yield _Example(*row, copies[row])


def _text(values: Values, column: Column) -> Expr:
    if column.family is Family.TIME and not column.stored_as_text:  # a label ends at the seconds
        return values.dialect.as_text(values.of(column), column.type)
    return values.label(column)
