"""Each quick way to a profile, against a plain one."""

import math
import random
import re
import statistics
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import dqlib
from dqlib.engines.duckdb.engine import DuckDBEngine
from dqlib.engines.duckdb.shapes import shapes
from dqlib.profiling import profiler, shares
from dqlib.sources.memory import ArrowSource

TEXTS = ["", "  ", " a", "007", "0:", "-5", " 12 ", "1e5", "NaN", "+.5", "2024-02-30", "x@y.z", "http://a", "王9"]
JSON = ["--format", "json", "--show-values", "*"]


def mixed_table(rows=300):
    chance = random.Random(rows)
    kinds = {
        "whole": lambda: chance.randint(-50, 50),
        "ratio": lambda: chance.choice([0.0, -0.0, math.nan, -math.inf, 0.5, 0.5, 0.5, 2.5]),
        "money": lambda: Decimal(chance.randint(0, 9999)) / 100,
        "day": lambda: date(2024, 1, 1) + timedelta(chance.randint(0, 90)),
        "at": lambda: datetime(1969, 12, 31, tzinfo=UTC) + timedelta(hours=chance.randint(0, 60)),
        "flag": lambda: chance.random() < 0.3,
        "text": lambda: chance.choice(TEXTS),
    }
    table = pa.table(
        {name: [draw() if chance.random() < 0.9 else None for _ in range(rows)] for name, draw in kinds.items()}
    )
    return pa.concat_tables([table, table.slice(0, 2)])


def test_shapes_equal_those_that_patterns_give():
    chance = random.Random(1)
    texts = ["".join(chance.choices("aazAAZ09/:@[`{ é王\0", k=chance.randint(0, 8))) for _ in range(3000)]
    expected = [re.sub("[a-z]+", "a", re.sub("[A-Z]+", "A", re.sub("[0-9]", "9", text))) for text in texts]
    assert shapes(pa.chunked_array([texts[:9], texts[9:]])).to_pylist() == expected
    assert shapes(pa.chunked_array([texts]).slice(100, 50)).to_pylist() == expected[100:150]
    assert shapes(pa.chunked_array([["", ""]])).to_pylist() == ["", ""]


def test_known_shapes_long_texts_and_latest_days():
    texts = ["a@b.c", "a@b", "https://x", "123e4567-e89b-12d3-a456-426614174000", "b" * 65, "", None]
    days = [date(1969, 12, 31) + timedelta(n) for n in range(35)]
    table = pa.table({"text": texts * 5, "day": days, "early": days[:5] * 7})
    with DuckDBEngine() as engine:
        text, day, early = profiler.Profiler(engine, ArrowSource.of(table), "t").measure(shapes=True).columns
    assert text.shapes == dict.fromkeys(["email", "a@a", "url", "uuid", ""], 5)
    assert (day.latest_days, early.latest_days) == (set(days[5:]), set(days[1:5]))


@pytest.mark.parametrize("rows", [3, 200, 12_001])
def test_sliced_figures_equal_those_of_sorted_values(rows):
    chance = np.random.default_rng(rows)
    halves = chance.normal(0, 1e6, rows // 2)
    table = {
        "even": chance.random(rows),
        "lone": np.append(chance.random(rows - 1), 1e12),
        "apart": chance.random(rows) + 100 * (np.arange(rows) % 4),  # its quartiles lie between two slices
        "far": 1e9 + chance.random(rows),
        "cancelling": np.concatenate([halves, -halves, np.full(rows % 2, 0.25)]),
    }
    for column, values in zip(dqlib.profile(pa.table(table)).columns, table.values(), strict=True):
        spread, deviation = column.spread, statistics.pstdev(values.tolist())
        expected = np.percentile(values, list(map(int, spread.quantiles)))
        assert list(spread.quantiles.values()) == pytest.approx(expected, rel=1e-11, abs=1e-9)
        assert spread.sum == pytest.approx(math.fsum(values), rel=1e-11)
        assert spread.standard_deviation == pytest.approx(deviation, rel=1e-9)
        assert spread.outliers == (abs(values - values.mean()) > 3 * deviation).sum()
        assert [b.count for b in spread.histogram] == list(np.histogram(values, 20)[0])


def test_columns_counted_apart_equal_those_counted_together(monkeypatch):
    table = mixed_table()
    table = table.append_column("list", pa.array([[n % 3] for n in range(len(table))]))
    table = table.append_column("nanos", pa.array(range(len(table)), pa.timestamp("ns")))
    together = dqlib.profile(table, show_values="*")
    monkeypatch.setattr(profiler, "_LONG_COLUMN_BYTES", 0)
    assert dqlib.profile(table, show_values="*") == together


@pytest.mark.parametrize("long_column_bytes", [0, 1 << 18], ids=["apart", "together"])
def test_the_sign_of_a_zero_or_a_nan_makes_no_other_value(long_column_bytes, monkeypatch):
    monkeypatch.setattr(profiler, "_LONG_COLUMN_BYTES", long_column_bytes)
    [column] = dqlib.profile(pa.table({"x": [-math.nan, math.nan, -0.0, 0.0, -1.0, 1.0, None]})).columns
    assert (column.distinct, column.unique) == (4, 2)


@pytest.mark.parametrize(
    ("name", "text", "duplicates"),
    [
        ("t.csv", 'a,b\n1,x\n1,"x"\n1,\n,1\n2,y,p\n2,y,q\n2,y,q\n2,y\n', 4),
        ("t.csv", "a,b\n1,x\n2,x\n", 0),
        ("t.jsonl", '{"a":{"b":1}}\n{"a": {"b":1}}\n{"a":{"b":null}}\n{"a":null,"c":""}\n{"c":null}\n{x\n{y\n', 2),
    ],
)
def test_duplicates_are_those_of_the_rule(dq, write, name, text, duplicates):
    dq("check", write(name, text), "--rules", write("r.dqdl", f"DuplicateRowCount = {duplicates}"))
    for option in ("--correlations", "--no-correlations"):
        assert dq("profile", name, option, *JSON).json["DuplicateRowCount"] == duplicates


@pytest.mark.slow
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_shares_on_spark_equal_duckdb(dq, tmp_path, spark, monkeypatch, name):
    (pq.write_table if name == "t.parquet" else pyarrow.csv.write_csv)(mixed_table(), tmp_path / name)
    expected = dq("profile", name, "--engine", "duckdb", *JSON).json | {"Engine": "spark"}
    with monkeypatch.context() as patch:
        patch.delattr(profiler.Profiler, "_in_engine")
        assert dq("profile", name, "--engine", "spark", *JSON).json == expected
    if name == "t.csv":  # columns that are too long for a task are left to Spark SQL
        monkeypatch.setattr(shares, "_MOST_BYTES", 0)
        assert dq("profile", name, "--engine", "spark", *JSON).json == expected
