"""--show-failures."""

from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

KINDS = {"gap": ",1,1,k", "warned": "x,1,0,k", "low": "x,0,1,k", "orphan": "x,1,1,z", "good": "x,1,1,k"}
COUNTS = {"gap": 9, "warned": 9, "low": 5, "orphan": 1, "good": 20}
RULES = [
    'Completeness "note" >= 0.6',
    'ColumnValues "w" > 0 labels=["severity"="warning"]',
    'ColumnValues "n" > 0',
    'ReferentialIntegrity "key" "known.key" = 1 labels=["rows"="skip"]',
]


@pytest.mark.parametrize(
    ("count", "expected"),
    [
        (2, {"low": 1, "orphan": 1}),
        (5, {"low": 2, "orphan": 1, "warned": 2}),
        (17, {"low": 5, "orphan": 1, "warned": 9, "gap": 2}),
    ],
)
def test_the_failed_rules_take_turns(dq, write, engine, count, expected):
    write("t.csv", "kind,note,n,w,key\n" + "".join(f"{kind},{KINDS[kind]}\n" * n for kind, n in COUNTS.items()))
    options = [f"--ref=known={write('known.csv', 'key,n' + chr(10) + 'k,1')}", f"--engine={engine}", "--format=json"]
    [result] = dq("check", "t.csv", f"--rule={','.join(RULES)}", f"--show-failures={count}", *options, exit=1).json
    assert Counter(row["kind"] for row in result["FailedRowExamples"]) == expected
    assert all(len(row["DataQualityRulesFail"]) == 1 for row in result["FailedRowExamples"])


def test_a_time_is_shown_with_its_fraction(dq, tmp_path):
    pq.write_table(pa.table({"at": pa.array([1_500_000], pa.timestamp("us")), "n": [0]}), tmp_path / "t.parquet")
    shown = dq("check", "t.parquet", '--rule=ColumnValues "n" > 0', "--show-failures=1", "--engine=duckdb", exit=1)
    assert 'at="1970-01-01 00:00:01.5"' in shown.out
