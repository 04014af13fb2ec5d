import gzip
import json
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dqlib.sources import passes
from dqlib.sources.json import reader
from dqlib.sources.opening import open_source
from dqlib.sources.settings import SourceSettings

RECORDS = [{"id": 1, "user": {"name": "Åsa", "ok": True}, "tags": [1, "a"]}, {"id": 2.5, "note": ""}]
ROWS = [
    {"id": "1", "user": {"name": "Åsa", "ok": "true"}, "tags": '[1,"a"]', "note": None},
    {"id": "2.5", "user": None, "tags": None, "note": ""},
]
SAVED_AS = {
    "lines": "\n".join(map(json.dumps, RECORDS)),
    "windows": "\ufeff" + "".join(json.dumps(record) + "\r\n\r\n" for record in RECORDS),
    "array": json.dumps(RECORDS),
    "indented array": json.dumps(RECORDS, indent=2, ensure_ascii=False),
    "array, a record a line": "[\n" + ",\n".join(map(json.dumps, RECORDS)) + "\n]",
    "indented records": "\n".join(json.dumps(record, indent=0) for record in RECORDS),
    "firehose": "".join(map(json.dumps, RECORDS)),
}


def test_both_engines_see_one_table(engine, read, put, place):
    for number, text in enumerate(SAVED_AS.values()):
        put(place, f"{number}.json", text)
    put(place, "a.jsonl.gz", gzip.compress(SAVED_AS["lines"].encode()))
    assert read(place) == [row for row in ROWS for _ in range(len(SAVED_AS) + 1)]


def test_late_keys_strays_and_broken_lines(engine, check, write, monkeypatch):
    monkeypatch.setattr(passes, "PART_BYTES", 400_000 if engine == "spark" else 1 << 30)
    lines = [json.dumps({"id": n, "age": 30, "paid": True, "address": {"zip": "0150"}}) for n in range(20_000)]
    lines += ['{"id": -1, "age": "n/a", "late": 1, "address": {"floor": 3}}', '{"id": -2, "address": "none"}']
    result = check(
        write("a.jsonl", "\n".join([*lines, '{"id": -3, "ag', "[1]"])),
        "RowCount = 20004",
        "MalformedRowCount = 3",
        'Sum "late" = 1',
        'Sum "address.floor" = 3',
        'ColumnValues "address.zip" = "0150" where "paid = true"',
        'ColumnValues "age" = 30 where "age is not null"',
        exit=1,
    )
    assert [rule["Result"] for rule in result["RuleResults"]] == ["PASS"] * 5 + ["FAIL"]
    assert pytest.approx(20_000 / 20_001) in result["RuleResults"][-1]["EvaluatedMetrics"].values()


def test_awkward_keys_and_values(engine, read, write):
    deep = "[" * 300 + "]" * 300
    text = f'{{"": 12345678901234567890123, "o": {{"a`b": 1.10, "A`B": "\\ud800", "e": {{}}}}, "deep": {deep}}}\n'
    assert read(write("a.json", text)) == [
        {"_c0": "12345678901234567890123", "o": {"a`b": "1.10", "A`B_2": "\\ud800", "e": "{}"}, "deep": deep}
    ]


def test_a_broken_line_is_kept_as_found(read, write):
    rows = read(write("a.json", '{"a": 1}\n{"a": 2}{"a": \n{"a": 3}\n'))
    assert rows == [{"a": "1"}, {"a": "2"}, {"a": "3"}, {"a": None, "(malformed)": '{"a": '}]


def test_rows_are_equal_whatever_the_order_of_their_keys(check, write):
    path = write("a.jsonl", '{"a": 1, "b": null, "c": 2}\n{"c": 2, "a": 1}\n{"a": 2, "c": 1}\n')
    check(path, "DuplicateRowCount = 2")


CELLS = st.sampled_from([None, "", "x", "xx", "true", "\xff", "\xfe"])
INNER = st.fixed_dictionaries({}, optional={"c": CELLS, "d": st.fixed_dictionaries({}, optional={"e": CELLS})})


@given(st.lists(st.fixed_dictionaries({}, optional={"a": CELLS, "b": CELLS, "o": INNER | CELLS}), max_size=12))
def test_rows_have_the_same_fingerprint_only_if_they_are_equal(tmp_path_factory, records):
    path = tmp_path_factory.mktemp("rows") / "a.jsonl"
    alike = [{"a": "x"}, {"b": "x"}, {"a": ""}, {}, {"o": {}}, {"o": {"d": {}}}, {"o": {"d": {"e": ""}}}, {"o": "x"}]
    path.write_text("".join(json.dumps(record) + "\n" for record in [*alike, *records]))
    source = open_source(SourceSettings(path=str(path)))
    wanted = [*range(len(source.columns)), "malformed", "row"]
    [part] = source.parts(1 << 20)
    [batch] = part.read(wanted, source.arrow_schema(wanted))
    rows = [(repr(row[:-1]), row[-1]) for row in zip(*batch.to_pydict().values(), strict=True)]

    assert len({cells for cells, _ in rows}) == len({fingerprint for _, fingerprint in rows}) == len(set(rows))


def test_options(check, write):
    path = write("a.json", '{"reply": {"items": [{"n": "NA"}, {"n": 1}, {"n": "x"}]}}')
    rules = ["RowCount = 3", "MalformedRowCount = 1", 'Sum "n" = 1']
    check(path, *rules, records="reply.items", null_value="NA", types="n:int")


def test_an_object_that_is_a_map_is_text(read, write):
    rows = read(write("a.jsonl", "".join(f'{{"by_id": {{"k{n}": 1}}}}\n' for n in range(6000))))
    assert rows[0] == {"by_id": '{"k0":1}'}


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('[\n{"a": 1},\n{"a": 2}\n', "cut off or is not JSON, at line 4"),
        ('[\n{"a": 1},\n{"a": secret},\n{"a": 3}]', "at line 3"),
        ("[]", "no columns"),
        (b'{"a": "K\xf6ln"}\n', "`encoding`"),
    ],
)
def test_refusals(refusal, write, text, words):
    message = refusal(write("a.json", text))
    assert words in message and "secret" not in message


@settings(max_examples=100)
@given(
    values=st.lists(st.text('a"\\\né{}[],', max_size=5) | st.integers() | st.floats(allow_nan=False), min_size=1),
    indent=st.sampled_from(["lines", None, 1]),
    size=st.integers(1, 30),
)
def test_blocks_and_parts_of_any_size(tmp_path_factory, values, indent, size):
    records, path = [{"v": value} for value in values], tmp_path_factory.getbasetemp() / "property.json"
    lines = "\n".join(json.dumps(record, ensure_ascii=False) for record in records)
    path.write_text(lines if indent == "lines" else json.dumps(records, indent=indent, ensure_ascii=False), "utf-8")
    with patch.object(reader, "_BLOCK_BYTES", size):
        parts = open_source(SourceSettings(path=str(path))).parts(size * 2)
        found = [v for part in parts for b in part.read([0], pa.schema({"v": pa.string()})) for v in b[0].to_pylist()]
    assert found == [value if isinstance(value, str) else json.dumps(value) for value in values]


def test_a_line_never_completes_the_one_before(read, write):
    lines = ['{"a": 1.50}', '{"a": [1', "2]}", '{"a": 3},{"a": 4}', '{"a": -0}']
    rows = read(write("t.jsonl", "\n".join(lines)), null_value=["-0"])
    assert sorted(row["a"] for row in rows if row["a"]) == ["1.50", "3"]
    assert sorted(row["(malformed)"] for row in rows if "(malformed)" in row) == [',{"a": 4}', "2]}", '{"a": [1']


@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    ("wrapper", "key"),
    [
        ({"Records": RECORDS}, "Records"),
        ({"count": 2, "links": [{"next": None}], "reply": {"a.items": RECORDS}}, "reply.a.items"),
    ],
)
def test_an_object_that_wraps_the_records(check, refusal, write, wrapper, key, indent):
    write("in/a.json", json.dumps(wrapper, indent=indent))
    write("in/b.json", json.dumps(wrapper, indent=indent))
    assert f'`records` to "{key}"' in refusal("in")
    check("in", "RowCount = 4", records=key)
    check("in", "RowCount = 2", records=".")


def test_an_empty_wrapper_is_no_row(refusal, write):
    assert "`records`" in refusal(write("a.json", {"Records": []}))


def test_a_lone_record_with_a_list_is_a_row_where_that_is_plain(check, write):
    line = json.dumps({"id": 1, "items": [{"n": 1}]}) + "\n"
    check(write("a.jsonl", line), "RowCount = 1")
    check(write("a.json", f"[{line}]"), "RowCount = 1")
    write("in/a.json", line)
    write("in/b.json", line * 2)
    check("in", "RowCount = 3")


@pytest.mark.parametrize("broken", ["{", "[1, 2]", "[INFO] started", '{"a": '])
def test_a_broken_first_line_is_one_malformed_row(check, write, broken):
    check(write("a.json", f'{broken}\n{{"a": 1}}\n{{"a": 2}}\n'), "RowCount = 3", "MalformedRowCount = 1")


def test_the_order_of_records_does_not_move_the_columns(read, write):
    lines = ['{"z": 1, "a": 1}', '{"z": 1, "m": 1, "a": 1}']
    for order in (lines, lines[::-1]):
        assert list(read(write("a.jsonl", "\n".join(order)))[0]) == ["z", "m", "a"]


@pytest.mark.parametrize("page", [{"data": [], "count": 0}, {"columns": ["a"], "data": [[1], [2]]}])
def test_an_empty_page_or_a_list_of_rows_is_no_row(refusal, write, page):
    assert '"data"' in refusal(write("a.json", json.dumps(page)))


def test_a_document_keeps_the_spelling_of_its_numbers(read, write):
    numbers = ["1.10", "1e5", "-0", "0.00000001", "NaN"]
    records = ",\n".join(f'{{"n": {number}}}' for number in numbers)
    assert [row["n"] for row in read(write("a.json", f"[\n{records}\n]"))] == sorted(numbers)
