"""How DuckDB's SQL differs from Spark's."""

import re
from collections.abc import Sequence

from sqlglot import exp

from dqlib.engines.duckdb import functions
from dqlib.errors import USE_SPARK
from dqlib.sql.build import Expr, sql
from dqlib.sql.dialect import Dialect
from dqlib.sql.regex.reader import UnsupportedPattern
from dqlib.sql.regex.translation import translate


class DuckDB(Dialect):
    name = "duckdb"
    GROUP_REFERENCE = "\\{}"
    FUNCTIONS = functions.FUNCTIONS
    TYPES = {"string": "VARCHAR", "timestamp_ntz": "TIMESTAMP"}
    HAS_EXACT_MOMENTS = True
    CAN_SET_ASIDE = True
    MOST_NODES = 6000  # each has a vector in each thread, and planning takes more than linear time
    PYTHON_MATCH, PYTHON_SHAPE = "dq_python_match", "dq_python_shape"

    def matches(self, text: Expr, pattern: str, *, whole: bool = True) -> Expr:
        translation = translate(pattern, "whole" if whole else "find")
        if translation.re2 is not None:
            return sql("REGEXP_MATCHES(:text, :pattern)", self.name, text=text, pattern=translation.re2)
        try:
            re.compile(translation.python)
        except (re.error, OverflowError) as error:
            raise UnsupportedPattern(f"the pattern is not supported on this engine ({error}); {USE_SPARK}") from None
        return sql(f"{self.PYTHON_MATCH}(:text, :pattern)", text=text, pattern=translation.python)

    def pattern(self, java: str) -> str:
        re2 = translate(java, "capture").re2
        if re2 is None:
            raise UnsupportedPattern(
                f"extracting with $, \\b or a look-around is not supported on this engine; {USE_SPARK}"
            )
        return re2

    def shape(self, text: Expr) -> Expr:
        return sql(f"{self.PYTHON_SHAPE}(:text)", text=text)

    def percentile(self, number: Expr, share: Expr) -> Expr:
        return sql("QUANTILE_CONT(:number, :share)", self.name, number=number, share=share)

    def passes_for(self, functions: Sequence[str]) -> int:
        return 1 if set(functions) <= {"count", "sum", "min", "max", "percentile"} else 2  # numpy sums the powers

    def count(self, test: Expr) -> Expr:
        counted = exp.Anonymous(this="COUNT_IF", expressions=[test.copy()])  # twice as fast, but NULL for no rows
        return exp.Coalesce(this=counted, expressions=[exp.Literal.number(0)])

    def zoned_moment(self, iso: Expr) -> Expr:
        return self.function("dq_zoned_moment", iso)

    def as_text(self, value: Expr, spark_type: str) -> Expr:
        if (digits := re.fullmatch(r"decimal\(([0-9]+),\1\)", spark_type)) and digits[1] != "38":  # or 0.5 is .5
            value = self.cast(value, f"decimal(38,{digits[1]})")
        return super().as_text(value, spark_type)
