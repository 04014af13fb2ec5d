"""Two ways to count the fingerprints of several keys in one shuffle."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame
from sqlglot import exp

from dqlib.engines.base import Row
from dqlib.engines.plan import Tally
from dqlib.engines.spark import fingerprints
from dqlib.engines.spark.sessions import cores, ship_package
from dqlib.sql.build import Expr, named, select, sql
from dqlib.sql.measures import grouped

_KEYS_PER_PARTITION = 4_000_000


def _two_words(fingerprint: tuple[Expr, ...]) -> tuple[Expr, ...]:
    return fingerprint if len(fingerprint) == 2 else (*fingerprint, sql("CAST(0 AS BIGINT)"))


def grouping(tally: Tally, words: Sequence[tuple[Expr, ...]]) -> exp.Select:
    """In Spark SQL. Its rows hold the group's labels, the key's number, and the fields of KeyCounts."""
    halves = [half for key in words for half in _two_words(key)]
    hashes = select([*named("g", tally.by), *named("h", halves)], tally.view)
    keys, labels = len(words), [exp.column(f"g{n}") for n in range(len(tally.by) + 1)]
    stacked = [part for n in range(keys) for part in (exp.convert(n), sql(f"h{2 * n}"), sql(f"h{2 * n + 1}"))]
    stack = exp.Anonymous(this="STACK", expressions=[exp.convert(keys), *stacked])
    names = [exp.to_identifier(name) for name in (labels[-1].name, "k0", "k1")]
    one_a_row = select([*(label.copy() for label in labels[:-1]), exp.Aliases(this=stack, expressions=names)], hashes)
    counted = select([*labels, *map(sql, ("k0", "k1", "COUNT(*) AS n"))], one_a_row, sql("k0 IS NOT NULL"))
    with_entropy = any(measure.with_entropy for measure in tally.keys)
    return Tally.summary(grouped(counted, len(labels) + 2), len(labels), with_entropy)


def sorted_counts(
    words: DataFrame, widths: Sequence[int], total: int, *, is_at_hand: bool
) -> dict[tuple[Any, ...], Row]:
    """In numpy, on the executors. It gives the fields of KeyCounts by the key's number.

    One task counts few keys without a shuffle, if their table is tiny or kept, and so `is_at_hand`.
    """
    ship_package(words.sparkSession)
    if is_at_hand and total <= _KEYS_PER_PARTITION:
        counted = words.coalesce(1).mapInArrow(partial(fingerprints.count_alone, widths), fingerprints.COUNTS)
    else:
        slots = cores(words.sparkSession)
        partitions = slots * math.ceil(total / (slots * _KEYS_PER_PARTITION))
        blobs = words.mapInArrow(partial(fingerprints.pack, widths, 4 * partitions), fingerprints.BLOBS)
        blobs = blobs.repartition(partitions, "key", "bucket")
        counted = blobs.mapInArrow(partial(fingerprints.count, widths), fingerprints.COUNTS)
    buckets_of: dict[int, list[Row]] = defaultdict(list)
    for key, *figures in counted.collect():
        buckets_of[key].append(figures)
    return {(key,): [sum(column) for column in zip(*buckets, strict=True)] for key, buckets in buckets_of.items()}
