"""DuckDB's templates. Many of Spark's functions have a namesake there that computes something else."""

from dqlib.sql import standard_functions
from dqlib.sql.standard_functions import calls, primitives


def _with(value: str, body: str) -> str:
    """The body with dq_it for the value, which is then written only once."""
    return f"LIST_TRANSFORM([{value}], lambda dq_it: {body})[1]"


def _first_instant(local: str, zone: str) -> str:
    """Where a clock shows a time twice, Java takes the first instant, and ICU the second."""
    later, earlier = f"TIMEZONE({zone}, {local})", f"(TIMEZONE({zone}, {local} - INTERVAL 1 DAY) + INTERVAL 1 DAY)"
    return f"CASE WHEN TIMEZONE({zone}, {earlier}) = {local} THEN {earlier} ELSE {later} END"


_DIGITS = "TRIM(REPLACE(SPLIT_PART(CAST(ABS(dq_it) AS TEXT), 'e', 1), '.', ''), '0')"
_EXPONENT = (
    "CASE WHEN CONTAINS(CAST(dq_it AS TEXT), 'e') THEN CAST(SPLIT_PART(CAST(dq_it AS TEXT), 'e', 2) AS INTEGER) "
    "WHEN ABS(dq_it) < 1 THEN -4 ELSE STRPOS(CAST(ABS(dq_it) AS TEXT), '.') - 2 END"
)
_AS_JAVA_PRINTS = _with(
    ":a",
    "CASE WHEN ISNAN(dq_it) THEN 'NaN' WHEN ISINF(dq_it) THEN REPLACE(CAST(dq_it AS TEXT), 'inf', 'Infinity') "
    "WHEN dq_it = 0 OR (ABS(dq_it) >= 0.001 AND ABS(dq_it) < 1e7) THEN CAST(dq_it AS TEXT) "
    f"ELSE CASE WHEN dq_it < 0 THEN '-' ELSE '' END || {_DIGITS}[1] || '.' "
    f"|| COALESCE(NULLIF(SUBSTRING({_DIGITS}, 2), ''), '0') || 'E' || {_EXPONENT} END",
)
_LOCAL, _ZONE = "CAST(REGEXP_REPLACE(dq_it, ' [^ ]+$', '') AS TIMESTAMP)", "SPLIT_PART(dq_it, ' ', -1)"
_UNSCALED = "CAST(REPLACE(CAST({} AS TEXT), '.', '') AS HUGEINT)"

FUNCTIONS = {
    **standard_functions.FUNCTIONS,
    **calls("md5 sha1 ascii map_keys map_values grouping sinh cosh tanh"),
    **primitives("bit_and bit_or bit_xor mode"),
    **calls("contains", 2),
    **calls("translate", 3),
    **primitives("covar_pop covar_samp", 2),
    "dq_let": "LIST_TRANSFORM([:b], lambda :a: :c)[1]",
    # Types
    "dq_double_as_text": _AS_JAVA_PRINTS,
    "dq_float_as_text": _AS_JAVA_PRINTS,
    # Numbers
    "dq_isnan": "ISNAN(:a)",
    **primitives("add subtract multiply", 2),  # or i + 1 > 0 becomes i > -1, which hides an overflow
    "dq_quotient": "(:a // :b)",
    "dq_remainder_of_doubles": "(:a % :b)",
    "dq_bitwise_xor": "XOR(:a, :b)",
    # It divides decimals as doubles. :c is the power of ten that gives the quotient a digit more than :d has.
    "dq_divide_decimals": f"(CAST({_UNSCALED.format(':a')} * CAST(:c AS HUGEINT) // {_UNSCALED.format(':b')} "
    "AS DECIMAL(38, 0)) * :d)",
    "dq_hex_of_number": "HEX(:a)",
    "dq_hex_of_text": "HEX(:a)",
    "dq_format_number": "FORMAT('{:,.' || :b || 'f}', :a)",
    "dq_random": "RANDOM()",
    # Text
    "lower": r"LOWER(REGEXP_REPLACE(REPLACE(:a, 'İ', 'i̇'), '([\p{Lu}\p{Ll}])Σ($|[^\p{Lu}\p{Ll}])', '\1ς\2', 'g'))",
    "dq_upper": "UPPER(REPLACE(:a, 'ß', 'SS'))",
    "dq_capitalize_words": "ARRAY_TO_STRING(LIST_TRANSFORM(STRING_SPLIT(:a, ' '), "
    "lambda dq_it: REPLACE(UPPER(dq_it[1]), 'ẞ', 'ß') || SUBSTRING(dq_it, 2)), ' ')",
    "dq_reverse_text": "ARRAY_TO_STRING(LIST_REVERSE(STRING_SPLIT(:a, '')), '')",  # REVERSE keeps accents in place
    "dq_repeat": "REPEAT(:a, :b)",
    "dq_concat_ws": "CONCAT_WS(:a, :b)",
    "dq_levenshtein": "LEVENSHTEIN(:a, :b)",
    "dq_chr": "CHR(:a)",
    "dq_split_part": "SPLIT_PART(:a, :b, :c)",
    "dq_split_at_text": "STRING_SPLIT(:a, :b)",
    "dq_sha256": "SHA256(:a)",
    "octet_length": "STRLEN(:a)",
    "startswith": "STARTS_WITH(:a, :b)",
    "endswith": "ENDS_WITH(:a, :b)",
    "dq_replace_matches": "REGEXP_REPLACE(:a, :b, :c, 'g')",
    "dq_extract_match": "REGEXP_EXTRACT(:a, :b, :c)",
    "dq_extract_matches": "LIST_TRANSFORM(REGEXP_EXTRACT_ALL(:a, :b, :c), lambda dq_it: COALESCE(dq_it, ''))",
    "dq_split_at_matches": "REGEXP_SPLIT_TO_ARRAY(:a, :b)",
    "dq_is_json": "JSON_VALID(:a)",
    "dq_json_type": "CASE WHEN JSON_VALID(:a) THEN JSON_TYPE(:a, :b) END",
    "dq_json_text": "CASE WHEN JSON_VALID(:a) THEN JSON_EXTRACT_STRING(:a, :b) END",
    # Times
    "dayofyear": "DAYOFYEAR(:a)",
    "dayofweek": "(DAYOFWEEK(:a) + 1)",
    "second": "SECOND(:a)",
    "add_months": "CAST(:a + TO_MONTHS(:b) AS DATE)",
    "unix_micros": "EPOCH_US(:a)",
    "timestamp_micros": "MAKE_TIMESTAMP(:a)",
    "dq_add_micros": "(CAST(:a AS TIMESTAMP) + TO_MICROSECONDS(:b))",
    "dq_add_months_to_time": "(CAST(:a AS TIMESTAMP) + TO_MONTHS(:b))",
    "dq_iso_text": "STRFTIME(CAST(:a AS TIMESTAMP), '%Y-%m-%d %H:%M:%S.%f')",
    "dq_from_utc": "TIMEZONE(:b, CAST(:a AS TIMESTAMPTZ))",
    "dq_to_utc": "CAST(TIMEZONE(:b, CAST(:a AS TIMESTAMP)) AS TIMESTAMP)",
    "dq_zoned_moment": _with(
        ":a",
        "CASE WHEN NOT CONTAINS(dq_it, '/') THEN TRY_CAST(dq_it AS TIMESTAMPTZ) "
        f"WHEN TRY_CAST(dq_it AS TIMESTAMPTZ) IS NOT NULL THEN {_first_instant(_LOCAL, _ZONE)} END",
    ),
    # Arrays, maps and structs
    "array_size": "LEN(:a)",
    "dq_map_size": "CARDINALITY(:a)",
    "dq_element": "LIST_EXTRACT(:a, :b)",
    "dq_map_value": "MAP_EXTRACT_VALUE(:a, :b)",
    "dq_position": "LIST_POSITION(:a, :b)",
    "dq_slice": "LIST_SLICE(:a, :b, :c)",
    "dq_sort": "LIST_SORT(:a, :b, :c)",
    "dq_reverse_array": "LIST_REVERSE(:a)",
    "dq_join_arrays": "(:a || :b)",
    "dq_join_elements": "CASE WHEN LIST_COUNT(:a) > 0 THEN "
    "LIST_REDUCE(LIST_FILTER(:a, lambda dq_it: dq_it IS NOT NULL), lambda dq_all, dq_it: dq_all || :b || dq_it) END",
    "dq_flatten": "FLATTEN(:a)",
    "dq_explode": "UNNEST(:a)",
    "dq_each": "LIST_TRANSFORM(:a, lambda :b: :c)",
    "dq_array_length": "LEN(:a)",
    "dq_distinct_elements": "LIST_DISTINCT(:a)",
    "dq_those": "LIST_FILTER(:a, lambda :b: :c)",
    "dq_marked_texts": "LIST_WHERE(:a, LIST_TRANSFORM(:b, lambda dq_mark: dq_mark BETWEEN :c AND :d))",
    "dq_exists": "(LEN(LIST_FILTER(:a, lambda :b: :c)) > 0)",
    "dq_sequence": "GENERATE_SERIES(:a, :b, :c)",
    "dq_transform": "LIST_TRANSFORM(:a, :b)",
    "dq_filter": "LIST_FILTER(:a, :b)",
    "dq_reduce": "LIST_REDUCE(:a, :b, :c)",
    "dq_unnest": "UNNEST(:a)",
    # Aggregates and windows
    "dq_corr": "CORR(:a, :b)",
    "dq_percentile": "QUANTILE_CONT(:a, :b)",
    "dq_percentile_disc": "QUANTILE_DISC(:a, :b)",
    "dq_max_by": "ARG_MAX_NULL(:a, :b)",
    "dq_min_by": "ARG_MIN_NULL(:a, :b)",
    "dq_list": "LIST(:a)",
    "dq_first": "FIRST(:a)",
    "dq_last": "LAST(:a)",
    "dq_first_ignoring_nulls": "ANY_VALUE(:a)",
    "dq_first_value_ignoring_nulls": "FIRST_VALUE(:a IGNORE NULLS)",
    "dq_last_value_ignoring_nulls": "LAST_VALUE(:a IGNORE NULLS)",
    "dq_nth_value_ignoring_nulls": "NTH_VALUE(:a, :b IGNORE NULLS)",
    "dq_lag_ignoring_nulls": "LAG(:a, :b IGNORE NULLS)",
    "dq_lead_ignoring_nulls": "LEAD(:a, :b IGNORE NULLS)",
}
