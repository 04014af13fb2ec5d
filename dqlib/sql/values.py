"""A column as what a rule compares: a number, a time, text or a key. Text that is none of these reads as NULL."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal

from sqlglot import exp

from dqlib.errors import RuleError
from dqlib.sql.build import Expr, all_of, any_of, is_null, is_present, only_if, sql, try_cast
from dqlib.sql.dates import read_time
from dqlib.sql.dialect import Dialect
from dqlib.sql.schema import NUMERIC, Column, Family, Spelling, Table, family_of

_EXPONENT = "(?:[eE][+-]?[0-9]{1,3})?"
_SPACES = " '\u00a0\u202f\u2019"
MINUS = "\u2212"  # the typographer's
PLAIN_NUMBER = rf" *[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+){_EXPONENT} *"
# By decimal sign: numbers as people write them, and what to take out of them.
WRITTEN_NUMBER = {
    ".": rf" *[+{MINUS}-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[,{_SPACES}][0-9]{{3}})+)(?:\.[0-9]+)? *",
    ",": rf" *[+{MINUS}-]?(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[.{_SPACES}][0-9]{{3}})+)(?:,[0-9]+)?{_EXPONENT} *",
}
THOUSANDS = {".": f"[,{_SPACES}]", ",": f"[.{_SPACES}]"}
_NANOS = "[.][0-9]{6}([0-9]{1,3})"
WIDE_SCALE = 9
WIDE_DECIMAL = f"decimal(38,{WIDE_SCALE})"


def places(number: Decimal) -> int:
    return len(f"{number:f}".partition(".")[2].rstrip("0"))


def number_literal(value: Decimal, family: Family, compared_type: str = "") -> Expr:
    """A double, if no decimal type holds both the number and the values that it is compared with."""
    text = f"{value:f}"
    whole, _, fraction = text.lstrip("-").partition(".")
    precision, scale = map(int, re.findall("[0-9]+", compared_type) or (0, 0))
    if family is Family.FLOAT or max(len(whole), precision - scale) + max(len(fraction), scale) > 38:
        return sql("CAST(:text AS DOUBLE)", text=text)
    size = exp.Literal(this=text.lstrip("-"), is_string=False)  # Literal.number would print -1E-7, which is a double
    return exp.Neg(this=size) if text.startswith("-") else size


def _are_other_dates(ours: Spelling, theirs: Spelling) -> bool:
    """Dates whose order is open are taken to be spelled like others of their shape."""
    if ours.date_doubt or theirs.date_doubt:
        return not all(spelling.date_format and spelling.date_format.count("M") == 2 for spelling in (ours, theirs))
    return ours.date_format != theirs.date_format


def _are_other_numbers(ours: Spelling, theirs: Spelling) -> bool:
    return ours.decimal != theirs.decimal and not ours.number_doubt and not theirs.number_doubt


def _field(column_id: str, path: tuple[str, ...]) -> Expr:
    value: Expr = exp.column(column_id)
    for name in path:
        value = exp.Dot(this=value, expression=exp.to_identifier(name, quoted=True))
    return value


def is_finer_than_sql(column: Column) -> bool:
    """Whether it may hold timestamps with nanoseconds, of which SQL sees only the microseconds."""
    return column.has_nanos or (column.stored_as_text and column.type == "timestamp")


@dataclass(frozen=True)
class Values:
    dialect: Dialect

    def stored(self, column: Column) -> Expr:
        if column.conflict:
            raise RuleError(column.conflict)
        return _field(column.id, column.path)

    def of(self, column: Column) -> Expr:
        """The column in its own type."""
        stored = self.stored(column)
        return self.convert(stored, column.type, column.spelling()) if column.stored_as_text else stored

    def text(self, column: Column) -> Expr:
        if column.family is not Family.TEXT and not column.stored_as_text:
            raise self._wrong_type(column, "text")
        return self.stored(column)

    def number(self, column: Column, *, wide: bool = False) -> tuple[Expr, Family]:
        """The column as numbers, without NaN. `wide` reads text as decimals, for more digits than a double has."""
        if column.family is Family.TEXT:
            digits = self.digits(self.of(column), column.spelling())
            return (
                (try_cast(digits, WIDE_DECIMAL), Family.DECIMAL) if wide else (try_cast(digits, "double"), Family.FLOAT)
            )
        if column.family not in NUMERIC:
            raise self._wrong_type(column, "numbers")
        value = self.of(column)
        if column.type == "float":  # widened directly, 0.1 would become 0.10000000149
            value = sql("CAST(:text AS DOUBLE)", text=self.dialect.shortest_text(value))
        if column.family is Family.DECIMAL and self.may_be_nan(column):
            return self.dialect.function("dq_decimal_without_nan", value), column.family
        return (self.dialect.without_nan(value) if column.family is Family.FLOAT else value), column.family

    def may_be_nan(self, column: Column) -> bool:
        return column.family is Family.FLOAT or (column.family is Family.DECIMAL and self.dialect.DECIMALS_HAVE_NAN)

    def digits(self, text: Expr, spelling: Spelling) -> Expr:
        """Text that is a number, in the one spelling that every engine's cast reads alike."""
        if spelling.number_doubt:
            raise RuleError(spelling.number_doubt)
        plain = self.dialect.matches(text, PLAIN_NUMBER)
        if spelling.decimal is None:
            return only_if(plain, self.dialect.unpadded(text))
        written = only_if(
            self.dialect.matches(text, WRITTEN_NUMBER[spelling.decimal]),
            sql(
                "REPLACE(REPLACE(:text, ',', '.'), :dash, '-')",
                text=self.dialect.replaced(text, THOUSANDS[spelling.decimal]),
                dash=MINUS,
            ),
        )
        if spelling.decimal == ",":
            return written
        return sql("CASE WHEN :plain THEN :text ELSE :written END", plain=plain, text=text, written=written)

    def time(self, column: Column) -> Expr:
        if column.family is Family.TEXT:
            return self.convert(self.of(column), "timestamp", column.spelling())
        if column.family is not Family.TIME:
            raise self._wrong_type(column, "dates")
        return self.dialect.instant(self.of(column), column.type)

    def convert(self, text: Expr, to: str, spelling: Spelling) -> Expr:
        """Text as a value of a Spark type, or NULL if it is none."""
        family = family_of(to)
        if family is Family.TIME:
            if spelling.date_doubt:
                raise RuleError(spelling.date_doubt)
            moment = read_time(self.dialect, text, spelling)
            return moment if to == "timestamp" else try_cast(moment, to)
        if family is Family.BOOLEAN:
            return sql(
                """CASE WHEN LOWER(TRIM(:text)) IN ('true', 't', 'yes', 'y', '1') THEN TRUE
                        WHEN LOWER(TRIM(:text)) IN ('false', 'f', 'no', 'n', '0') THEN FALSE END""",
                text=text,
            )
        if family is Family.INTEGER:  # Spark would cut 1.5 down, and DuckDB round it up
            wide = try_cast(self.digits(text, spelling), WIDE_DECIMAL)
            return only_if(sql(":wide = FLOOR(:wide)", wide=wide), try_cast(wide, to))
        return try_cast(self.digits(text, spelling), to) if family in NUMERIC else text

    def label(self, column: Column) -> Expr:
        """The column as text that is the same on every engine."""
        if column.family is Family.TEXT or column.stored_as_text:
            return self.stored(column)
        if column.family is Family.TIME and column.type != "date":
            return sql("SUBSTRING(:iso, 1, 19)", iso=self.dialect.function("dq_iso_text", self.time(column)))
        return self.dialect.as_text(self.of(column), column.type)

    def group_label(self, column: Column) -> Expr:
        label = self.label(column)
        if column.family is Family.FLOAT and not column.stored_as_text:  # -0.0 equals 0.0, as in a key
            label = sql("CASE WHEN :n = 0 THEN '0.0' ELSE :label END", n=self.of(column), label=label)
        return self.dialect.verbatim(label)

    def key(self, column: Column) -> Expr:
        """The column in a form that can be grouped, hashed and sorted, and that tells all of its values apart."""
        if not is_finer_than_sql(column):
            return self.sql_key(column)
        if column.family is Family.TIME:
            return self._with_nanos(self.of(column), column)
        nanos = self.dialect.json(_field(column.nanos_id, column.path))
        return sql(":value || COALESCE(:nanos, '')", value=self.sql_key(column), nanos=nanos)

    def sql_key(self, column: Column) -> Expr:
        """A key that tells apart only what users' SQL can."""
        if column.family is Family.TEXT:
            return self.dialect.verbatim(self.of(column))
        if column.type.startswith(("map<binary", "map<array", "map<struct")):  # Spark prints such a key's address
            return self.dialect.json(sql("MAP_ENTRIES(:map)", map=self.of(column)))
        return self.dialect.json(self.of(column)) if "<" in column.type else self.of(column)

    def nanos(self, column: Column) -> Expr:
        """What a time has beyond its microseconds, from 0 to 999."""
        found: Expr = exp.null()
        if column.has_nanos:
            found = _field(column.nanos_id, column.path)
        elif column.family is Family.TEXT or column.stored_as_text:
            digits = self.dialect.extract(self.stored(column), _NANOS, 1)
            found = try_cast(sql("SUBSTRING(:digits || '00', 1, 3)", digits=digits), "smallint")
        return sql("CAST(COALESCE(:found, 0) AS SMALLINT)", found=found)

    def _with_nanos(self, time: Expr, column: Column) -> Expr:
        return only_if(is_present(time), sql("STRUCT(:time AS t, :nanos AS n)", time=time, nanos=self.nanos(column)))

    def whole_row(self, table: Table) -> list[Expr]:
        """As it was read: texts that `types` takes for one value, or for none, still tell rows apart."""
        if table.is_text:
            return [exp.column(table.fingerprint_id)]
        return [
            self.key(replace(c, type="string", stored_as_text=False) if c.stored_as_text else c) for c in table.columns
        ]

    def is_malformed(self, table: Table) -> Expr:
        """Whether a row has too many or too few fields, or a value that is not of its declared type."""
        unfit = (
            all_of([is_present(self.stored(column)), is_null(self.of(column))])
            for column in table.columns
            if column.stored_as_text
        )
        return any_of([is_present(exp.column(table.malformed_id)), *unfit] if table.is_text else unfit)

    def comparable(self, left: Column, right: Column) -> tuple[Expr, Expr]:
        """Two columns in one type, to be joined."""
        families = {left.family, right.family}
        if families == {Family.TEXT}:
            first, second = self.alike((self.of(left), left.spelling()), (self.of(right), right.spelling()))
            return self.dialect.verbatim(first), self.dialect.verbatim(second)
        if families & set(NUMERIC):
            wide = Family.FLOAT not in families
            return self._number_or_nan(left, wide), self._number_or_nan(right, wide)
        if Family.TIME in families:
            if is_finer_than_sql(left) or is_finer_than_sql(right):
                return self._with_nanos(self.time(left), left), self._with_nanos(self.time(right), right)
            return self.time(left), self.time(right)
        if families == {Family.TEXT, Family.BOOLEAN}:
            first, second = (self.convert(self.label(column), "boolean", Spelling()) for column in (left, right))
            return first, second
        if len(families) > 1:
            raise RuleError(f'"{left.name}" ({left.type}) cannot be compared with "{right.name}" ({right.type})')
        return self.key(left), self.key(right)

    def alike(self, *texts: tuple[Expr, Spelling]) -> list[Expr]:
        """Two texts in one spelling, if their files have different ones. What cannot be read stays as it is."""
        (_, ours), (_, theirs) = texts
        if ours.holds is theirs.holds is Family.TIME and _are_other_dates(ours, theirs):
            read = [self.dialect.function("dq_iso_text", self.convert(t, "timestamp", of)) for t, of in texts]
        elif ours.holds is theirs.holds is Family.FLOAT and _are_other_numbers(ours, theirs):
            both = "CAST(:double AS STRING) || COALESCE(CAST(:wide AS STRING), '')"  # each keeps other digits
            read = [
                sql(both, double=self.convert(t, "double", of), wide=self.convert(t, WIDE_DECIMAL, of))
                for t, of in texts
            ]
        else:
            return [text for text, _ in texts]
        return [sql("COALESCE(:value, :text)", value=v, text=text) for v, (text, _) in zip(read, texts, strict=True)]

    def _number_or_nan(self, column: Column, wide: bool) -> Expr:
        """A NaN equals a NaN, and no NULL."""
        if column.type == "float":
            return sql("CAST(:text AS DOUBLE)", text=self.dialect.shortest_text(self.of(column)))
        return self.of(column) if column.family in NUMERIC else self.number(column, wide=wide)[0]

    @staticmethod
    def _wrong_type(column: Column, wanted: str) -> RuleError:
        return RuleError(f'the rule needs {wanted}, and "{column.name}" is of type {column.type}')
