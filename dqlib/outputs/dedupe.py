"""Removes duplicates from the table in the engine: whole rows first, then each key in turn."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from dqlib.engines.base import Engine
from dqlib.outputs.flags import Flags, with_partners
from dqlib.outputs.tracing import traced
from dqlib.results import Removal
from dqlib.sql.build import Expr, all_of, any_of, is_null, is_present, named, only_if, select, sql
from dqlib.sql.measures import Lookup, grouped, joined
from dqlib.sql.schema import Column


def dedupe(engine: Engine, flags: Flags, ids: Sequence[str], keys: Sequence[Sequence[Column]]) -> list[Removal]:
    """`ids` are the columns that the engine holds."""
    table, values = flags.table, flags.values
    whole_row = values.whole_row(table)
    # Files have no order that both engines know, so the values choose among rows that are equally good.
    malformed = [exp.column(table.malformed_id)] if table.is_text else []
    by_value = [*map(values.key, table.columns), *malformed, *whole_row]
    row = engine.dialect.compact(whole_row)
    own = {lookup.name: rows for lookup in flags.lookups if keys and (rows := traced(engine, lookup, table.view, row))}
    preference = list(dict.fromkeys([*_best_first(flags, own), *by_value]))

    removals: list[Removal] = []
    for columns in ([], *keys):
        parts = list(map(values.key, columns))
        # As in IsUnique, rows without a key are not duplicates of each other. Nor are texts that `types` cannot read.
        has_key = any_of(map(is_present, parts)) if columns else None
        if len(columns) > 1:
            parts += [only_if(is_null(values.of(c)), values.stored(c)) for c in columns if c.stored_as_text]
        key, repeated = parts or whole_row, f"dq_repeated{len(removals)}"
        engine.keep(repeated, _repeated(table.view, engine.dialect.compact(key), has_key))
        [(surplus,)] = engine.rows(select([sql("COALESCE(SUM(n - 1), 0)")], repeated))
        if surplus and columns:
            lookups = [*(_across(key, lookup) for lookup in flags.lookups), *own.values()]
            _keep_first_of_each(engine, table.view, ids, repeated, key, preference, lookups)
        elif surplus:
            _keep_first_of_each(engine, table.view, ids, repeated, key, key[:1], [])
        removals.append(Removal(key=[column.name for column in columns], removed_rows=int(surplus)))
    # Spark cannot push a correlated EXISTS through the union that the table has become.
    if any(removal.removed_rows for removal in removals) and any_of([flags.fails(), flags.warns()]).find(exp.Exists):
        engine.keep(table.view, select(map(exp.column, ids), table.view))
    return removals


def _best_first(flags: Flags, own: Mapping[str, Lookup]) -> list[Expr]:
    """Tests that the row to keep should not meet, the gravest first. `own` has the traced lookups, by their names."""
    fails = flags.fails(broken=False)
    # Another row's key may go with a later step. A row may have a partner only in a duplicate, which will go.
    surely = with_partners(fails, {lookup.name: exp.null() for lookup in flags.lookups if lookup.finds_repeats})
    own_partners = {name: only_if(rows.found, exp.convert(1)) for name, rows in own.items()}
    probably, warns = (with_partners(test, own_partners) for test in (fails, flags.warns()))
    return [surely, probably, warns]


def _across(key: Sequence[Expr], lookup: Lookup) -> Lookup:
    """Rows that share the key will be one row, so a value that only they have does not count as repeated."""
    if not lookup.finds_repeats:
        return lookup
    assert isinstance(lookup.partners, exp.Select)
    fields = [exp.PropertyEQ(this=exp.to_identifier(f"p{n}"), expression=part.copy()) for n, part in enumerate(key)]
    several = sql("COUNT(DISTINCT :key) > 1", key=exp.Struct(expressions=fields))
    return replace(lookup, partners=lookup.partners.having(several, append=False))


def _repeated(view: str, key: Sequence[Expr], where: Expr | None) -> exp.Select:
    counted = select([*named("k", key), sql("COUNT(*) AS n")], view, where)
    return grouped(counted, len(key)).having("COUNT(*) > 1")


def _keep_first_of_each(
    engine: Engine,
    view: str,
    ids: Sequence[str],
    repeated: str,
    key: Sequence[Expr],
    order: Sequence[Expr],
    lookups: Sequence[Lookup],
) -> None:
    """Only the repeated keys' rows are sorted and kept anew. They are usually few."""
    matches = all_of(
        sql(":ours <=> :theirs", ours=part, theirs=exp.column(f"k{n}", repeated))
        for n, part in enumerate(engine.dialect.compact(key))
    )
    rank = exp.Window(
        this=exp.RowNumber(),
        partition_by=[part.copy() for part in key],
        order=exp.Order(
            expressions=[exp.Ordered(this=v.copy(), nulls_first=False) for v in order if v.find(exp.Column)]
        ),
    )
    ranked = select([*map(exp.column, ids), exp.alias_(rank, "dq_rank")], view).join(repeated, on=matches)
    ranked = joined(ranked, lookups, engine.dialect)
    firsts = f"{repeated}_firsts"
    engine.keep(firsts, select(map(exp.column, ids), ranked, sql("dq_rank = 1")))
    singles = select(map(exp.column, ids), view, is_null(exp.column("n", repeated)))
    singles = singles.join(repeated, on=matches, join_type="left")
    engine.redefine(view, singles.union(select(map(exp.column, ids), firsts), distinct=False))
