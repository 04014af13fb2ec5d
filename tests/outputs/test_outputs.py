import csv
import io
import json
import signal
import subprocess
import sys
from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import dqlib
from dqlib.system import storage
from dqlib.system.listing import data_files

TABLE = 'zip,name\n007,"a, ""b"""\n008, padded \n,MARKER\n009,x,surplus\n010\n'


@pytest.fixture
def job(write):
    def job(source=TABLE, rules='IsComplete "zip"', engine="duckdb", **settings):
        write("t.csv", source)
        dataset = {"source": "t.csv", "rules": rules, "outputs": {"passed": "good", "failed": "bad"}} | settings
        return write("job.yaml", {"engine": engine, "repository": "quality", "datasets": {"t": dataset}})

    return job


def read(folder):
    rows = []
    for file in data_files(storage.resolve(folder)):
        content = storage.read(file.location)
        is_csv = file.name.endswith(".csv")
        rows += (
            csv.DictReader(io.StringIO(content.decode()))
            if is_csv
            else pq.read_table(pa.BufferReader(content)).to_pylist()
        )
    return sorted(rows, key=lambda row: [value or "" for value in list(row.values())[:2]])


def test_passed_and_failed_add_up_and_values_stay_as_they_were(dq, job, engine, place):
    outputs = {name: f"{place}/{name}" for name in ("rows", "passed", "failed")}
    outputs["format"] = "csv" if storage.is_s3(place) else "parquet"
    [result] = dq("run", job(engine=engine, outputs=outputs), "--format=json", exit=1).json

    assert read(outputs["passed"]) == [{"zip": "007", "name": 'a, "b"'}, {"zip": "008", "name": " padded "}]
    failed = read(outputs["failed"])
    assert [row["DataQualityMalformedRow"] or None for row in failed] == [None, "009,x,surplus", "010"]
    rules = [row["DataQualityRulesFail"] for row in failed]
    assert [json.loads(texts) if isinstance(texts, str) else texts for texts in rules[:2]] == [
        ['IsComplete "zip"'],
        ["MalformedRowCount = 0"],
    ]
    assert len(read(outputs["rows"])) == 5
    assert {name: output["RowCount"] for name, output in result["Outputs"].items()} == {
        "rows": 5,
        "passed": 2,
        "failed": 3,
    }


def test_a_time_keeps_its_microseconds_in_a_csv(dq, write, tmp_path, engine):
    moment = datetime(2026, 1, 2, 3, 4, 5, 678901, tzinfo=UTC)
    pq.write_table(pa.table({"at": [moment]}), tmp_path / "t.parquet")
    dataset = {"source": "t.parquet", "rules": 'IsComplete "at"', "outputs": {"passed": "good", "format": "csv"}}
    dq("run", write("job.yaml", {"engine": engine, "datasets": {"t": dataset}}))
    assert [datetime.fromisoformat(row["at"]) for row in read("good")] == [moment]


def test_values_are_shown_only_on_request_and_never_stored(dq, job, tmp_path):
    assert "MARKER" not in dq("run", job(), exit=1).out
    assert 'name="MARKER"' in dq("run", job(), "--show-failures=5", exit=1).out
    assert not [path for path in tmp_path.glob("quality/**/*.*") if path.is_file() and b"MARKER" in path.read_bytes()]


def test_dedupe_keeps_the_same_rows_in_any_order(dq, job, engine):
    rows = ["1,b,x", "1,b,x", "1,a,", "1,c,y", "2,b,z", ",n,v", ",m,v"]
    for lines in (rows, rows[::-1]) if engine == "duckdb" else (rows,):
        path = job(
            "\n".join(["id,mail,note", *lines]), 'IsUnique "id", IsComplete "note"', engine, dedupe=[["id"], ["mail"]]
        )
        [result] = dq("run", path, "--format=json", exit=1).json
        assert [(step["Key"], step["RemovedRows"]) for step in result["Dedupe"]] == [
            ([], 1),
            (["id"], 2),
            (["mail"], 1),
        ]
        assert [tuple(row.values()) for row in read("good")] == [(None, "m", "v"), (None, "n", "v"), ("1", "b", "x")]
        assert read("bad") == []


def test_a_misspelt_key_is_found_before_the_scan(dq, job):
    finished = dq("run", job(dedupe=[["zipp"]]), exit=3)
    assert 'did you mean "zip"' in finished.err
    assert "not checked" in finished.out


def test_a_rerun_leaves_no_stale_rows_and_a_failed_gate_can_withhold_all(dq, job, engine):
    outputs = {"passed": "good", "failed": "bad", "withhold_passed": True}
    dq("run", job("zip\n1\n2\n", outputs=outputs))
    assert len(read("good")) == 2
    dq("run", job("zip,name\n3,a\n,b\n", engine=engine, outputs=outputs), exit=1)
    assert (read("good"), len(read("bad"))) == ([], 1)
    dq("check", "good", "--rule=RowCount = 0 and ColumnCount = 2", "--engine=duckdb")


@pytest.mark.parametrize("name", ["good/theirs.parquet", "good/part-0-00000.parquet", "good/_SUCCESS", "good"])
def test_a_file_of_somebody_elses_is_never_touched(dq, job, write, name):
    theirs = write(name, "theirs")
    assert "good" in dq("run", job(), exit=2).err
    assert theirs.read_text() == "theirs"


def test_a_file_added_to_our_folder_stops_the_next_run(dq, job, write):
    dq("run", job(), exit=1)
    write("good/notes.txt", "mine")
    assert "notes.txt, which dqlib did not write" in dq("run", job(), exit=2).err


KILLED = """
import os, signal, sys
from dqlib.cli import main
from dqlib.outputs.folder import OutputFolder

step = getattr(OutputFolder, sys.argv[1])
setattr(OutputFolder, sys.argv[1], lambda *arguments: (step(*arguments), os.kill(os.getpid(), signal.SIGKILL)))
main(["run", "job.yaml"])
"""


@pytest.mark.slow
@pytest.mark.parametrize("step", ["open", "begin_swap", "swap", "finish"])
def test_a_killed_run_leaves_outputs_whole_or_marked(dq, job, tmp_path, step):
    dq("run", job("zip,name\n1,old\n,old\n"), exit=1)
    job("zip,name\n1,new\n,new\n")
    assert subprocess.run([sys.executable, "-c", KILLED, step], check=False).returncode == -signal.SIGKILL

    whole = [folder for folder in ("good", "bad") if (tmp_path / folder / "_SUCCESS").exists()]
    assert [len(read(folder)) for folder in whole] == [1] * len(whole)
    assert len({row["name"] for folder in whole for row in read(folder)}) <= 1
    for folder in {"good", "bad"} - set(whole):
        assert "did not finish" in dq("check", folder, "--rule=RowCount >= 0", "--engine=duckdb", exit=3).err

    dq("run", "job.yaml", exit=1)
    assert [row["name"] for folder in ("good", "bad") for row in read(folder)] == ["new", "new"]
    assert sorted(path.name[:5] for path in (tmp_path / "good").iterdir()) == ["_SUCC", "_dqli", "part-"]


def test_dedupe_by_many_keys(engine, dq, write):
    keys = [f"k{n}" for n in range(7)]
    rows = [[str(-1 if row // 2 == n else row) for n in range(7)] for row in range(16)]  # one pair for each key
    write("t.csv", "\n".join(map(",".join, [keys, *rows])))
    dataset = {
        "source": "t.csv",
        "rules": "RowCount = 16",
        "dedupe": [[k] for k in keys],
        "outputs": {"passed": "o"},
    }
    [result] = dq("run", write("job.yaml", {"datasets": {"t": dataset}}), "--engine", engine, "--format=json").json
    assert [step["RemovedRows"] for step in result["Dedupe"]] == [0, *[1] * 7]
    dq("check", "o", "--rule=RowCount = 9", "--engine=duckdb")


def test_a_rule_that_breaks_the_scan_of_a_large_source_spoils_no_rule_on_elements(write, monkeypatch):
    monkeypatch.setattr("dqlib.engines.duckdb.engine._HELD_BYTES", 0)
    write("t.jsonl", "".join(f'{{"id": {n}, "items": [{{"n": {n}}}]}}\n' for n in range(4)))
    overflows = 'Mean "id" > 0 where "CAST(id AS BIGINT) * 9223372036854775807 > 0"'
    rules = f'Rules = [{overflows}, Sum "items[*].n" = 6, ColumnValues "items[*].n" > 0]'
    job = write("job.yaml", {"datasets": {"t": {"source": "t.jsonl", "rules": rules, "outputs": {"failed": "bad"}}}})
    [result] = dqlib.run(job, engine="duckdb")
    assert [verdict.result for verdict in result.rule_results] == ["ERROR", "PASS", "FAIL"]
    assert result.outputs["failed"].row_count == 1


def test_both_zeros_are_one_group_as_they_are_one_key(run, output):
    run(pa.table({"g": [0.0, -0.0, 1.5], "id": [1, 1, 1]}), 'IsUnique "id"', by=["g"])
    assert output("good")["g"].to_pylist() == [1.5]


def test_a_where_by_chance_is_refused_and_loses_no_row(run, output):
    result = run(pa.table({"id": range(100)}), 'ColumnValues "id" < 0 where "RAND() < 0.5"')
    assert "rand() would choose other rows" in result.rule_results[0].evaluation_message
    assert (output("good").num_rows, output("bad").num_rows) == (0, 100)
