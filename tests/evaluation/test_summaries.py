"""The measures that the reader's summaries give, against those of a full scan."""

import json
import random

import pytest

from dqlib.engines.duckdb import streams
from dqlib.evaluation import summaries
from dqlib.sources.spelling import census

WHOLE = ["0", "-0", "1", "2", "-3", "007", "9007199254740993", "-999999999999999999"]
PLAIN = [*WHOLE, "2.5", "-.5", "1.", "0.1", "99999999999999999999"]
ODD = [*PLAIN, "n/a", "-", ".", "1.2.5", "1-2", "1/2", "1e3", "1e999", " 2 ", "+1", "1,250.5", "0x10", "NaN"]
CONDITIONS = [">= 0", "> 2", "< 0.1", "<= -3", "= 1", "!= 0", "in [1, 2.5, NULL]", "not in [0, 7]", "between -3 and 2"]
CONDITIONS += ["not between 0 and 1", "> 9007199254740992", "!= NULL"]


def table(chance, rows):
    pools = [WHOLE, PLAIN, [*WHOLE, None], [*PLAIN, None], [*ODD, None], ["5"], [None]]
    columns = chance.choice([pools[:1], pools[:4], pools])
    own = [chance.sample(pool, chance.randint(1, len(pool))) for pool in chance.choices(columns, k=20)]
    return [{"id": str(row), **{f"c{n}": chance.choice(pool) for n, pool in enumerate(own)}} for row in range(rows)]


def text_of(rows, kind):
    if kind == "jsonl":
        return "".join(json.dumps(row) + "\n" for row in rows)
    lines = [list(rows[0]), *([cell or "" for cell in row.values()] for row in rows)]
    return "".join("\t".join(line) + "\n" for line in lines)


def rules_for(chance):
    rules = ['IsUnique "id"']
    for name in (f"c{n}" for n in range(20)):
        rules += [f'ColumnValues "{name}" {condition}' for condition in chance.sample(CONDITIONS, 2)]
        rules += [f'Completeness "{name}" > 0.9', f'Minimum "{name}" > 0', f'Maximum "{name}" < 3']
        rules += chance.choice([[], [f'RowCount > 1 where "{name} is null"'], [f'Mean "{name}" > 0']])
    return rules


@pytest.mark.parametrize("seed", range(8))
def test_summaries_give_what_a_scan_gives(dq, write, monkeypatch, seed):
    chance, kind = random.Random(seed), ["csv", "jsonl"][seed % 2]
    rows = table(chance, 60)
    for number in range(chance.randint(1, 3)):
        write(f"data/{number}.{kind}", text_of(rows[number * 20 : number * 20 + 20], kind))
    write("job.yaml", {"datasets": {"t": {"source": "data", "rules": rules_for(chance)}}})
    monkeypatch.setattr(streams, "_PART_BYTES", 500)
    monkeypatch.setattr(census, "_HELD_ROWS", chance.choice([1, 15, 1000]))

    assert "that the reader notes" in dq("explain", "job.yaml", "--engine", "duckdb").out
    summarized = findings(dq, "duckdb")
    monkeypatch.setattr(summaries, "_LEAST_MEASURES", 10**6)

    assert summarized == findings(dq, "duckdb")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["spark", "deequ"])
def test_executors_make_the_same_summaries(dq, write, monkeypatch, spark, name):
    chance = random.Random(5)
    write("t.csv", text_of(table(chance, 60), "csv"))
    rules = [rule for rule in rules_for(chance) if not rule.startswith("Mean")]
    write("job.yaml", {"datasets": {"t": {"source": "t.csv", "rules": rules}}})
    summarized = findings(dq, name if spark.version.startswith("3.") else "spark")
    monkeypatch.setattr(summaries, "_LEAST_MEASURES", 10**6)

    assert summarized == findings(dq, "duckdb")


def test_a_late_decimal_comma_overrules_the_summary(dq, write):
    names = [f"c{n}" for n in range(30)]
    rows = [";".join(["1"] * 30)] * 6000 + [";".join(["-2,5"] * 30)]
    write("t.csv", "\n".join([";".join(names), *rows, ""]))
    write("job.yaml", {"datasets": {"t": {"source": "t.csv", "rules": [f'ColumnValues "{n}" > 0' for n in names]}}})

    results, _ = findings(dq, "duckdb")

    assert {rule["EvaluatedMetrics"][f"Column.c{n}.Minimum"] for n, rule in enumerate(results)} == {-2.5}


def findings(dq, engine):
    [result] = dq("run", "job.yaml", "--engine", engine, "--format", "json", exit=None).json
    return result["RuleResults"], result["Metrics"]
