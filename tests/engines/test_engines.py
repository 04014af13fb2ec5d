from collections import Counter
from unittest import mock

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlglot import exp

import dqlib
from dqlib.engines.spark import fingerprints
from dqlib.engines.spark.engine import SparkEngine
from dqlib.engines.spark.frames import FrameSource
from dqlib.engines.spark.launch.jars import jar_file
from dqlib.errors import SetupError
from dqlib.sources.csv.reader import DelimitedPart
from dqlib.sql.build import select, sql
from dqlib.sql.schema import Table
from tests.tables import assert_outcomes, table_for


@pytest.mark.slow
def test_2000_rules_on_500_columns(engine):
    columns = {f"c{n}": [1, 2, n] for n in range(500)}
    forms = ['IsComplete "{}"', 'ColumnValues "{}" > 0', 'IsUnique "{}"', 'Maximum "{}" < 400']
    result = dqlib.evaluate(table_for(engine, columns), [form.format(name) for name in columns for form in forms])
    assert Counter(rule.result for rule in result.rule_results) == {"PASS": 1897, "FAIL": 1 + 2 + 100}


def test_the_default_engine_leaves_the_session_as_it_was(spark):
    session = spark.newSession()
    session.conf.set("spark.sql.session.timeZone", "Asia/Tokyo")
    session.conf.set("spark.sql.ansi.enabled", "true")
    data = session.sql("SELECT * FROM VALUES ('x', TIMESTAMP '2026-01-02 03:00:00'), (NULL, NULL) AS t(s, at)")

    result = dqlib.evaluate(
        data, ['IsComplete "s"', 'Completeness "s" = 0.5', 'ColumnValues "at" in ["2026-01-01", NULL]']
    )

    assert [rule.result for rule in result.rule_results] == ["FAIL", "PASS", "PASS"]
    assert session.conf.get("spark.sql.session.timeZone") == "Asia/Tokyo"
    assert session.sql("SHOW TABLES").collect() == []
    assert result.rows().sparkSession is session


def test_a_csv_is_parsed_once(dq, write, monkeypatch):
    reads, read = [], DelimitedPart.read
    monkeypatch.setattr(DelimitedPart, "read", lambda part, *wanted: reads.append(part) or read(part, *wanted))
    rules = ['IsUnique "a"', 'IsUnique "b"', "DuplicateRowCount = 0", 'Minimum "a" = 0']
    write("t.csv", "a,b\n" + "".join(f"{n},{n}\n" for n in range(5000)))
    for more in ({}, {"outputs": {"passed": "good", "failed": "bad"}, "dedupe": [["a"]]}):
        write("job.yaml", {"engine": "duckdb", "datasets": {"t": {"source": "t.csv", "rules": rules, **more}}})
        reads.clear()
        dq("run", "job.yaml")
        assert len(reads) == 2  # its first rows as a sample, and the scan


def test_spark_reads_a_frame_that_is_not_cached_once(spark):
    rows_read = spark.sparkContext.accumulator(0)
    data = spark.createDataFrame(spark.range(10).rdd.map(lambda row: rows_read.add(1) or row), "id long")
    assert dqlib.evaluate(data, ['IsUnique "id"', 'Sum "id" = 45', "RowCount = 10"]).passed
    assert rows_read.value == 10


def test_kept_rows_outlive_the_view_that_named_them(spark):
    rows_read = spark.sparkContext.accumulator(0)
    source = FrameSource.of(spark.createDataFrame(spark.range(9).rdd.map(lambda r: rows_read.add(1) or r), "id long"))
    table = Table.of("primary", 0, source.columns)
    with SparkEngine(spark) as engine:
        engine.load(table, source, table.ids, keep=True)
        for limit in (6, 3):
            engine.redefine(table.view, select([exp.Star()], table.view, sql(f"{table.ids[0]} < {limit}")))
            assert len(engine.rows(select([exp.Star()], table.view))) == limit
    assert rows_read.value == 9


@pytest.mark.slow
def test_many_keys_are_counted_by_sorting(spark, monkeypatch):
    monkeypatch.setattr("dqlib.engines.spark.engine._KEYS_FOR_NUMPY", 1)
    expected = {
        'Uniqueness "a" = 0.5': "PASS",
        'IsUnique "a" where "b = 1"': "PASS",
        'DistinctValuesCount "a" = 0 where "b = 9"': "PASS",
        'Entropy "a" between 1.039 and 1.04': "PASS",
        "DuplicateRowCount = 2": "PASS",
        'DistinctValuesCount "b" = 2': "PASS",
    }
    assert_outcomes("spark", {"a": ["x", "x", "y", "z", None, None], "b": [1, 2, 1, 1, 1, 1]}, expected)


@pytest.mark.slow
@given(st.lists(st.none() | st.integers(0, 30), min_size=1, max_size=20))
def test_duckdb_sifts_keys_to_the_counts_that_grouping_gives(numbers):
    data = pa.table({"n": pa.array(numbers, pa.int64()), "s": [str(n % 19) if n else "" for n in numbers]})
    rules = [
        'Uniqueness "n" > 0',
        'Entropy "s" > 0',
        'DistinctValuesCount "s" > 0 where "n > 9"',
        "DuplicateRowCount = 0",
    ]
    grouped = dqlib.evaluate(data, rules).rule_results
    with mock.patch("dqlib.engines.duckdb.engine._ROWS_FOR_SIFTING", 1):
        assert dqlib.evaluate(data, rules).rule_results == grouped


@pytest.mark.parametrize("low", [0, -5, 2**40, -(2**63)])
@pytest.mark.parametrize("span", [2**32 - 1, 2**32, 2**63])
def test_duckdb_tells_integers_apart_that_share_their_low_half(low, span, monkeypatch):
    monkeypatch.setattr("dqlib.engines.duckdb.engine._ROWS_FOR_SIFTING", 1)
    numbers = [low, low + 1, low + 1, min(low + span, 2**63 - 1)]
    assert dqlib.evaluate(pa.table({"n": numbers}), ['DistinctValuesCount "n" = 3', 'Uniqueness "n" = 0.5']).passed


def test_a_callers_workers_need_none_of_our_packages(spark, monkeypatch):
    monkeypatch.setattr("dqlib.engines.spark.engine._KEYS_FOR_NUMPY", 1)
    monkeypatch.setattr(spark.sparkContext, "pythonExec", "/nowhere/python3")
    assert dqlib.evaluate(spark.range(10), 'IsUnique "id"').passed


HALVES = st.sampled_from([-(2**63), -1, 0, 1, 2**63 - 1])


@given(st.lists(st.lists(st.tuples(st.none() | HALVES, HALVES), max_size=9), max_size=3))
def test_fingerprints_that_share_one_half_differ(tasks):
    def batch(pairs):
        return pa.record_batch([pa.array([pair[half] for pair in pairs], pa.int64()) for half in (0, 1)], ["h0", "h1"])

    blobs = [blob for pairs in tasks for blob in fingerprints.pack([2], 3, iter([batch(pairs)]))]
    counted = [list(batch.to_pylist()[0].values())[1:4] for batch in fingerprints.count([2], iter(blobs))]
    keys = Counter(pair for pairs in tasks for pair in pairs if pair[0] is not None)
    assert np.sum([[0, 0, 0], *counted], axis=0).tolist() == [keys.total(), len(keys), list(keys.values()).count(1)]


def test_a_jar_comes_from_a_folder_or_is_named(spark, write, tmp_path, monkeypatch):
    monkeypatch.setenv("DQLIB_JARS", str(tmp_path))
    jar = write("thing-2.1.jar", b"")
    assert jar_file(spark, "example:thing:2.0") == jar
    monkeypatch.setenv("XDG_CACHE_HOME", str(write("a file, so no folder", b"")))
    with pytest.raises(SetupError, match=r"other-1\.0\.jar in a folder named by DQLIB_JARS"):
        jar_file(spark, "example:other:1.0")


def test_duckdb_spills_what_does_not_fit_in_memory(dq, write):
    write("t.csv", "id\n" + "".join(f"{n:0200d}\n" for n in range(600_000)))  # 120 MB
    write(
        "job.yaml",
        {"engine": "duckdb", "memory_limit": "100MB", "datasets": {"t": {"source": "t.csv", "rules": 'IsUnique "id"'}}},
    )
    dq("run", "job.yaml")
