"""What engines spell or do differently. Operators and clauses are trees, which sqlglot prints for each of them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

from sqlglot import ErrorLevel, exp
from sqlglot.errors import SqlglotError

from dqlib.errors import BEYOND_THE_ENGINE, USE_SPARK, RuleError, unsupported
from dqlib.sql.build import Expr, all_of, filled, is_native, native, sql, try_cast

# All aggregates that a rule can ask for. Each must mean the same in every dialect that has it.
AggregateName = Literal["count", "sum", "min", "max", "stddev_pop", "var_pop", "corr", "percentile"]
ShapeName = Literal["exact_skewness", "exact_kurtosis"]  # only where HAS_EXACT_MOMENTS


class MissingTemplate(RuleError):
    pass


class Dialect(ABC):
    name: str  # sqlglot's
    KEEPS_LETTER_CASE = True  # of columns' names
    CAN_EXTRACT = True  # a pattern's groups
    NAN_IS_GREATEST = True  # and equal to itself, as in Spark
    IS_IN_UTC = True
    END_OF_TEXT = ""  # what `verbatim` appends
    DECIMALS_HAVE_NAN = False
    GREATEST_SKIPS_NULL = True
    NULL_SPOILS_A_ROW = False  # so that (1, NULL) is not known to differ from (2, 3)
    GROUP_REFERENCE = "${}"  # how a replacement names a group
    # Templates for `native`. Under the name of one of Spark's functions stands what has the same meaning, and
    # sql/user/functions defines the others in terms of these. A function that is in neither place is refused.
    FUNCTIONS: Mapping[str, str]
    TYPES: Mapping[str, str] = {}  # by Spark's name, where the engine has another
    MISSING_AGGREGATES: Mapping[str, str] = {}  # and what a message calls each
    HAS_EXACT_MOMENTS = False
    CAN_SET_ASIDE = False  # columns for later passes, while it scans
    MOST_NODES: int | None = None  # in the expressions of one scan
    is_ansi = False  # Spark in ANSI mode, which fails where the SQL must give NULL, and makes other implicit casts

    def print(self, tree: Expr, *, pretty: bool = False) -> str:
        def printed(node: Expr, pretty: bool = False) -> str:
            return node.sql(self.name, copy=False, unsupported_level=ErrorLevel.RAISE, comments=False, pretty=pretty)

        try:
            holder = exp.Paren(this=tree.copy())
            nodes = list(holder.this.dfs())
            for node in reversed(nodes):  # children first
                if is_native(node):
                    template, *arguments = node.expressions
                    node.replace(exp.Var(this=filled(template.name, list(map(printed, arguments)))))
                elif (changed := self.spelled(node)) is not node:
                    node.replace(changed)
            # For Spark, sqlglot would move the CTEs under a root to its top, where equal names clash.
            has_ctes = any(isinstance(node, exp.With) for node in nodes)
            return printed(holder.this if has_ctes else holder.this.pop(), pretty)
        except RecursionError:
            raise RuleError("the SQL nests too deeply") from None
        except (SqlglotError, ValueError) as error:
            raise RuleError(f"not supported on this engine: {str(error).splitlines()[0]}; {USE_SPARK}") from None

    def spelled(self, node: Expr) -> Expr:
        """A node of any statement in a form that sqlglot prints rightly for this engine."""
        return node

    def function(self, name: str, *arguments: Expr | str | int) -> Expr:
        if name not in self.FUNCTIONS:
            raise MissingTemplate(unsupported(name.removeprefix("dq_").replace("_", " ")))
        return native(self.FUNCTIONS[name], *arguments)

    def cast(self, value: Expr, spark_type: str) -> Expr:
        """The engine's own cast, which fails on a value that does not fit."""
        return native(f"CAST(:a AS {self.TYPES.get(spark_type, spark_type.upper())})", value)

    def failing_if(self, condition: Expr, value: Expr, reason: str = BEYOND_THE_ENGINE) -> Expr:
        return self.function("dq_failing_if", condition, value, reason)

    def as_text(self, value: Expr, spark_type: str) -> Expr:
        """A value as Spark casts it to a string."""
        if spark_type.startswith("timestamp"):
            digits = self.function("rtrim", "0", self.function("dq_iso_text", value))
            return self.function("rtrim", ".", digits)
        if (name := f"dq_{spark_type}_as_text") in self.FUNCTIONS:
            return self.function(name, value)
        return self.cast(value, "string")

    def lower(self, text: Expr) -> Expr:
        return self.function("lower" if "lower" in self.FUNCTIONS else "dq_lower", text)

    def shortest_text(self, number: Expr) -> Expr:
        """A float or a double in the fewest digits that tell it from its neighbours."""
        return self.cast(number, "string")

    def widened_dividend(self, number: Expr, scale: int) -> Expr:
        """A decimal whose quotient has this many places after the point, rounded half up, or many more."""
        return self.cast(number, f"decimal(38,{scale})")

    def string(self, text: str) -> Expr:
        return exp.Literal.string(text)

    def bytewise(self, text: Expr) -> Expr:
        """Text that is compared and ordered by its bytes, as in Spark, whatever its collation."""
        return text

    def finds_javas_matches(self, pattern: str) -> bool:
        """Whether the engine extracts and replaces the same parts of a text as Java does."""
        return True

    @abstractmethod
    def matches(self, text: Expr, pattern: str, *, whole: bool = True) -> Expr:
        """Whether a Java pattern matches all of the text, or any part of it."""

    @abstractmethod
    def pattern(self, java: str) -> str:
        """A Java pattern as the engine's functions that extract, replace and split must be given it."""

    def extract(self, text: Expr, pattern: str, group: int) -> Expr:
        """What a group of the pattern matched, or an empty string."""
        return sql("REGEXP_EXTRACT(:text, :pattern, :n)", text=text, pattern=self.pattern(pattern), n=group)

    def replaced(self, text: Expr, pattern: str, by: str = "") -> Expr:
        """Each match of the pattern replaced. `by` names groups as $1 to $9, and has no backslash."""
        by = re.sub(r"\$([0-9])", lambda group: self.GROUP_REFERENCE.format(group[1]), by)
        return self.function("dq_replace_matches", text, self.pattern(pattern), by)

    def shape(self, text: Expr) -> Expr:
        """The text with 9 for each digit, and A and a for each run of capital and small letters."""
        for pattern, sign in (("[0-9]", "9"), ("[A-Z]+", "A"), ("[a-z]+", "a")):
            text = sql("REGEXP_REPLACE(:text, :pattern, :sign)", text=text, pattern=self.pattern(pattern), sign=sign)
        return text

    def without_nan(self, number: Expr) -> Expr:
        return sql("NULLIF(:number, CAST('NaN' AS DOUBLE))", number=number)

    def percentile(self, number: Expr, share: Expr) -> Expr:
        return sql("PERCENTILE(:number, :share)", number=number, share=share)

    def count(self, test: Expr) -> Expr:
        return sql("COUNT(CASE WHEN :test THEN 1 END)", test=test)

    def require_aggregate(self, function: AggregateName | ShapeName) -> None:
        if self.HAS_EXACT_MOMENTS and function in get_args(ShapeName):
            return
        if function not in get_args(AggregateName):
            raise RuleError(f'there is no aggregate "{function}"; there are {", ".join(get_args(AggregateName))}')
        if function in self.MISSING_AGGREGATES:
            raise unsupported(self.MISSING_AGGREGATES[function])

    def aggregate(self, function: AggregateName | ShapeName, arguments: Sequence[Expr]) -> Expr:
        self.require_aggregate(function)
        if function == "count":
            return self.count(arguments[0]) if arguments else sql("COUNT(*)")
        if function == "percentile":
            return self.percentile(*arguments)
        # The others have the SQL standard's name on every engine.
        return exp.Anonymous(this=function.upper(), expressions=[argument.copy() for argument in arguments])

    def moment(self, iso: Expr) -> Expr:
        """Text in ISO's shape as a timestamp, or NULL if the calendar has no such day."""
        return try_cast(iso, "timestamp")

    def instant(self, time: Expr, spark_type: str) -> Expr:
        """A date or a time as a timestamp. Without a zone, it is UTC."""
        return sql("CAST(:time AS TIMESTAMP)", time=time)

    def start_of_day(self, instant: Expr) -> Expr:
        return sql("CAST(CAST(:instant AS DATE) AS TIMESTAMP)", instant=instant)

    def zoned_moment(self, iso: Expr) -> Expr:
        """The same for text that may end in a zone's name. Of an hour that occurs twice, it gives the first."""
        return self.moment(iso)

    def unpadded(self, number: Expr) -> Expr:
        """The text of a number, without the spaces that the engine's casts would not take."""
        return number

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
