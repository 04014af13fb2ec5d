"""From measures to formulas, and which measures can have states at all."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

from sqlglot import exp

from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.plan import Scan, Tally
from dqlib.engines.states.aggregates import VALUES
from dqlib.engines.states.formulas import KEYS, Formula
from dqlib.engines.states.value_counts import ValueCounts
from dqlib.sql.build import Expr, only_if, select, sql
from dqlib.sql.elements import Elements
from dqlib.sql.measures import Aggregate, Frequencies, Lookup, joined, trees_of
from dqlib.sql.schema import Table

_DIALECT = DuckDB()

PartMeasure = Aggregate | Frequencies | ValueCounts


def table_of(measure: PartMeasure) -> Table:
    """The table whose files are read for it."""
    return measure.table.parent if isinstance(measure.table, Elements) else measure.table


def trees_in(measure: PartMeasure) -> Iterable[Expr]:
    return [measure.query] if isinstance(measure, ValueCounts) else trees_of(measure)


def joined_views(measure: PartMeasure) -> set[str]:
    if isinstance(measure, ValueCounts):
        return set()
    return {node.name for tree in trees_of(measure) for node in tree.find_all(exp.Table)}


def obstacle(measure: Aggregate | Frequencies, joinable: Collection[str]) -> str | None:
    """Why it does not follow from the states of parts. The `joinable` views can be had beside each part."""
    if isinstance(measure, Aggregate) and measure.function == "percentile":
        return "an exact quantile needs all values"
    views = joined_views(measure)
    if table_of(measure).view in views or any(tree.find(exp.Window) for tree in trees_of(measure)):
        return "it compares rows with one another"
    return None if views <= set(joinable) else "it joins a reference that is large or not in files"


def of_counts(counts: ValueCounts, *, is_stored: bool) -> Formula:
    return Formula(VALUES, (counts.column,) if is_stored and counts.column else (), _DIALECT.print(counts.query))


@lru_cache(1024)
def _printed_once(tree: Expr) -> str:
    """Equal rules on equal schemas give equal trees."""
    return _DIALECT.print(tree)


def _printed(trees: Iterable[Expr]) -> tuple[str, ...]:
    return tuple(map(_printed_once, trees))


def _rows(view: str, lookups: Sequence[Lookup]) -> str:
    if not lookups:
        return view
    return _DIALECT.print(joined(select([exp.Star()], view), lookups, _DIALECT)).removeprefix("SELECT * FROM ")


def of_scan(scan: Scan) -> dict[Aggregate, Formula]:
    rows, by = _rows(scan.view, scan.lookups), _printed(scan.by)
    formulas: dict[Aggregate, Formula] = {}
    for measure in sorted(scan.arguments, key=lambda measure: measure.beside is not None):
        beside = formulas.get(measure.beside) if measure.beside else None
        formulas[measure] = Formula(measure.function, _printed(scan.arguments[measure]), rows, by, beside)
    return {measure: formulas[measure] for measure in scan.arguments}


def of_parts(scan: Scan) -> dict[Aggregate, Formula]:
    """Each formula stands alone, so that no other rule has a part in its identity.

    It has only its own joins. Nor is a sum rounded beside a larger one, which other parts may cancel.
    """
    return {measure: _alone(measure, scan) for measure in scan.arguments}


def _alone(measure: Aggregate, scan: Scan) -> Formula:
    names = {lookup.name: f"dq_own{number}" for number, lookup in enumerate(measure.lookups)}

    def renamed(node: exp.Expression) -> exp.Expression:
        if isinstance(node, exp.Column) and node.table in names:
            return exp.column(node.name, names[node.table])
        return node

    def all_renamed(trees: Sequence[Expr]) -> tuple[Expr, ...]:
        return tuple(tree.transform(renamed) for tree in trees) if names else tuple(trees)

    lookups = [replace(lookup, name=names[lookup.name], keys=all_renamed(lookup.keys)) for lookup in measure.lookups]
    arguments = _printed(all_renamed(scan.arguments[measure]))
    return Formula(measure.function, arguments, _rows(scan.view, lookups), _printed(scan.by))


def of_tally(tally: Tally, *, is_stored: bool) -> dict[Frequencies, Formula]:
    """An integer is its own hash, unless that is stored, where it must not give the value away."""
    formulas = {}
    for measure, (key, where) in tally.keys.items():
        if measure.is_integer and not tally.by and not is_stored:
            hashed = sql("CAST(:key AS BIGINT)", key=key[0])
        else:
            # A sort key has the same bytes for values that GROUP BY takes for equal, and for no others.
            # The empty text keeps it a BLOB: DuckDB makes a BIGINT of one that fits, as a date's does.
            values = (*tally.by, *key, exp.convert(""))
            parts = [part for value in values for part in (value.copy(), exp.convert("ASC NULLS LAST"))]
            hashed = exp.Anonymous(
                this="MD5_NUMBER", expressions=[exp.Anonymous(this="CREATE_SORT_KEY", expressions=parts)]
            )
        formulas[measure] = Formula(KEYS, _printed([only_if(where, hashed)]), tally.view, _printed(tally.by))
    return formulas
