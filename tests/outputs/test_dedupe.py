"""Dedupe against plain Python."""

import random
from collections import Counter

import pyarrow as pa
import pytest

from tests.outputs.values import KINDS, exact_rows, table_of


@pytest.mark.parametrize("part", range(3))
def test_only_equal_rows_are_removed(run, output, part):
    """Each row has a value in one column, so that column alone must tell it from the others."""
    chance, kinds = random.Random(part), KINDS[part::3]
    whole = table_of(kinds, 40, chance)
    table = pa.concat_tables([whole.select([n]) for n in range(len(kinds))], promote_options="default")
    result = run(table, dedupe=[])
    assert Counter(exact_rows(output("good"))) == Counter(set(exact_rows(table)))
    assert result.dedupe[0].removed_rows == table.num_rows - len(set(exact_rows(table)))


def test_a_map_as_the_first_column_and_as_a_key(run, output):
    maps = pa.array([[("a", 1)], [("a", 1)], [("a", 1)], [("a", 2)]], pa.map_(pa.string(), pa.int64()))
    run(pa.table({"m": maps, "n": [1, 1, 2, 3]}), dedupe=[["m"]])
    assert sorted(output("good")["n"].to_pylist()) == [1, 3]


def test_texts_that_types_cannot_read_are_not_equal(run, output):
    table = pa.table({"shop": ["a"] * 5, "n": ["x", "y", "y", "7", "07"]})
    run(table, read={"types": {"n": "int"}}, dedupe=[])
    assert sorted(output("good")["n"].to_pylist()) == ["07", "7", "x", "y"]
    run(table, read={"types": {"n": "int"}}, dedupe=[["shop", "n"]])
    assert sorted(output("good")["n"].to_pylist()) == ["07", "x", "y"]


# A rule, and whether a row meets it.
RULES = {
    'ReferentialIntegrity "a" "known.a" = 1': lambda row: row["a"] in (1, 2, 3),
    'ReferentialIntegrity "b" "known.a" = 0': lambda row: row["b"] not in (1, 2, 3),
    '(IsUnique "id") and (ColumnValues "c" > 0)': lambda row: row["c"] > 0,
    'CustomSql "select id from primary where d > 0"': lambda row: row["d"] > 0,
}


def test_the_row_that_passes_is_kept(run, output):
    chance = random.Random(3)
    rows = [
        {"id": chance.randrange(60), "a": chance.randrange(4), "b": chance.randrange(3, 7)}
        | {name: chance.randrange(4) for name in "cde"}
        for _ in range(200)
    ]
    rules = [*RULES, 'IsPrimaryKey "id"', 'ColumnValues "e" > 0 labels=["severity"="warning"]']
    run(pa.Table.from_pylist(rows), rules, references={"known": pa.table({"a": [1, 2, 3]})}, dedupe=[["id"]])
    best = {}
    for row in sorted(rows, key=lambda row: (row["e"] == 0, *row.values())):
        if all(meets(row) for meets in RULES.values()):
            best.setdefault(row["id"], row)
    assert {row["id"]: row for row in output("good").to_pylist()} == best
    assert sorted(output("bad")["id"].to_pylist()) == sorted({row["id"] for row in rows} - set(best))


def test_the_row_whose_other_key_is_free_is_kept(run, output):
    run("id,mail,n\n1,a,1\n1,b,1\n1,b,2\n2,a,1\n", 'IsUnique "id", IsUnique "mail"', dedupe=[["id"]])
    assert sorted(exact_rows(output("good"))) == [("1", "b", "1"), ("2", "a", "1")]


def test_a_broken_rule_does_not_choose(run, output):
    run("id,n\n1,0\n1,5\n", 'ColumnValues "n" > 0, IsComplete "gone"', dedupe=[["id"]])
    assert output("bad")["n"].to_pylist() == ["5"]
