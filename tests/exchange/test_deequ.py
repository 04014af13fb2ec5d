"""Against files that the real jar writes and reads."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dqlib.repository import Repository
from tests.fakes.runs import day, run

STORE = ("--repository", "quality", "--name", "orders")
MILLISECONDS = int(day(1).timestamp() * 1000)
DYNAMIC = [
    "RowCount = last()",
    'RowCount = last() where "N>1"',
    'Completeness "k" = last()',
    'Mean "n" = last()',
    'Maximum "n" = last()',
    'Uniqueness "k" "n" = last()',
    'DistinctValuesCount "n" = last()',
    'ColumnCorrelation "n" "m" > last() - 0.001',
]


def check(dq, write, rules):
    table = write("t.csv", "k,n,m\nprivate,1,2\nprivate,2,4\nb,3,6\n")
    [result] = dq(
        "check", table, *(f"--rule={rule}" for rule in rules), *STORE, "--engine=duckdb", "--format=json"
    ).json
    return [rule["Result"] for rule in result["RuleResults"]]


def deequ_reads(spark, path):
    """Each analyzer, as Deequ prints it, with its value."""
    serde = spark._jvm.com.amazon.deequ.repository.fs.FileSystemMetricsRepository(spark._jsparkSession, str(path))
    metrics = serde.load().get().head().analyzerContext().metricMap().toList()
    pairs = [metrics.apply(number) for number in range(metrics.size())]
    return {pair._1().toString(): pair._2().value().get() for pair in pairs}


@pytest.fixture(scope="module")
def deequ_file(spark, tmp_path_factory):
    from pydeequ import analyzers as a
    from pydeequ.repository import FileSystemMetricsRepository, ResultKey

    path = tmp_path_factory.mktemp("deequ") / "metrics.json"
    data = spark.sql("select * from values ('private', 1, 2), ('private', 2, 4), ('b', 3, 6) as t(k, n, m)")
    runner = a.AnalysisRunner(spark).onData(data)
    for analyzer in (
        *(a.Size(), a.Size("n > 1"), a.Completeness("k"), a.Mean("n"), a.Maximum("n"), a.Uniqueness(["k", "n"])),
        *(a.CountDistinct(["n"]), a.Correlation("n", "m"), a.MaxLength("k"), a.Compliance("big", "n > 2")),
        *(a.ApproxQuantile("n", 0.5), a.Histogram("k"), a.StandardDeviation("n"), a.Entropy("k")),
    ):
        runner.addAnalyzer(analyzer)
    runner.useRepository(FileSystemMetricsRepository(spark, str(path)))
    runner.saveOrAppendResult(ResultKey(spark, MILLISECONDS, {"table": "orders"})).run()
    return path


def test_dynamic_rules_find_deequs_metrics(dq, write, deequ_file):
    assert "1 Histogram" in dq("import", "deequ", deequ_file, *STORE, "--tag", "table=orders").err
    assert "0 imported, 1 already there" in dq("import", "deequ", deequ_file, *STORE).out
    [imported] = Repository("quality").results("orders")
    assert (imported.as_of, imported.tags) == (day(1), {"table": "orders"})
    assert "private" not in str(imported.to_dict())
    assert check(dq, write, DYNAMIC) == ["PASS"] * len(DYNAMIC)
    assert "with these tags" in dq("import", "deequ", deequ_file, *STORE, "--tag", "table=other", exit=2).err


def test_deequ_gets_back_what_it_gave(dq, spark, deequ_file, tmp_path):
    dq("import", "deequ", deequ_file, *STORE)
    dq("export", "deequ", "back.json", *STORE)
    given = {name: value for name, value in deequ_reads(spark, deequ_file).items() if "Histogram" not in name}
    assert len(given) == 13 and deequ_reads(spark, tmp_path / "back.json") == given
    assert json.loads((tmp_path / "back.json").read_text())[0]["resultKey"]["dataSetDate"] == MILLISECONDS


def test_deequ_reads_our_own_runs(dq, write, spark, tmp_path):
    rules = [
        "RowCount > 0",
        'IsUnique "n"',
        'Sum "n" > 0 where "n > 1"',
        'IsUnique "k" where "n > 1"',
        "ColumnCount = 3",
    ]
    check(dq, write, rules)
    assert "1 ColumnCount" in dq("export", "deequ", "ours.json", *STORE).err
    found = {
        name.partition("(")[0]: (name, value) for name, value in deequ_reads(spark, tmp_path / "ours.json").items()
    }
    assert {kind: value for kind, (_, value) in found.items()} == {"Size": 3, "Uniqueness": 1, "Sum": 5}
    assert "n > 1" in found["Sum"][0]


ODD_NAMES = {"a.b": [1], "a": [{"b": 5, "c": 6}], "p,q": [3], "n": [4]}


def test_names_in_backticks_keep_their_series_and_their_spelling(dq, spark, tmp_path):
    from pydeequ import analyzers as a
    from pydeequ.repository import FileSystemMetricsRepository, ResultKey

    pq.write_table(pa.table(ODD_NAMES), tmp_path / "t.parquet")
    runner = a.AnalysisRunner(spark).onData(spark.read.parquet(str(tmp_path / "t.parquet")))
    for analyzer in (*map(a.Mean, ["`a.b`", "a.b", "`n`", "n"]), a.Uniqueness(["`a.b`", "p,q"])):
        runner.addAnalyzer(analyzer)
    runner.useRepository(FileSystemMetricsRepository(spark, str(tmp_path / "given.json")))
    runner.saveOrAppendResult(ResultKey(spark, MILLISECONDS, {})).run()

    dq("import", "deequ", "given.json", *STORE)
    dq("export", "deequ", "back.json", *STORE)
    given = deequ_reads(spark, tmp_path / "given.json")
    assert len(given) == 5 and deequ_reads(spark, tmp_path / "back.json") == given
    rules = [*(f'Mean "{name}" = last()' for name in ("a.b", "`a`.`b`", "n")), 'Uniqueness "a.b" "p,q" = last()']
    [result] = dq("check", "t.parquet", f"--rule={','.join(rules)}", *STORE, "--engine=duckdb", "--format=json").json
    assert [rule["Result"] for rule in result["RuleResults"]] == ["PASS"] * 4


def test_our_own_names_get_the_backticks_that_spark_needs(dq, tmp_path):
    pq.write_table(pa.table(ODD_NAMES), tmp_path / "t.parquet")
    rules = '--rule=Mean "a.b" > 0, Mean "a.c" > 0, IsUnique "a.b" "p,q"'
    dq("check", "t.parquet", rules, *STORE, "--engine=duckdb")
    dq("export", "deequ", "ours.json", *STORE)
    pairs = json.loads((tmp_path / "ours.json").read_text())[0]["analyzerContext"]["metricMap"][1:]
    names = [pair["analyzer"].get("column") or pair["analyzer"]["columns"] for pair in pairs]
    assert names == ["`a.b`", "a.c", ["`a.b`", "p,q"]]


@pytest.mark.parametrize(
    ("entries", "is_one_table"),
    [([(1, "a"), (2, "b"), (3, "a")], False), ([(1, "a"), (1, "b")], False), ([(1, "a"), (2, "b"), (3, "c")], True)],
)
def test_several_tables_never_become_one_series(dq, write, entries, is_one_table):
    keys = [{"dataSetDate": date, "tags": {"of": tag}} for date, tag in entries]
    write("m.json", json.dumps([{"resultKey": key, "analyzerContext": {"metricMap": []}} for key in keys]))
    assert ("--tag of=b" in dq("import", "deequ", "m.json", *STORE, exit=0 if is_one_table else 2).err) != is_one_table
    dq("import", "deequ", "m.json", *STORE, "--tag", "of=b")


def test_export_replaces_no_file_unasked_and_leaves_out_excluded_runs(dq, write):
    repository, file = Repository("quality"), write("metrics.json", "years of metrics")
    repository.save(run(1))
    repository.save(run(2))
    repository.exclude("orders", "day-2")
    assert "--force" in dq("export", "deequ", file, *STORE, exit=2).err
    assert file.read_text() == "years of metrics"
    dq("export", "deequ", file, *STORE, "--force")
    assert len(json.loads(file.read_text())) == 1


@pytest.mark.parametrize("content", ["", "{}", "[{}]", '[{"resultKey": {"dataSetDate": 1e30}}]'])
def test_a_wrong_file_is_named(dq, write, content):
    assert "m.json is not a Deequ" in dq("import", "deequ", write("m.json", content), *STORE, exit=2).err
