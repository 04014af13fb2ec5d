"""A repository of format 1 opens whole, and its series go on."""

import json
import shutil
from pathlib import Path

import pytest

from dqlib.repository import Repository


@pytest.fixture(autouse=True)
def stored(tmp_path):
    shutil.copytree(Path(__file__).with_name("version_1"), tmp_path, dirs_exist_ok=True)


def without_additions(fields):
    if isinstance(fields, dict):
        added = ("Limits", "Series", "Excluded", "Accepted", "FormatVersion", "StoredOn")
        return {key: without_additions(value) for key, value in fields.items() if key not in added}
    return list(map(without_additions, fields)) if isinstance(fields, list) else fields


def test_every_field_and_mark_is_kept(dq, tmp_path):
    runs = dq("history", "quality", "--format=json").json
    files = [without_additions(json.loads(file.read_text())) for file in tmp_path.glob("quality/runs/*/*.json")]
    assert len(runs) == len(files) - 1 == 10  # one was rerun
    assert all(without_additions(run) in files for run in runs)
    assert [run["ResultId"] for run in runs if run["Excluded"]] == ["day-5"]


def test_its_series_go_on(dq):
    orders, kinds = dq("run", "job.yaml", "--as-of=2026-01-07", "--no-publish", "--format=json").json
    assert [rule["Result"] for rule in (*orders["RuleResults"], *kinds["RuleResults"])] == ["PASS"] * 12


def test_it_gets_the_limits_and_series_that_a_run_stores_today(dq):
    dq("run", "job.yaml", "--as-of=2026-01-07", "--no-publish")
    for name in ("orders", "kinds"):
        old, new = (
            [
                (verdict.limits and (verdict.limits.lower, verdict.limits.upper), verdict.series)
                for rule in run.rule_results
                for verdict in (rule, *(rule.groups or ()))
                if "day = " not in rule.description  # which format 1 skipped
            ]
            for run in Repository("quality").results(name, last=2)
        )
        assert old == new


def test_what_it_owes_is_delivered_with_the_rerun_last(dq, datazone):
    dq("publish", "job.yaml")
    assert len(datazone.points) == 7
    assert [point["timestamp"] for point in datazone.points] == sorted(point["timestamp"] for point in datazone.points)


def test_a_rerun_finds_its_day(dq):
    [run] = dq("run", "job.yaml", "--run-id=day-6", "--dataset=orders", "--no-publish", "--format=json").json
    assert run["AsOf"].startswith("2026-01-06")
