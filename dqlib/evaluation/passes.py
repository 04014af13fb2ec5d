"""Packs measures into the fewest passes over the data."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from dqlib.engines.plan import Plan, Scan, TableRead, Tally
from dqlib.evaluation.shortcuts import known_values
from dqlib.sql.build import Expr, named, select
from dqlib.sql.dialect import Dialect
from dqlib.sql.elements import Elements
from dqlib.sql.measures import Aggregate, EngineMeasure, Frequencies, Query, column_ids, trees_of
from dqlib.sql.schema import Table

_MAX_NARROW_COLUMNS = 100  # past this, Spark's code generation gives up, and keeping the source's columns is faster


def pack(
    measures: Iterable[EngineMeasure],
    read_once: Mapping[Table, bool],
    dialect: Dialect,
    *,
    takes_shortcuts: bool = True,
) -> Plan:
    """`read_once` tells for each table whether reading it again would cost more than keeping it."""
    asked = dict.fromkeys(measures)
    known = known_values(asked, dialect) if takes_shortcuts else {}
    distinct = [measure for measure in asked if measure not in known]
    trees = [tree for measure in distinct for tree in trees_of(measure)]
    result = Plan(known, queries=[measure for measure in distinct if isinstance(measure, Query)])
    _add_passes_over_elements(result, [measure for measure in distinct if not isinstance(measure, Query)], dialect)
    by_name = [node.name for tree in (*trees, *result.views.values()) for node in tree.find_all(exp.Table)]
    for table, is_read_once in read_once.items():
        own = [measure for measure in distinct if not isinstance(measure, Query) and measure.table is table]
        if not own and table.view not in by_name:
            continue
        read = TableRead(table, column_ids(table, trees))
        scans, tallies = _passes(own, table.view, dialect)
        needs_columns = table.view in by_name or any(scan.lookups for scan in scans)
        passes = sum(dialect.passes_for([measure.function for measure in scan.arguments]) for scan in scans)
        passes += sum(len(tally.keys) for tally in tallies)
        if is_read_once and needs_columns:
            read.is_kept = True
        elif is_read_once and passes > 1 and dialect.CAN_SET_ASIDE and scans:
            is_first_enough = dialect.passes_for([measure.function for measure in scans[0].arguments]) == 1
            later: list[Scan | Tally] = [*scans[1 if is_first_enough else 0 :], *tallies]
            read.later_ids = column_ids(table, (tree for step in later for tree in step.trees()))
        elif is_read_once and passes > 1:
            read.is_kept = not _narrow(read, scans, tallies)
        result.reads.append(read)
        result.scans += scans
        result.tallies += tallies
    return result


def _add_passes_over_elements(plan: Plan, measures: Sequence[Aggregate | Frequencies], dialect: Dialect) -> None:
    for table in dict.fromkeys(measure.table for measure in measures):
        if isinstance(table, Elements):
            own = [measure for measure in measures if measure.table is table]
            used = column_ids(table.parent, (tree for measure in own for tree in trees_of(measure)))
            plan.views[table.view] = table.query(used, dialect)
            scans, tallies = _passes(own, table.view, dialect)
            plan.scans += scans
            plan.tallies += tallies


def _passes(measures: Sequence[Aggregate | Frequencies], view: str, dialect: Dialect) -> tuple[list[Scan], list[Tally]]:
    scans: dict[tuple[tuple[Expr, ...], bool], Scan] = {}
    keys: dict[tuple[Expr, ...], dict[Frequencies, tuple[tuple[Expr, ...], Expr | None]]] = defaultdict(dict)
    for measure in measures:
        if isinstance(measure, Frequencies):
            keys[measure.by][measure] = dialect.compact(measure.key, is_integer=measure.is_integer), measure.where
            continue
        scan = scans.setdefault((measure.by, bool(measure.lookups)), Scan(view, measure.by, {}))
        scan.arguments[measure] = measure.arguments
        scan.lookups = tuple(dict.fromkeys([*scan.lookups, *measure.lookups]))
    pieces = [piece for scan in scans.values() for piece in _in_pieces(scan, dialect.MOST_NODES)]
    return pieces, [Tally(view, by, of_group) for by, of_group in keys.items()]


def _in_pieces(scan: Scan, most_nodes: int | None) -> list[Scan]:
    """The aggregates of one column stay together, so that few columns are read twice."""
    if most_nodes is None or scan.lookups:
        return [scan]
    by_column: dict[str, list[Aggregate]] = defaultdict(list)
    sizes = Counter[str]()
    for measure, arguments in scan.arguments.items():
        nodes = [node for tree in arguments for node in tree.walk()]
        column = next((measure.table.origin_of(node.name) for node in nodes if isinstance(node, exp.Column)), "")
        by_column[column].append(measure)
        sizes[column] += len(nodes)
    if sizes.total() <= most_nodes:
        return [scan]
    pieces, room = list[Scan](), 0
    for column, measures in by_column.items():
        if not pieces or sizes[column] > room:
            pieces.append(replace(scan, arguments={}))
            room = most_nodes
        pieces[-1].arguments |= {measure: scan.arguments[measure] for measure in measures}
        room -= sizes[column]
    return pieces


def _narrow(read: TableRead, scans: Sequence[Scan], tallies: Sequence[Tally]) -> bool:
    """Point the passes at a table of just what they aggregate. False if that table would be too wide."""
    inputs = [
        *(tree for scan in scans for tree in scan.trees()),
        *(tree for tally in tallies for tree in tally.trees()),
    ]
    computed = list(dict.fromkeys(tree for tree in inputs if tree.find(exp.Column)))
    if not 0 < len(computed) <= _MAX_NARROW_COLUMNS:
        return False
    read.narrow = select(named("e", computed), read.table.view)
    columns = {tree: exp.column(f"e{number}") for number, tree in enumerate(computed)}

    def renamed(trees: Iterable[Expr]) -> tuple[Expr, ...]:
        return tuple(columns.get(tree, tree) for tree in trees)

    for scan in scans:
        scan.view, scan.by = read.narrow_view, renamed(scan.by)
        scan.arguments = {measure: renamed(arguments) for measure, arguments in scan.arguments.items()}
    for tally in tallies:
        tally.view, tally.by = read.narrow_view, renamed(tally.by)
        tally.keys = {m: (renamed(key), where and columns.get(where, where)) for m, (key, where) in tally.keys.items()}
    return True
