"""What engines spell or do differently. Everything else is Spark SQL, which sqlglot prints for each of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from dqlib.errors import USE_SPARK, RuleError, unsupported
from dqlib.sql.backtracking import SHORT_TEXT, for_java
from dqlib.sql.build import Expr, all_of, sql, try_cast
from dqlib.sql.duckdb_functions import with_sparks_meaning
from dqlib.sql.regex import translate
from dqlib.sql.regex_reader import UnsupportedPattern


class Dialect(ABC):
    name: str  # sqlglot's
    KEEPS_LETTER_CASE = True  # of columns' names
    CAN_EXTRACT = True  # a pattern's groups

    def print(self, tree: Expr, *, pretty: bool = False) -> str:
        try:
            return tree.sql(self.name, unsupported_level=ErrorLevel.RAISE, comments=False, pretty=pretty)
        except RecursionError:
            raise RuleError("the SQL nests too deeply") from None
        except (SqlglotError, ValueError) as error:
            raise RuleError(f"not supported on this engine: {str(error).splitlines()[0]}; {USE_SPARK}") from None

    @abstractmethod
    def matches(self, text: Expr, pattern: str, *, whole: bool = True) -> Expr:
        """Whether a Java pattern matches all of the text, or any part of it."""

    @abstractmethod
    def pattern(self, java: str) -> str:
        """A Java pattern as the engine's functions that extract, replace and split must be given it."""

    def extract(self, text: Expr, pattern: str, group: int) -> Expr:
        """What a group of the pattern matched, or an empty string."""
        return sql("REGEXP_EXTRACT(:text, :pattern, :n)", text=text, pattern=self.pattern(pattern), n=group)

    def remove(self, text: Expr, pattern: str) -> Expr:
        return sql("REGEXP_REPLACE(:text, :pattern, '')", text=text, pattern=self.pattern(pattern))

    def without_nan(self, number: Expr) -> Expr:
        return sql("NULLIF(:number, CAST('NaN' AS DOUBLE))", number=number)

    def percentile(self, number: Expr, share: Expr) -> Expr:
        return sql("PERCENTILE(:number, :share)", number=number, share=share)

    def count(self, test: Expr) -> Expr:
        return sql("COUNT(CASE WHEN :test THEN 1 END)", test=test)

    def aggregate(self, function: str, arguments: Sequence[Expr]) -> Expr:
        if function == "count":
            return self.count(arguments[0]) if arguments else sql("COUNT(*)")
        if function == "percentile":
            return self.percentile(*arguments)
        return exp.Anonymous(this=function.upper(), expressions=[argument.copy() for argument in arguments])

    def moment(self, iso: Expr) -> Expr:
        """Text in ISO's shape as a timestamp, or NULL if the calendar has no such day."""
        return try_cast(iso, "timestamp")

    def verbatim(self, text: Expr) -> Expr:
        """Text in a form whose trailing blanks count in a comparison."""
        return text

    def json(self, nested: Expr) -> Expr:
        return sql("TO_JSON(:nested)", nested=nested)

    def same_or_both_null(self, pairs: Sequence[tuple[Expr, Expr]], *, has_equality: bool) -> Expr:
        """A join's condition. `has_equality` tells whether the join also has a plain =."""
        return all_of(sql(":ours <=> :theirs", ours=ours, theirs=theirs) for ours, theirs in pairs)

    def compact(self, key: Sequence[Expr], *, is_integer: bool = False) -> tuple[Expr, ...]:
        """A key in the form in which the engine counts it fastest."""
        return tuple(key)

    def passes_for(self, functions: Sequence[str]) -> int:
        """How often the engine goes over a table to compute these aggregates."""
        return 1

    def adapt(self, node: Expr) -> Expr:
        """A node of a user's Spark SQL, changed where sqlglot's printing alone would change its meaning."""
        return node


class Spark(Dialect):
    name = "spark"
    SCAN_WIDTH = 90  # aggregates in one pass; Spark generates no code for a plan of over 100 columns

    def matches(self, text: Expr, pattern: str, *, whole: bool = True) -> Expr:
        usual, safe = for_java(pattern, "whole" if whole else "find")
        if usual == safe:
            return sql(":text RLIKE :usual", text=text, usual=usual)
        either = "CASE WHEN OCTET_LENGTH(:text) > :short THEN :text RLIKE :safe ELSE :text RLIKE :usual END"
        return sql(either, text=text, short=SHORT_TEXT, safe=safe, usual=usual)

    def pattern(self, java: str) -> str:
        return for_java(java, "capture").usual

    def json(self, nested: Expr) -> Expr:
        form = "yyyy-MM-dd'T'HH:mm:ss.SSSSSS"  # the default ends at milliseconds
        options = sql("MAP('timestampFormat', :zoned, 'timestampNTZFormat', :form)", zoned=f"{form}XXX", form=form)
        return exp.Anonymous(this="TO_JSON", expressions=[nested.copy(), options])

    def compact(self, key: Sequence[Expr], *, is_integer: bool = False) -> tuple[Expr, ...]:
        """128 bits, or 64 for an integer, which xxhash64 maps one to one."""
        # It skips NULLs, so (NULL, 'a') and ('a', NULL) would collide without the flags.
        parts = [*(sql(":part IS NULL", part=part) for part in (key if key[1:] else ())), *key]
        return tuple(
            exp.Anonymous(this="XXHASH64", expressions=[exp.Literal.number(seed), *(part.copy() for part in parts)])
            for seed in ((1,) if is_integer else (1, 2))
        )

    def passes_for(self, functions: Sequence[str]) -> int:
        return 1 + (len(functions) > self.SCAN_WIDTH) + bool(set(functions) - {"count"})

    def adapt(self, node: Expr) -> Expr:
        if isinstance(node, exp.Log) and node.this.is_number and node.this.name in ("2", "10"):
            return exp.Anonymous(this=f"LOG{node.this.name}", expressions=[node.expression])  # LOG(10, 1000) is below 3
        return node


class Foreign(Dialect):
    """An engine other than Spark, for which users' Spark SQL is translated."""

    GROUP_REFERENCE = r"\\\1"  # how a replacement names a group

    def adapt(self, node: Expr) -> Expr:
        if isinstance(node, exp.Anonymous):
            raise RuleError(f"the function {node.name} is unknown, or not supported on this engine; {USE_SPARK}")
        if isinstance(node, exp.Like | exp.ILike) and not isinstance(node.parent, exp.Escape):
            return exp.Escape(this=node.copy(), expression=exp.Literal.string("\\"))  # Spark's default
        if isinstance(node, exp.RegexpReplace) and (replacement := node.args.get("replacement")):
            if not replacement.is_string or "\\" in replacement.name:
                raise unsupported("a replacement other than text and $1 to $9")
            node.set("replacement", exp.Literal.string(re.sub(r"\$([0-9])", self.GROUP_REFERENCE, replacement.name)))
        return node


class DuckDB(Foreign):
    name = "duckdb"
    PYTHON_MATCH = "dq_python_match"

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

    def percentile(self, number: Expr, share: Expr) -> Expr:
        return sql("QUANTILE_CONT(:number, :share)", self.name, number=number, share=share)

    def count(self, test: Expr) -> Expr:
        counted = exp.Anonymous(this="COUNT_IF", expressions=[test.copy()])  # twice as fast, but NULL for no rows
        return exp.Coalesce(this=counted, expressions=[exp.Literal.number(0)])

    def adapt(self, node: Expr) -> Expr:
        return with_sparks_meaning(super().adapt(node))
