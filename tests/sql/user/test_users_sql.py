from dqlib.sql.user.normal_form import normal_form
from tests.tables import assert_outcomes, verdicts


def test_sql_can_only_read_the_jobs_tables(engine, write):
    secret = write("secret.csv", "a\n1\n")
    queries = [
        "drop table primary",
        "select 1; select 2",
        "insert into primary values (1)",
        "set spark.sql.ansi.enabled = true",
        f"select count(*) from csv.`{secret}`",
        f"select count(*) from `{secret}`",
        f"select count(*) from read_csv('{secret}')",
        f"select count(*) from primary where a in (select a from '{secret}')",
        "select count(*) from information_schema.tables",
        "select count(*) from dq_t0",
        "select length(reflect('java.lang.System', 'getenv', 'HOME'))",
        "select length(current_setting('temp_directory'))",
        "select count(*) from (select transform(a) using 'cat' from primary)",
        "select length(input_file_name()) from primary",
        "select count(*) from identifier('other')",
    ]
    rules = [f'CustomSql "{query}" >= 0' for query in queries]
    rules += ['RowCount > 0 where "a = 1; drop table primary"', 'RowCount > 0 where "a = 1) or (1 = 1"']
    assert_outcomes(engine, {"a": [1]}, dict.fromkeys(rules, "ERROR") | {"RowCount = 1": "PASS"})


def test_a_broken_rule_is_one_error_and_quotes_no_cell(engine):
    found = verdicts(
        engine,
        {"a": [1, 2], "s": ["MARKER(", "MARKER["]},
        [
            'IsComplete "a"',
            'RowCount > 0 where "a >"',
            'RowCount > 0 where "aa > 1"',
            'RowCount > 0 where "no_such_function(a) > 1"',
            'RowCount > 0 where "a + 1"',
            "RowCount > 0 where \"'x' rlike s\"",
            'CustomSql "select (select length(s) from primary)" > 0',
            'CustomSql "select max(s) from primary" > 0',
            'ColumnValues "s" matches "[a"',
            'IsUnique "s"',
        ],
    )
    assert [rule.result for rule in found.values()] == ["PASS", *["ERROR"] * 8, "PASS"]
    assert "MARKER" not in str(found.values())
    assert 'did you mean "a"' in found['RowCount > 0 where "aa > 1"'].evaluation_message


def test_spark_sql_means_the_same_on_every_engine(dq, write, engine):
    write(
        "t.csv",
        "age,low,day,name\n21.5,9,31/01/2026,a_b\n100,10,02/02/2026,a.b\n9,100,03/02/2026,\nn/a,1,04/02/2026,A%\n",
    )
    counts = {
        "age > 21": 2,
        "age > low": 2,
        "age between 9 and 22": 2,
        "age in (9, 100)": 2,
        "age * 2 = 43": 1,
        "cast(age as int) = 21": 1,
        "coalesce(age, 0) = 0": 1,
        "low / 0 is null and low % 0 is null": 4,
        "7 / 2 = 3.5": 4,
        "day >= '2026-02-01'": 3,
        "day = '2026-01-31'": 1,
        "datediff(day, date '2026-01-30') = 1": 1,
        "to_date(day) > date_sub(current_date(), 2)": 1,
        "day + interval 1 day > current_timestamp()": 0,
        r"name like 'a\\_b'": 1,
        "name not like 'a%'": 1,
        r"name rlike '^a\\.b$'": 1,
        "regexp_replace(name, '([a-z])', '<$1>') = '<a>_<b>'": 1,
        "regexp_extract(name, '(.)(.)', 2) = '%'": 1,
        "concat(name, 'x') is null": 1,
        "upper(substring(name, 1, 1)) = 'A' and length(trim(name)) = 3": 2,
        "name <=> null": 1,
        "case when age > 50 then true else name = 'A%' end": 2,
        "primary.low > (select avg(low) from primary)": 1,
    }
    figures = {
        "select max(low) from primary": 100,
        "select max(low) from (select low from primary where low < 50) t": 10,
        "select sum(age) from primary": 130.5,
        "select count(distinct low) from primary": 4,
        "with t as (select * from primary) select count(*) from t where low > 9": 2,
        "select count(*) from (select substr(name, 1, 1) k, count(*) n from primary group by k having n > 1)": 1,
        "select cast(low as int) from primary order by primary.low desc limit 1": 100,
        "select count_if(low > 9) / count(*) from primary": 0.5,
        "with t as (select 1 a) select max(a) from (with t as (select 2 a) select a from t)": 2,
    }
    rules = [f'RowCount = {n} where "{text}"' for text, n in counts.items()]
    rules += [f'CustomSql "{text}" = {n}' for text, n in figures.items()]
    dq("check", "t.csv", "--rule", ",".join(rules), "--engine", engine, "--as-of=2026-02-05", "--read=null_value=n/a")


def test_the_normal_form_keeps_only_meaning():
    assert (
        normal_form("(`Price`>1 and K='a')")
        == normal_form("price > 1 AND k = 'a'")
        != normal_form("price > 1 AND k = 'A'")
    )
