"""The templates that DuckDB and the warehouses share. See `Dialect.FUNCTIONS`."""

import string


def calls(names: str, arguments: int = 1, prefix: str = "") -> dict[str, str]:
    """Templates for functions that an engine has under Spark's name, and with Spark's meaning."""
    places = ", ".join(f":{letter}" for letter in string.ascii_lowercase[:arguments])
    return {prefix + name: f"{name.upper()}({places})" for name in names.split()}


def primitives(names: str, arguments: int = 1) -> dict[str, str]:
    """The same for functions that only our own definitions call, since they differ for some values or types."""
    return calls(names, arguments, "dq_")


FUNCTIONS = {
    **calls("abs exp cbrt sin cos tan atan degrees radians length"),
    **calls("atan2", 2),
    **calls("row_number rank dense_rank percent_rank cume_dist", 0),
    **calls("ntile"),
    **primitives("bool_and bool_or"),
    **{name: f"EXTRACT({name.upper()} FROM :a)" for name in ("year", "quarter", "month", "day", "hour", "minute")},
    **primitives("ln log10 sqrt asin acos floor ceil sign"),
    **primitives("count sum avg min max stddev_pop stddev_samp"),
    **primitives("var_pop var_samp first_value last_value"),
    **primitives("round power date_trunc lag lead nth_value", 2),
    **primitives("substring replace", 3),
    "weekofyear": "EXTRACT(WEEK FROM :a)",
    "instr": "STRPOS(:a, :b)",
    "trim": "TRIM(BOTH :a FROM :b)",
    "ltrim": "TRIM(LEADING :a FROM :b)",
    "rtrim": "TRIM(TRAILING :a FROM :b)",
    "dq_failing_if": "CASE WHEN CAST(CASE WHEN :a THEN :c END AS INTEGER) IS NULL THEN :b END",  # :c is no number
    "dq_join": "(:a || :b)",
    "dq_like": "(:a LIKE :b ESCAPE :c)",
    "dq_count_rows": "COUNT(*)",
    "dq_lag_with_default": "LAG(:a, :b, :c)",
    "dq_lead_with_default": "LEAD(:a, :b, :c)",
    "dq_add": "(:a + :b)",
    "dq_subtract": "(:a - :b)",
    "dq_multiply": "(:a * :b)",
    "dq_remainder": "(:a % :b)",
    "dq_quotient": "(:a / :b)",  # of integers, towards zero
    "dq_truncate": "TRUNC(:a)",
    "dq_bitwise_and": "(:a & :b)",
    "dq_bitwise_or": "(:a | :b)",
    "dq_bitwise_not": "(~ :a)",
    "dq_days_between": "(:a - :b)",
    "dq_add_days": "(:a + :b)",
}
