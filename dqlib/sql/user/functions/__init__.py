"""Spark's functions: their types, and how the other engines compute them."""

from dqlib.sql.user.functions import aggregates, choices, collections, numbers, patterns, text, times  # noqa: F401
from dqlib.sql.user.functions.registry import FUNCTIONS, called, require_argument_counts

__all__ = ["FUNCTIONS", "called", "require_argument_counts"]
