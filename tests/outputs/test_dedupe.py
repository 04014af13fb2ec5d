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


GIVING_THE_ROWS_OF_2 = [
    "select distinct id from primary where x in (select x from known) order by id limit 9",
    "select p.id from known k join primary p on p.x = k.x",
    "with every as (select * from primary), t as (select id, x from every) select id from t where x = 2",
    "select id from (select id, x + 0 as y from primary) where y = 2 except select x from known",
    "select id from primary group by id having max(x) = 2",
]


@pytest.mark.parametrize(
    "table",
    ["id,x\n1,0\n1,2\n1,1\n2,0\n", pa.table({"id": [1, 1, 1, 2], "x": [0, 2, 1, 0], "tags": [["a"], None, [], []]})],
    ids=["text", "typed"],
)
@pytest.mark.parametrize("query", GIVING_THE_ROWS_OF_2)
def test_the_row_behind_a_key_that_a_query_gives_is_kept(run, output, table, query):
    run(table, f'CustomSql "{query}"', references={"known": pa.table({"x": [2]})}, dedupe=[["id"]])
    assert [list(map(int, output(name)["x"].to_pylist())) for name in ("good", "bad")] == [[2], [0]]


def test_a_query_that_gives_no_single_rows_leaves_the_choice_to_the_values(run, output):
    run(pa.table({"id": [1, 1], "x": [5, 2]}), 'CustomSql "select max(id) as id from primary"', dedupe=[["id"]])
    assert output("good")["x"].to_pylist() == [2]


def test_a_correlated_exists_tests_the_rows_that_are_left(run, output):
    rule = 'ColumnValues "x" > 9 where "not exists (select 1 from known k where k.x = primary.x)"'
    run("id,x\n1,0\n1,2\n2,0\n", rule, references={"known": "x\n2\n"}, dedupe=[["id"]])
    assert [output(name)["x"].to_pylist() for name in ("good", "bad")] == [["2"], ["0"]]


def test_the_row_whose_other_key_is_free_is_kept(run, output):
    run("id,mail,n\n1,a,1\n1,b,1\n1,b,2\n2,a,1\n", 'IsUnique "id", IsUnique "mail"', dedupe=[["id"]])
    assert sorted(exact_rows(output("good"))) == [("1", "b", "1"), ("2", "a", "1")]


def test_a_broken_rule_does_not_choose(run, output):
    run("id,n\n1,0\n1,5\n", 'ColumnValues "n" > 0, IsComplete "gone"', dedupe=[["id"]])
    assert output("bad")["n"].to_pylist() == ["5"]
