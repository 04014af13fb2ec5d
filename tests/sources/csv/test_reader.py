"""The reader against Python's csv module, with blocks and parts of a few bytes."""

import csv
import io
from collections import Counter
from unittest.mock import patch

import pyarrow as pa
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dqlib.errors import SourceError, WrongGuess
from dqlib.sources.csv import reader
from dqlib.sources.opening import open_source
from dqlib.sources.settings import SourceSettings

CELLS = st.text('ab é,;"\\\n\r\t😀', max_size=4) | st.sampled_from(["", "a", "b"])


def _read(source, wanted, part_bytes):
    schema = pa.schema([(str(column), source.arrow_type(column)) for column in wanted])
    try:
        batches = [batch for part in source.parts(part_bytes) for batch in part.read(wanted, schema)]
    except WrongGuess as error:
        assert source.correct(error)
        return _read(source, wanted, part_bytes)
    return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]


@pytest.mark.slow
@settings(max_examples=200)
@given(
    width=st.integers(2, 4),
    rows=st.lists(st.lists(CELLS, min_size=1, max_size=5), max_size=12),
    delimiter=st.sampled_from(",;\t"),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    escape=st.sampled_from(["", "", "\\"]),
    ends_with_break=st.booleans(),
    block_bytes=st.integers(1, 40),
    part_bytes=st.integers(1, 60),
)
def test_rows_are_those_that_were_written(
    tmp_path_factory, width, rows, delimiter, ending, quoting, escape, ends_with_break, block_bytes, part_bytes
):
    def line(cells):
        options = {"delimiter": delimiter, "quoting": quoting, "escapechar": escape or None, "doublequote": not escape}
        csv.writer(text := io.StringIO(), **options).writerow(cells)
        return text.getvalue().removesuffix("\r\n")

    path = tmp_path_factory.getbasetemp() / "property.csv"
    lines = map(line, [[f"c{n}" for n in range(width)], *rows])
    path.write_bytes((ending.join(lines) + ending * ends_with_break).encode())
    source = open_source(SourceSettings(path=str(path), delimiter=delimiter, skip=0, escape=escape))
    assume(not source.whole_files[0].layout.padding)
    source.may_be_cut = True  # as if the sample had shown no quoted line break

    kept = [row for row in rows if (any(row) if len(row) == width else "".join(row).strip())]
    expected = [(*(cell or None for cell in (row + [""] * width)[:width]), len(row) != width) for row in kept]
    with patch.object(reader, "_BLOCK_BYTES", block_bytes):
        whole = _read(source, [*range(width), "malformed"], part_bytes)
        last_column = _read(source, [width - 1], part_bytes)
        hashes = _read(source, ["row"], part_bytes)
    assert Counter((*row[:-1], row[-1] is not None) for row in whole) == Counter(expected)
    assert Counter(last_column) == Counter((row[width - 1],) for row in expected)
    assert sorted(Counter(hashes).values()) == sorted(Counter(map(tuple, kept)).values())


ENDINGS = st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\r\n"])
PLAIN_CELLS = st.sampled_from(["", "a", "é", "a\ta", "a,"])


@given(
    rows=st.lists(st.tuples(st.just("a") | PLAIN_CELLS, PLAIN_CELLS, st.sampled_from(["", "", '"']), ENDINGS)),
    block_bytes=st.integers(1, 60),
)
def test_equal_rows_have_one_fingerprint_with_any_quotes_and_line_breaks(tmp_path_factory, rows, block_bytes):
    path = tmp_path_factory.getbasetemp() / "fingerprints.csv"
    lines = (f"{first};{quote}{second}{quote}{ending}" for first, second, quote, ending in rows)
    path.write_bytes("".join(["x;y\n", *lines]).encode())
    source = open_source(SourceSettings(path=str(path), delimiter=";", skip=0))
    with patch.object(reader, "_BLOCK_BYTES", block_bytes):
        found = _read(source, [0, 1, "row"], 1000)
    written = [(first or None, second or None) for first, second, *_ in rows if first or second]
    assert [row[:2] for row in found] == written
    assert len(set(found)) == len({row[2] for row in found}) == len(set(written))


@given(st.lists(st.sampled_from(["a,b,c", "a,b,d", "a,b", "a,b,c,d", 'a,"b" x,c', 'a,"b" x,d', ",,", ""])))
def test_broken_rows_have_fingerprints_when_no_column_is_read(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "broken.csv"
    path.write_text("\n".join(["x,y,z", "1,2,3", *lines, ""]))
    source = open_source(SourceSettings(path=str(path), delimiter=",", skip=0))
    rows = ["1,2,3", *(line for line in lines if line.strip(","))]
    assert sorted(Counter(_read(source, ["row"], 1000)).values()) == sorted(Counter(rows).values())


SPACED_CELLS = ["a", "a b ", "é", '"a, b"', '" a"', '"a"", b"', '"a,\n b"', '5" x']
ESCAPED_CELLS = ['"a\\", b"', "a\\, b", "\\ a", '\\"a']


@given(st.data(), st.sampled_from(["", "\\"]), st.sampled_from(["\n", "\r\n", "\r"]), st.integers(1, 60))
def test_spaces_after_separators_are_dropped_as_python_drops_them(tmp_path_factory, data, escape, ending, block_bytes):
    cells = st.sampled_from(SPACED_CELLS + ESCAPED_CELLS * bool(escape))
    rows = data.draw(st.lists(st.tuples(cells, st.sampled_from([",", ", ", ",   "]), cells)))
    path, text = tmp_path_factory.getbasetemp() / "spaced.csv", "".join("".join(row) + ending for row in rows)
    path.write_bytes(f"x, y{ending}{text}".encode())
    source = open_source(SourceSettings(path=str(path), delimiter=",", skip=0, escape=escape))
    expected = csv.reader(io.StringIO(text, newline=""), skipinitialspace=True, escapechar=escape or None)
    with patch.object(reader, "_BLOCK_BYTES", block_bytes):
        assert _read(source, [0, 1], 1000) == list(map(tuple, expected))


@given(st.lists(st.tuples(st.sampled_from(["", "\ufeff"]), st.sampled_from(["a", '"a"', "b"]))), st.integers(1, 40))
def test_a_bom_at_the_start_of_any_line_is_dropped(tmp_path_factory, rows, block_bytes):
    path = tmp_path_factory.getbasetemp() / "joined.csv"
    path.write_bytes("".join(["x,y\n", *(f"{mark}{cell},1\n" for mark, cell in rows)]).encode())
    with patch.object(reader, "_BLOCK_BYTES", block_bytes):
        found = _read(open_source(SourceSettings(path=str(path), delimiter=",", skip=0)), [0, "row"], 1000)
    assert [cell for cell, _ in found] == [cell.strip('"') for _, cell in rows]
    assert len(set(found)) == len(dict(found))


@given(
    between=st.lists(st.sampled_from(["2,b,c", '2,"",c', '"","",""', ""]), min_size=2, max_size=20),
    short_at=st.none() | st.integers(0, 3),
    ending=ENDINGS,
)
def test_rows_between_stray_quotes_are_refused_however_they_are_written(tmp_path_factory, between, short_at, ending):
    assume(len(list(filter(None, between))) >= 2)
    if short_at is not None:
        between = [*between[:short_at], "2,b", *between[short_at:], *["2,b,c"] * 9]
    path = tmp_path_factory.getbasetemp() / "stray.csv"
    path.write_bytes(ending.join(["x,y,z", '1,"a,b', *between, '3,a",b', "4,a,b"]).encode())
    with pytest.raises(SourceError, match="two stray quotes"):
        _read(open_source(SourceSettings(path=str(path), delimiter=",", skip=0)), [0], 1000)
