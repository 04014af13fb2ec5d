"""How Spark spells what the rules need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from sqlglot import exp

from dqlib.engines.plan import Scan
from dqlib.sql.build import Expr, is_null, native, sql
from dqlib.sql.dialect import AggregateName, Dialect, ShapeName
from dqlib.sql.measures import Aggregate
from dqlib.sql.regex.backtracking import SHORT_TEXT, for_java

SCAN_WIDTH = 90  # aggregates in one pass; Spark generates no code for a plan of over 100 columns
# The aggregates that Deequ takes as fast and as exactly as Spark does, and those that Spark can observe in its pass.
ANALYZERS = {"count": "Compliance", "stddev_pop": "StandardDeviation", "corr": "Correlation"}
_OBSERVABLE = {"min", "max", "sum", "var_pop"}
_LENIENT_CORRELATION = (
    "TRY_DIVIDE(COVAR_POP(:a, :b), "
    "STDDEV_POP(CASE WHEN :b IS NOT NULL THEN :a END) * STDDEV_POP(CASE WHEN :a IS NOT NULL THEN :b END))"
)


class Spark(Dialect):
    name = "spark"
    FUNCTIONS = {
        "lower": "LOWER(:a)",
        "rtrim": "RTRIM(:a, :b)",
        "unix_micros": "UNIX_MICROS(:a)",
        "dq_like": "(:a LIKE :b ESCAPE :c)",
        "dq_iso_text": "DATE_FORMAT(:a, 'yyyy-MM-dd HH:mm:ss.SSSSSS')",
        "dq_replace_matches": "REGEXP_REPLACE(:a, :b, :c)",
        "dq_failing_if": "CASE WHEN :a THEN RAISE_ERROR(:c) ELSE :b END",
        "map_values": "MAP_VALUES(:a)",
        "dq_flatten": "FLATTEN(:a)",
        "dq_explode": "EXPLODE(:a)",
        "dq_each": "TRANSFORM(:a, :b -> :c)",
        "dq_array_length": "ARRAY_SIZE(:a)",
        "dq_distinct_elements": "ARRAY_DISTINCT(:a)",
        "dq_those": "FILTER(:a, :b -> :c)",
        "dq_marked_texts": "ARRAY_REMOVE(ZIP_WITH(:a, :b, "
        "(dq_text, dq_mark) -> COALESCE(IF(dq_mark BETWEEN :c AND :d, dq_text, NULL), '')), '')",
        "dq_exists": "EXISTS(:a, :b -> :c)",
    }

    def __init__(self, *, is_ansi: bool = False, uses_deequ: bool = False) -> None:
        self.is_ansi, self.uses_deequ = is_ansi, uses_deequ
        self.view_names: Mapping[str, str] = {}  # in the session, by the name that queries use

    def spelled(self, node: Expr) -> Expr:
        if isinstance(node, exp.Table) and node.name in self.view_names:
            node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
            node.set("this", exp.to_identifier(self.view_names[node.name]))
        elif isinstance(node, exp.Literal) and node.is_string and "${" in node.name:
            # A caller's session would fill ${env:SECRET} in. Spark joins literals that stand side by side.
            return exp.Var(this=node.sql(self.name).replace("${", "$' '{"))
        return node

    def aggregate(self, function: AggregateName | ShapeName, arguments: Sequence[Expr]) -> Expr:
        if function == "corr" and self.is_ansi:  # CORR would fail on a constant column
            return native(_LENIENT_CORRELATION, *arguments)
        return super().aggregate(function, arguments)

    def as_text(self, value: Expr, spark_type: str) -> Expr:
        if self.is_ansi and spark_type.startswith("decimal"):  # its CAST would give no tiny number an exponent
            return sql("CASE WHEN :n IS NOT NULL THEN FORMAT_STRING('%s', :n) END", n=value)
        return super().as_text(value, spark_type)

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
        null_flags = [is_null(part) for part in key] if len(key) > 1 else []
        parts = [*null_flags, *key]
        return tuple(
            exp.Anonymous(this="XXHASH64", expressions=[exp.Literal.number(seed), *(part.copy() for part in parts)])
            for seed in ((1,) if is_integer else (1, 2))
        )

    def passes_for(self, functions: Sequence[str]) -> int:
        needs_own_pass = self.uses_deequ and not set(functions) <= {*ANALYZERS, *_OBSERVABLE}
        return 2 if needs_own_pass or len(functions) > SCAN_WIDTH else 1


class ZonedSpark(Spark):
    """In a caller's session that is not in UTC. Users' SQL follows its zone, and the rules' own dates stay in UTC."""

    IS_IN_UTC = False
    _CLOCK = "(CAST('1970-01-01' AS TIMESTAMP_NTZ) + INTERVAL '0.000001' SECOND * UNIX_MICROS(:a))"
    FUNCTIONS = Spark.FUNCTIONS | {
        "dq_iso_text": f"CAST({_CLOCK} AS STRING)",  # without the last zeros, which labels cut off anyway
        "dq_utc_date": f"CAST({_CLOCK} AS DATE)",
        "dq_in_utc": "CAST(CAST(TRY_CAST(:a AS TIMESTAMP_NTZ) AS STRING) || 'Z' AS TIMESTAMP)",
    }

    def as_text(self, value: Expr, spark_type: str) -> Expr:
        if spark_type.startswith("timestamp"):
            return self.function("dq_iso_text", self.instant(value, spark_type))
        return super().as_text(value, spark_type)

    def moment(self, iso: Expr) -> Expr:
        either = "CASE WHEN :iso RLIKE ':.*[A-Z+-]' THEN :zoned ELSE :plain END"
        return sql(either, iso=iso, zoned=super().moment(iso), plain=self.function("dq_in_utc", iso))

    def instant(self, time: Expr, spark_type: str) -> Expr:
        return time if spark_type == "timestamp" else self.function("dq_in_utc", time)

    def start_of_day(self, instant: Expr) -> Expr:
        return self.instant(self.function("dq_utc_date", instant), "date")


def narrow_scans(scan: Scan) -> Iterator[Scan]:
    """A column's measures stay together, so that a columnar file gives each column to one pass only."""

    def last_column(measure: Aggregate) -> str:
        return max((column.name for tree in measure.arguments for column in tree.find_all(exp.Column)), default="~")

    ordered = iter(sorted(scan.arguments, key=last_column))
    while chosen := list(islice(ordered, SCAN_WIDTH)):
        yield replace(scan, arguments={measure: scan.arguments[measure] for measure in chosen})
