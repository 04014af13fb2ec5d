"""dqlib as a guest in somebody's Python process."""

import gzip
import json
import logging
import subprocess
import sys

import pyarrow as pa
import pytest

import dqlib

USE = """
import csv, decimal, gc, json, logging, os, sys

def state():
    loggers = {name: logging.getLogger(name) for name in ("", "sqlglot", "dqlib", "botocore", "pyspark")}
    return {
        **{f"logger {n}": repr((log.level, log.filters, log.propagate, log.disabled)) for n, log in loggers.items()},
        **{f"variable {name}": value for name, value in os.environ.items()},
        "handlers": repr(logging.root.handlers),
        "limits": [csv.field_size_limit(), sys.getrecursionlimit(), sys.get_int_max_str_digits(), *gc.get_threshold()],
        "digits": decimal.getcontext().prec,
    }

before = state()
import dqlib
[result] = dqlib.run("job.yaml", engine=sys.argv[1])
if sys.argv[1] == "spark":
    dqlib.spark_session()
    import pydeequ
after = state()
changed = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
print(json.dumps([changed, [rule.result for rule in result.rule_results]]))
"""


@pytest.mark.parametrize("engine", ["duckdb", "spark"])
def test_no_logger_limit_or_variable_changes(write, tmp_path, engine):
    write("t.csv", f"id,note\n1,{'x' * 200_000}\n2,y\n")
    rules = ['IsComplete "id" where "id > 0"', 'CustomSql "show tables like x" = 1']
    write("job.yaml", {"datasets": {"t": {"source": "t.csv", "rules": rules, "outputs": {"passed": "good"}}}})
    done = subprocess.run([sys.executable, "-c", USE, engine], cwd=tmp_path, capture_output=True, text=True)
    assert (json.loads(done.stdout or "null"), done.stderr) == ([[], ["PASS", "ERROR"]], "")


def test_sqlglot_warns_the_caller_only_of_its_own_sql(caplog):
    import sqlglot

    with caplog.at_level(logging.WARNING):
        dqlib.evaluate(pa.table({"a": [1]}), 'CustomSql "show tables like ours" = 1')
        sqlglot.parse_one("show tables like theirs")
    assert ["theirs" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.parquet", b"PAR1secret\x06\0\0\0PAR1", "thrift"),
        ("t.csv.gz", gzip.compress(b"a,b\n1,2\n" * 99)[:-9], "EOFError"),
        ("t.json", b'[{"a": 1},\n{"a": ?}]', "JSONDecodeError"),
        ("t.csv", b"a,b\n" + b"1,2\n" * 99_999 + b"\xff,3\n", "UnicodeDecodeError"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_debugging_shows_why_a_file_cannot_be_read(dq, write, monkeypatch, name, content, cause):
    command = ["check", write(name, content), '--rule=IsComplete "a"', "--engine=duckdb"]
    assert cause not in dq(*command, exit=3).err
    monkeypatch.setenv("DQLIB_DEBUG", "1")
    finished = dq(*command, exit=3)
    assert cause in finished.err and cause not in finished.out


def test_debugging_shows_why_a_rule_is_an_error(dq, write, engine, monkeypatch):
    monkeypatch.setenv("DQLIB_DEBUG", "1")
    rule = """--rule=CustomSql "select count(*) from primary where split_part(b, 'e', cast(a as int)) = 'c'" = 1"""
    finished = dq("check", write("t.csv", "a,b\n0,cell\n1,cell\n"), rule, f"--engine={engine}", exit=1)
    assert "ERROR" in finished.out and "cell" not in finished.out
    assert "Traceback" in finished.err and "Exception" in finished.err
