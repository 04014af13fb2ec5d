"""How many passes the rules take, what is read for them, and that sharing a pass changes no result."""

import pytest

from dqlib.engines.duckdb.dialect import DuckDB
from dqlib.engines.duckdb.engine import DuckDBEngine
from dqlib.engines.spark.dialect import Spark
from dqlib.evaluation.bind import Options, bind
from dqlib.evaluation.plan import plan
from dqlib.evaluation.steps import evaluate_ruleset
from dqlib.rules import parse_rules
from dqlib.sources.csv.reader import DelimitedPart
from dqlib.sources.opening import open_source
from dqlib.sources.settings import SourceSettings
from tests.fakes.runs import day

TABLES = {"primary": "g,a,b,c\nx,1,5,p\nx,2,5,q\ny,2,7,\ny,4,,q\n", "ref": "g,k,v\nx,1,1\nx,2,1\ny,2,1\n"}
SCANNED = ["RowCount = 4", 'Completeness "b" = 0.75', 'Sum "a" = 9', 'ColumnValues "a" > 1 where "b = 7"']
KEYS = ['Uniqueness "a" = 0.5', 'DistinctValuesCount "a" = 3', 'UniqueValueRatio "a" > 0.6']
JOINED = ['ReferentialIntegrity "a" "ref.k" = 0.75', 'ReferentialIntegrity "g,a" "ref.{g,k}" = 0.75']


@pytest.fixture
def bound_to_files(write):
    def bound_to_files(rules, dialect=None, tables=TABLES, **options):
        paths = {alias: str(write(f"{alias}.csv", text)) for alias, text in tables.items()}
        sources = {alias: open_source(SourceSettings(path=path)) for alias, path in paths.items()}
        return bind(parse_rules(",".join(rules)), sources, dialect or DuckDB(), Options(day(0), **options))

    return bound_to_files


def plan_of(bound):
    [assignment] = plan(bound).assignments
    return assignment.passes()


@pytest.fixture
def run(monkeypatch):
    """Runs rules that must pass. Gives the columns of each read of each file, by their places."""

    def run(bound):
        reads, read = {}, DelimitedPart.read

        def noting(part, wanted, schema):
            name = part.location.rpartition("/")[2].removesuffix(".csv")
            reads.setdefault(name, []).append([place for place in wanted if isinstance(place, int)])
            return read(part, wanted, schema)

        monkeypatch.setattr(DelimitedPart, "read", noting)
        with DuckDBEngine() as engine:
            sources = {table.alias: source for table, source in bound.sources.items()}
            found = evaluate_ruleset(bound.ruleset, sources, engine, Options(day(0), bound.context.by_names)).findings
        assert not any(rule.failed for rule in found["rule_results"])
        return reads

    return run


@pytest.mark.parametrize(
    ("rules", "scans", "keys", "reads"),
    [
        (SCANNED, 1, 0, {"primary": [[1, 2]]}),
        (["ColumnCount = 4"], 1, 0, {"primary": [[]]}),
        (SCANNED + KEYS, 1, 1, {"primary": [[1, 2]]}),
        (['IsUnique "c" where "b = 5"', "DuplicateRowCount = 0"], 1, 2, {"primary": [[2, 3]]}),
        (['Entropy "g" > 0.69', 'Percentile "b" 0.75 = 6'], 1, 1, {"primary": [[0, 2]]}),
        (SCANNED + JOINED, 2, 0, {"primary": [[0, 1, 2]], "ref": [[0, 1]]}),
        (['CustomSql "select max(b) from primary" = 7'], 1, 0, {"primary": [[2]]}),
        (['CustomSql "select count(*) from ref" = 3'], 1, 0, {"primary": [[]], "ref": [[0]]}),
        (
            ['RowCountMatch "ref" > 1', 'AggregateMatch "sum(a)" "sum(ref.v)" = 3'],
            2,
            0,
            {"primary": [[1]], "ref": [[2]]},
        ),
    ],
)
def test_rules_share_passes_and_each_file_is_read_once_for_the_columns_they_need(
    bound_to_files, run, rules, scans, keys, reads
):
    passes = plan_of(bound_to_files(rules))
    assert len(passes.scans) <= scans and sum(len(tally.keys) for tally in passes.tallies) <= keys
    assert run(bound_to_files(rules)) == reads


def test_groups_take_no_further_read(bound_to_files, run):
    rules = ["RowCount = 2", 'IsUnique "a"', 'Sum "a" in [3, 6]', 'DistinctValuesCount "b" = 1']
    assert run(bound_to_files(rules, by=["g"])) == {"primary": [[0, 1, 2]]}
    rules += ['ReferentialIntegrity "a" "ref.k" >= 0.5', 'CustomSql "select a from primary where a > 0"']
    assert run(bound_to_files(rules, by=["g"])) == {"primary": [[0, 1, 2]], "ref": [[1]]}


def test_a_wide_table_is_read_once_too(bound_to_files, run):
    names = [f"c{n}" for n in range(110)]
    tables = {"primary": ",".join(names) + "\n" + ",".join("x" * 110) + "\n"}
    wide = bound_to_files(['IsUnique "c0"', *(f'IsComplete "{name}"' for name in names)], tables=tables)
    assert [bool(reading.later_ids) for reading in plan_of(wide).reads] == [True]
    assert run(wide) == {"primary": [list(range(110))]}


@pytest.mark.parametrize(
    ("rules", "dialect", "kept"),
    [
        (SCANNED, DuckDB(), "nothing"),
        (SCANNED[:2], Spark(), "nothing"),
        (SCANNED, Spark(), "nothing"),
        (SCANNED, Spark(uses_deequ=True), "nothing"),
        ([*SCANNED, 'Median "a" > 0'], Spark(uses_deequ=True), "what is aggregated"),
        (KEYS, DuckDB(), "the keys, aside"),
        (JOINED, DuckDB(), "columns"),
    ],
)
def test_a_file_is_kept_only_for_a_second_pass(bound_to_files, rules, dialect, kept):
    reading = plan_of(bound_to_files(rules, dialect)).reads[0]
    assert (reading.is_kept, reading.narrow is not None) == (kept == "columns", kept == "what is aggregated")
    assert bool(reading.later_ids) == (kept == "the keys, aside")


def test_a_table_that_is_cheap_to_read_again_is_not_kept(bound_to_files):
    cheap = bound_to_files(SCANNED + KEYS + JOINED)
    for source in cheap.sources.values():
        source.is_cheap_to_reread = True
    assert [(reading.is_kept, reading.narrow) for reading in plan_of(cheap).reads] == [(False, None)] * 2


def test_a_reference_that_no_rule_names_is_passed_over(bound_to_files, run):
    tables = {"primary": TABLES["primary"], "unused": "z\n1\n", "ref": TABLES["ref"]}
    assert list(run(bound_to_files(['RowCountMatch "ref" > 1'], tables=tables))) == ["primary", "ref"]


def test_nothing_is_measured_for_a_rule_that_cannot_be_judged(bound_to_files):
    broken, count = bound_to_files(['AggregateMatch "sum(a)" "sum(missing)" = 1']), bound_to_files(["RowCount > 0"])
    assert len(broken.measures) == len(count.measures)
