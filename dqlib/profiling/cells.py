"""The table that all column statistics come from: a row for each distinct value of each column.

One pass counts the values. Each is then read as a number or a time once, however often it occurs, and every later
query reads this table alone. Its columns are c (the column's number), v (the value as text), n (how often it occurs),
x (the value as a number) and t (as seconds since 1970).
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from sqlglot import exp

from dqlib.sql.build import Expr, all_of, one_of, only_if, select, sql, try_cast
from dqlib.sql.measures import grouped
from dqlib.sql.schema import NUMERIC, Column, Family, Spelling, Table
from dqlib.sql.values import Values, is_finer_than_sql

VIEW = "dq_cells"
WIDTH = 64  # columns in one pass: a cell is found by trying each column's number
WHOLE_ROW, MALFORMED = -1, -2  # the numbers under which a text file's rows are counted


def among(numbers: Iterable[int]) -> Expr:
    return one_of(sql("c"), map(exp.convert, numbers))


def _by_column(choices: Mapping[int, Expr]) -> Expr:
    return exp.Case(this=sql("c"), ifs=[exp.If(this=exp.convert(n), true=value) for n, value in choices.items()])


def finite(number: Expr) -> Expr:
    """NULL for a number whose square would overflow."""
    return only_if(sql("ABS(:x) < CAST('1e+140' AS DOUBLE)", x=number), number)


def as_double(values: Values, column: Column) -> Expr:
    return sql("CAST(:x AS DOUBLE)", x=values.number(column)[0])


def spelling_of(column: Column) -> Spelling:
    return column.spelling() if column.family is Family.TEXT else Spelling()


def _as_text(values: Values, column: Column) -> Expr:
    if column.family is Family.TEXT:
        return values.of(column)
    if column.family is Family.TIME and is_finer_than_sql(column):
        return sql(
            """CASE WHEN :nanos = 0 THEN CAST(:time AS STRING)
               ELSE DATE_FORMAT(:time, 'yyyy-MM-dd HH:mm:ss.SSSSSS') || LPAD(CAST(:nanos AS STRING), 3, '0') END""",
            time=values.time(column),
            nanos=values.nanos(column),
        )
    value = values.key(column)
    if column.family is Family.FLOAT:  # -0.0 is 0.0, and -NaN is NaN
        signed = "CASE WHEN :number <> 0 THEN :value ELSE ABS(:value) END"
        return values.dialect.shortest_text(sql(signed, number=values.dialect.without_nan(value), value=value))
    is_plain = column.family is not Family.OTHER and (values.dialect.IS_IN_UTC or column.type != "timestamp")
    text = sql("CAST(:value AS STRING)", value=value) if is_plain else values.dialect.as_text(value, column.type)
    return only_if(sql(":value IS NOT NULL", value=values.of(column)), text)


def _is_no_word(values: Values) -> Expr:
    """A cheap test that spares most text the patterns. Digits, signs and the space sort before the colon."""
    return sql(":text < ':'", text=values.dialect.bytewise(sql("v")))


def _as_number(values: Values, spelling: Spelling | None) -> Expr:
    """Without a spelling, the text is the engine's own for a number."""
    return only_if(_is_no_word(values), try_cast(values.digits(sql("v"), spelling) if spelling else sql("v"), "double"))


def _as_seconds(values: Values, spelling: Spelling) -> Expr:
    moment = values.convert(sql("v"), "timestamp", spelling)
    if not spelling.date_format:
        moment = only_if(all_of([_is_no_word(values), sql("v LIKE '____-%'")]), moment)
    whole = sql("DATE_TRUNC('SECOND', :moment)", moment=moment)
    return sql("CAST(:seconds AS DOUBLE)", seconds=exp.TimeToUnix(this=whole))


def _either(readings: Iterable[tuple[Sequence[int], Expr]]) -> Expr:
    branches = [exp.If(this=among(numbers), true=reading) for numbers, reading in readings]
    return exp.Case(ifs=branches) if branches else sql("CAST(NULL AS DOUBLE)")


def _stacked(values: Values, table: Table, texts: Mapping[int, Expr]) -> exp.Select:
    """A row of c and v for each cell."""
    if values.dialect.name == "spark":  # its cross join would copy the whole row for each cell
        cells = exp.Posexplode(this=exp.Array(expressions=[text.copy() for text in texts.values()]))
        placed = select(
            [exp.Aliases(this=cells, expressions=[exp.to_identifier("place"), exp.to_identifier("v")])], table.view
        )
        numbers = exp.Array(expressions=list(map(exp.convert, texts)))
        return select([sql(":numbers[place] AS c", numbers=numbers), sql("v")], placed)
    places = exp.values([(number,) for number in texts], "dq_places", ["c"])
    return select([sql("c"), exp.alias_(_by_column(texts), "v")], table.view).join(
        places, join_type="cross", copy=False
    )


def _counted_apart(table: Table, texts: Mapping[int, Expr], columns: Mapping[int, Column]) -> exp.Query:
    """A pass for each column, which is faster on DuckDB. Of numbers and times, only the distinct ones become text."""

    def counted(number: int) -> exp.Query:
        column = columns.get(number)
        is_plain = column and column.family is not Family.OTHER and not (column.stored_as_text or column.has_nanos)
        figures = [
            exp.alias_(exp.convert(number), "c"),
            exp.alias_(texts[number], "v", copy=False),
            sql("COUNT(*) AS n"),
        ]
        key = exp.column(column.id) if column and is_plain else exp.Literal.number(2)
        return select(figures, table.view).group_by(key, copy=False)

    def stacked(first: exp.Query, second: exp.Query) -> exp.Query:
        return exp.Union(this=first, expression=second, distinct=False)

    return reduce(stacked, map(counted, texts))


def of_rows(values: Values, table: Table, *, with_hashes: bool) -> dict[int, Expr]:
    """Whether a text file's row is malformed, and its hash. Counting them with the cells spares a second pass."""
    if not table.is_text:
        return {}
    hashes = {WHOLE_ROW: sql("HEX(:row)", row=exp.column(table.fingerprint_id))} if with_hashes else {}
    return {MALFORMED: only_if(values.is_malformed(table), exp.convert("malformed")), **hashes}


def cells(
    values: Values, table: Table, columns: Mapping[int, Column], extras: Mapping[int, Expr], *, apart: bool
) -> exp.Select:
    """`extras` are further texts to be counted, under numbers that no column has."""
    numbers: dict[Spelling | None, list[int]] = defaultdict(list)
    times: dict[Spelling, list[int]] = defaultdict(list)
    for number, column in columns.items():
        spelling = spelling_of(column)
        if column.family in NUMERIC:
            numbers[None].append(number)
        if column.family is Family.TEXT and not spelling.number_doubt:
            numbers[Spelling(decimal=spelling.decimal)].append(number)
        if column.family in (Family.TEXT, Family.TIME) and not spelling.date_doubt:
            form = spelling.date_format if spelling.holds is Family.TIME else None
            times[Spelling(date_format=form, century_start=spelling.century_start)].append(number)

    texts = {number: _as_text(values, column) for number, column in columns.items()} | dict(extras)
    if apart:
        counted = _counted_apart(table, texts, columns)
    else:
        counted = grouped(select([sql("c"), sql("v"), sql("COUNT(*) AS n")], _stacked(values, table, texts)), 2)
    x = _either((of, _as_number(values, spelling)) for spelling, of in numbers.items())
    t = _either((of, _as_seconds(values, spelling)) for spelling, of in times.items())
    read = select([*map(sql, "cvn"), exp.alias_(x, "x"), exp.alias_(t, "t")], counted)
    return select([*map(sql, "cvn"), exp.alias_(finite(sql("x")), "x"), sql("t")], read)
