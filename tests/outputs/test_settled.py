"""Rows are not tested again for what none of them failed, and each must still land where it belongs."""

import random
from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import dqlib

PASSED, FAILED = "DataQualityRulesPass", "DataQualityRulesFail"
# Whether a row fails, given all rows. Many of the rules differ only in their filter, their limit or a letter's case.
RULES = {
    'ColumnValues "n" >= 0': lambda row, rows: row["n"] is None,
    'ColumnValues "n" > 0': lambda row, rows: not row["n"],
    'ColumnValues "n" > 0 where "kind = \'a\'"': lambda row, rows: row["kind"] == "a" and not row["n"],
    'ColumnValues "n" > 0 where "kind = \'A\'"': lambda row, rows: row["kind"] == "A" and not row["n"],
    'IsComplete "n"': lambda row, rows: row["n"] is None,
    'Completeness "n" = 0 where "kind = \'b\'"': lambda row, rows: row["kind"] == "b" and row["n"] is not None,
    '(IsComplete "id") AND (ColumnValues "kind" != "b")': lambda row, rows: row["kind"] == "b",
    '(IsComplete "id") OR (ColumnValues "kind" != "b")': lambda row, rows: False,
    'IsUnique "id"': lambda row, rows: False,
    'IsUnique "key"': lambda row, rows: sum(other["key"] == row["key"] for other in rows) > 1,
    'IsUnique "key" where "kind = \'a\'"': lambda row, rows: (
        row["kind"] == "a" and sum((other["key"], other["kind"]) == (row["key"], "a") for other in rows) > 1
    ),
}


@pytest.mark.parametrize("seed", range(6))
def test_each_row_lists_the_rules_that_it_fails(write, tmp_path, output, seed):
    chance = random.Random(seed)
    numbers = chance.choice([[1, 2], [0, 1, 2], [None, 0, 1]])
    rows = [
        {"id": n, "key": chance.randrange(12), "kind": kind, "n": chance.choice(numbers)}
        for n, kind in enumerate("aAbaAa")
    ]
    lines = (",".join("" if value is None else str(value) for value in row.values()) for row in rows)
    write("t.csv", "\n".join(["id,key,kind,n", *lines]))
    outputs = {"rows": "all", "passed": "good", "failed": "bad"}
    dataset = {"source": "t.csv", "rules": f"Rules = [{', '.join(RULES)}]", "outputs": outputs}
    [result] = dqlib.run(write("job.yaml", {"datasets": {"t": dataset}}), engine="duckdb")

    texts = dict(zip(RULES, (verdict.description for verdict in result.rule_results), strict=True))
    failed = {row["id"]: [texts[rule] for rule, fails in RULES.items() if fails(row, rows)] for row in rows}
    found = {int(row["id"]): row for row in output("all").to_pylist()}
    assert {number: row[FAILED] for number, row in found.items()} == failed
    assert all(Counter(row[PASSED] + row[FAILED]) == Counter(texts.values()) for row in found.values())
    assert sorted(map(int, output("good")["id"].to_pylist())) == [number for number in failed if not failed[number]]
    assert sorted(map(int, output("bad")["id"].to_pylist())) == [number for number in failed if failed[number]]


def test_a_large_table_keeps_its_order_through_a_join():
    keys = [*range(300_000), 7, 200_000]
    table = pa.Table.from_batches(pa.table({"id": keys}).to_batches(10_000))
    verdicts = dqlib.evaluate(table, 'IsUnique "id"').rows()["DataQualityEvaluationResult"].to_pylist()
    assert [place for place, verdict in enumerate(verdicts) if verdict == "Failed"] == [7, 200_000, 300_000, 300_001]


@pytest.mark.parametrize(
    "rule",
    [
        'ColumnValues "n" in [0, 1, 2, 3, 4, 5, 6]',
        'ColumnValues "n" < 7 where "n IN (SELECT n FROM primary WHERE n > 3)"',
    ],
)
def test_a_large_table_keeps_its_order_through_a_join_that_duckdb_makes(rule, monkeypatch):
    connect = duckdb.connect
    monkeypatch.setattr(duckdb, "connect", lambda config: connect(config={**config, "threads": 4}))
    numbers = np.random.default_rng(0).integers(0, 10, 400_000)
    table = pa.Table.from_batches(pa.table({"n": numbers}).to_batches(50_000))
    verdicts = dqlib.evaluate(table, rule).rows()["DataQualityEvaluationResult"].to_numpy()
    assert np.array_equal(verdicts == "Failed", numbers >= 7)
