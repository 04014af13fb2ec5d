"""The few things that a rule can ask for. Equal measures are taken once."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlglot import exp

from dqlib.errors import RuleError
from dqlib.sql.build import Expr, all_of, is_present, select, sql
from dqlib.sql.dialect import AggregateName, Dialect, ShapeName
from dqlib.sql.elements import Elements
from dqlib.sql.schema import Family, Table

GroupKey = tuple[str | None, ...]  # () for a whole table
COUNTS_OF = "counts of"


@dataclass(frozen=True)
class Lookup:
    """A left join that tells whether a row has a partner. The partners are distinct, so no row is multiplied."""

    name: str
    partners: exp.Query  # with the columns k0, k1...
    keys: tuple[Expr, ...]
    null_matches: tuple[bool, ...]  # for each key
    finds_repeats: bool = False  # the partners are the keys that the table itself has more than once
    users_query: exp.Query | None = None  # if the partners are its rows

    @property
    def found(self) -> Expr:
        return is_present(exp.column("found", self.name))


@dataclass(frozen=True)
class Aggregate:
    """One value for a table or for each group. "count" counts the rows for which its argument is true, or all."""

    table: Table
    function: AggregateName | ShapeName
    arguments: tuple[Expr, ...] = ()
    lookups: tuple[Lookup, ...] = ()
    by: tuple[Expr, ...] = ()
    beside: "Aggregate | None" = None  # a sum to which this one is added, so that its own last digits may not matter


class KeyCounts(NamedTuple):
    rows: int = 0
    distinct: int = 0
    once: int = 0  # keys that occur in one row
    n_ln_n: float = 0  # summed over the keys' counts; only on request


@dataclass(frozen=True)
class Frequencies:
    table: Table
    key: tuple[Expr, ...]
    where: Expr | None = None
    with_entropy: bool = False
    by: tuple[Expr, ...] = ()

    @property
    def is_integer(self) -> bool:
        [first, *more] = self.key
        column = self.table.by_id.get(first.name) if isinstance(first, exp.Column) and not more else None
        return column is not None and column.family is Family.INTEGER


@dataclass(frozen=True)
class Query:
    """The rows of a query, which must be few."""

    query: exp.Query
    by: tuple[()] = ()


@dataclass(frozen=True)
class Files:
    """Some files, oldest first, each mapped to its checksum or to None. No engine takes this measure."""

    origin: Table | str  # the table that was read from them, or a path as a rule has it
    pattern: str | None = None  # only those in whose location it is found
    latest: int | None = None  # only so many of the newest
    matches_first: bool = False  # apply the pattern before `latest`
    algorithm: str | None = None  # hashlib's name of the checksum; without one, no file is read
    skips_unique_sizes: bool = False  # read only the files that may have a copy
    by: tuple[()] = ()


EngineMeasure = Aggregate | Frequencies | Query
Measure = EngineMeasure | Files
MeasuredValues = dict[Measure, dict[GroupKey, Any] | RuleError]


@dataclass(frozen=True)
class Measured:
    """The measures' values for one group."""

    values: Mapping[Measure, dict[GroupKey, Any] | RuleError]
    group: GroupKey = ()

    def __getitem__(self, measure: Measure) -> Any:
        by_group = self.values[measure]
        if isinstance(by_group, RuleError):
            raise by_group
        value = by_group.get(self.group if measure.by else ())
        if value is None and isinstance(measure, Frequencies):
            return KeyCounts()
        if value is None and isinstance(measure, Aggregate) and measure.function == "count":
            return 0
        return value


def joined(query: exp.Select, lookups: Iterable[Lookup], dialect: Dialect) -> exp.Select:
    for lookup in lookups:
        partners = select([exp.Star(), sql("1 AS found")], lookup.partners.copy()).subquery(lookup.name, copy=False)
        tests: list[Expr] = []
        null_safe: list[tuple[Expr, Expr]] = []
        for number, (ours, null_matches) in enumerate(zip(lookup.keys, lookup.null_matches, strict=True)):
            theirs = exp.column(f"k{number}", lookup.name)
            if null_matches:
                null_safe.append((ours, theirs))
            else:
                tests.append(sql(":ours = :theirs", ours=ours, theirs=theirs))
        if null_safe:
            tests.append(dialect.same_or_both_null(null_safe, has_equality=bool(tests)))
        query = query.join(partners, on=all_of(tests), join_type="left", copy=False)
    return query


def grouped(query: exp.Select, count: int) -> exp.Select:
    """The query grouped by its first columns."""
    return query.group_by(*(exp.Literal.number(n + 1) for n in range(count)), copy=False) if count else query


def value_counts(query: exp.Select, column: str) -> exp.Select:
    """Marks a subquery whose last column is a count for the values of the others, so that those of parts add up.

    If the last of these values is text, it is a cell of the named column, and the privacy rule applies to it.
    """
    query.meta[COUNTS_OF] = column
    return query


def column_ids(table: Table, trees: Iterable[Expr]) -> list[str]:
    """The table's columns that the trees use; at least one, since rows cannot be counted without."""
    used = {column.name for tree in trees for column in tree.find_all(exp.Column)}
    plain = sorted(used & table.places.keys(), key=table.places.__getitem__)
    ids = [*plain, *(name for name in table.element_ids.values() if name in used)] or table.ids[:1]
    return [*ids, table.file_id] if table.file_id in used else ids


def trees_of(measure: Measure) -> Iterator[Expr]:
    if isinstance(measure, Aggregate | Frequencies) and isinstance(measure.table, Elements):
        yield measure.table.array
    if isinstance(measure, Query):
        yield measure.query
    elif isinstance(measure, Frequencies):
        yield from (*measure.by, *measure.key)
        if measure.where is not None:
            yield measure.where
    elif isinstance(measure, Aggregate):
        yield from (*measure.by, *measure.arguments)
        yield from (tree for lookup in measure.lookups for tree in (lookup.partners, *lookup.keys))
