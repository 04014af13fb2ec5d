"""A large JSON Lines table is surveyed while it is scanned. That must give what a survey beforehand gives."""

import json

import pytest

from dqlib.sources import passes
from dqlib.sources.json import source, survey

USUAL = {"id": 1, "price": "1.250", "place": {"city": "Oslo"}, "note": None, "tags": ["a"]}
LATE = {
    "nothing new": USUAL,
    "a key left out": {"id": 2},
    "a key": USUAL | {"late": 5},
    "a nested key": USUAL | {"place": {"city": "Rome", "zip": "00100"}},
    "another order": dict(reversed(USUAL.items())),
    "a number": USUAL | {"price": 2.125},
    "a first value": USUAL | {"note": "gift"},
    "an object": USUAL | {"note": {"by": "post"}},
    "no object": USUAL | {"place": "nowhere"},
    "no record": [1],
}
RULES = ["ColumnCount = 5", 'Sum "price" > 0', 'IsComplete "place.zip"', 'Completeness "note" = 0', 'Sum "late" = 5']
RULES += ['IsComplete "note.by"', "MalformedRowCount = 0", "DuplicateRowCount = 0"]


@pytest.fixture
def check(dq, write, monkeypatch):
    monkeypatch.setattr(passes, "PART_BYTES", 2000)
    monkeypatch.setattr(survey, "_SAMPLE_BYTES", 500)

    def run(late, engine="duckdb", read=None, **dataset):
        write("t.jsonl", "".join(json.dumps(record) + "\n" for record in [*[USUAL] * 60, late]))
        dataset |= {"source": {"path": "t.jsonl", **(read or {})}, "rules": RULES}
        write("job.yaml", {"datasets": {"t": dataset}})
        [result] = dq("run", "job.yaml", "--engine", engine, "--format", "json", exit=None).json
        return {key: result.get(key) for key in ("RuleResults", "Metrics", "Schema", "Errors")}

    return run


@pytest.mark.parametrize("late", LATE.values(), ids=LATE)
def test_the_last_record_counts_as_the_first_do(check, monkeypatch, late):
    guessed = check(late)
    monkeypatch.setattr(source, "first_guess", lambda files: None)
    assert guessed == check(late)


def test_a_late_key_is_found_on_each_engine(check, engine):
    assert check(LATE["a key"], engine)["RuleResults"][RULES.index('Sum "late" = 5')]["Result"] == "PASS"


@pytest.mark.parametrize("options", [{"by": ["late"]}, {"read": {"types": {"late": "int"}}}])
def test_an_option_may_name_a_late_key(check, options):
    assert not check(LATE["a key"], **options)["Errors"]


def test_records_like_the_first_need_no_pass_of_their_own(check, monkeypatch):
    monkeypatch.setattr(source, "survey_parts", None)
    assert not check(LATE["a key left out"])["Errors"]
