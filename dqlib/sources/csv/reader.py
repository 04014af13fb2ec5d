"""Reads a piece of a delimited file as text, by RFC 4180. It runs on Spark's executors and in DuckDB's process."""

import csv
import importlib.util
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from dqlib import limits
from dqlib.errors import CutInsideQuotes, OtherWidth, raise_alone
from dqlib.sources.arrow.arrays import in_one_piece, repeated, strings
from dqlib.sources.base import Wanted
from dqlib.sources.csv.quotes import Checked, Quoting, StrayQuote
from dqlib.sources.csv.widths import RowShape, fitted
from dqlib.sources.fingerprints import BETWEEN_CELLS, fingerprints, joined_cells
from dqlib.sources.text import line_blocks, lines_before, wrong_bytes

_BLOCK_BYTES = 1 << 20
# Each batch takes some calls for each column, and many for its fingerprints. So wide rows get larger blocks.
_COLUMNS_FOR_A_BLOCK, _HASHED_COLUMNS_FOR_A_BLOCK, _MOST_BLOCKS = 24, 9, 8
_BOM_OF_A_LINE = re.compile(rb"(?<![^\r\n])(?:\xef\xbb\xbf)+")


def _own_csv_parser() -> Any:
    """A private copy of Python's CSV parser, so that raising its limit on a field's size does not raise the caller's.

    The limit is global to the module: https://github.com/python/cpython/issues/80302
    """
    spec = importlib.util.find_spec("_csv")
    assert spec and spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(limits.LINE_BYTES)
    return module


_CSV = _own_csv_parser()


@dataclass(frozen=True)
class CsvLayout:
    delimiter: str
    quote: str
    escape: str
    is_spaced: bool  # each delimiter is followed by a space
    first_row: int  # its offset in the file's UTF-8 text
    encoding: str
    null_values: tuple[str, ...]
    row: RowShape  # of a sound row
    header: RowShape | None = None
    is_guess: bool = False  # `row` comes from the first rows
    is_quote_stated: bool = False

    @property
    def width(self) -> int:
        return self.row.fields

    @property
    def padding(self) -> range:
        """The last fields that are no columns: a spreadsheet's separators at the end of each line."""
        return range(self.row.used, self.row.fields)


def records(
    lines: Sequence[str], delimiter: str, quote: str, escape: str, is_spaced: bool = False
) -> Iterator[tuple[list[str], int]]:
    """Each record's cells, and the number of its last line."""
    text = "".join(lines)
    if not is_spaced and not any(sign in text for sign in (quote, escape) if sign):
        bare = (line.rstrip("\r\n") for line in lines)  # five times as fast
        return ((line.split(delimiter) if line else [], number) for number, line in enumerate(bare, 1))
    reader = _CSV.reader(
        lines,
        delimiter=delimiter,
        quotechar=quote or None,
        escapechar=escape or None,
        quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE,
        skipinitialspace=is_spaced,
    )
    return ((cells, reader.line_num) for cells in reader)


def blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


class Rows(NamedTuple):
    cells: dict[int, pa.Array]  # by field
    malformed: pa.Array
    lines: list[bytes] | None = None  # each row's cells, joined, where the file's own lines gave that cheaply


class OddRow(NamedTuple):
    """A row that Arrow does not take."""

    cells: list[str]
    fault: str | None  # its text, if it is malformed


@dataclass(frozen=True)
class DelimitedPart:
    """The rows that begin after the first line break from `start` on, up to the first line break from `end` on."""

    NULL_IN_A_FINGERPRINT: ClassVar[bytes] = b""

    location: str
    layout: CsvLayout
    fields: Sequence[int | None]  # for each column of the table, its place in this file
    constants: Mapping[int, str | None]  # the partition columns
    size: int
    start: int = 0
    end: int | None = None

    def read(self, wanted: Sequence[Wanted], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        places = (self.fields[column] for column in wanted if isinstance(column, int))
        fields = sorted({0, *(field for field in places if field is not None), *self.layout.padding})
        blocks = len(wanted) // _COLUMNS_FOR_A_BLOCK
        if "row" in wanted:
            blocks = self.layout.width // _HASHED_COLUMNS_FOR_A_BLOCK
        for block in self._checked_blocks(_BLOCK_BYTES * (min(blocks, _MOST_BLOCKS) or 1)):
            for rows in self._parse(block, fields, "row" in wanted):
                yield pa.record_batch([self._array(column, rows) for column in wanted], schema=schema)

    def shapes(self) -> Counter[RowShape]:
        texts = (text for block in self._checked_blocks(_BLOCK_BYTES) for text in (block.sound, *block.broken))
        return Counter(RowShape.of(cells) for text in texts for cells in self._split(text.decode()) if not blank(cells))

    @property
    def _quoting(self) -> Quoting:
        return Quoting(self.location, self.layout.delimiter, self.layout.quote, self.layout.escape)

    def _checked_blocks(self, size: int) -> Iterator[Checked]:
        """Blocks of whole records."""
        layout, open_rows, offset = self.layout, b"", self.layout.first_row
        for block in line_blocks(self.location, layout.encoding, size, self.start, self.end, layout.first_row):
            open_rows = open_rows + block if open_rows else block
            try:
                checked = self._quoting.check(self._prepared(open_rows))
            except StrayQuote as stray:
                if self.start or self.end:
                    raise CutInsideQuotes(self.location) from None
                above = lines_before(self.location, layout.encoding, offset) + stray.lines_above
                raise self._quoting.stray(above + 1) from None
            if checked:
                open_rows, offset = b"", offset + len(open_rows)
                yield checked
            elif len(open_rows) > limits.LINE_BYTES:
                break
        if open_rows:
            raise CutInsideQuotes(self.location) if self.start or self.end else self._quoting.never_closed()

    def _prepared(self, block: bytes) -> bytes:
        try:
            # Files that were joined have a BOM at a line's start. Arrow would drop it only where a block begins.
            if not block.isascii() and "\ufeff" in block.decode():
                block = _BOM_OF_A_LINE.sub(b"", block)
        except UnicodeDecodeError:
            raise_alone(wrong_bytes(self.location, self.layout.encoding))
        text = self._quoting.unspaced(block) if self.layout.is_spaced else block
        return self._with_markers_escaped(text) if self.layout.escape and self.layout.null_values else text

    def _parse(self, block: Checked, fields: Sequence[int], whole_rows: bool) -> list[Rows]:
        """The block's sound rows and its broken ones."""
        layout, text, ragged = self.layout, block.sound or b"\n", list[str]()
        has_quotes = bool(block.broken) or self._quoting.occurs_in(text)
        lines = self._lines(text) if whole_rows and not has_quotes else None
        fields = range(layout.width) if whole_rows and lines is None else fields
        table = self._arrow_table(text, fields, ragged)
        may_hide_rows = has_quotes and layout.quote and layout.width > 1 and not layout.is_quote_stated
        if may_hide_rows and _filled_lines(text) > table.num_rows + len(ragged) + 2:
            self._quoting.require_no_rows_inside(text, layout.width)

        may_have_empty_rows = layout.width > 1 and all(column.null_count for column in table.columns)
        has_surplus = any(table[str(field)].null_count < table.num_rows for field in layout.padding)
        if has_surplus and layout.is_guess:
            raise OtherWidth(self.location)
        if len(fields) < layout.width and (
            may_have_empty_rows or has_surplus or (lines and len(lines) != table.num_rows)
        ):
            return self._parse(block, range(layout.width), whole_rows)
        if may_have_empty_rows:
            table = table.filter(self._are_rows(text, table))
        cells = (self._without_markers(in_one_piece(column)) for column in table.columns)
        malformed = self._with_surplus(table) if has_surplus else pa.nulls(table.num_rows, pa.string())
        sound = Rows(
            dict(zip(fields, cells, strict=True)), malformed, lines if len(lines or ()) == len(malformed) else None
        )
        odd = self._odd_rows(ragged, [line.decode() for line in block.broken])
        if odd and layout.is_guess:
            self._require_same_width(table.num_rows, odd)
        return [rows for rows in (sound, self._padded(odd, fields)) if len(rows.malformed)]

    def _are_rows(self, text: bytes, table: pa.Table) -> pa.ChunkedArray:
        """A line of separators is no row, unless its first field alone is quoted: outputs write a row of NULLs so."""
        has_value = reduce(pc.or_, (column.is_valid() for column in table.columns))
        if not self.layout.quote or (self.layout.quote * 2 + self.layout.delimiter).encode() not in text:
            return has_value
        first, second = self._arrow_table(text, [0, 1], [], quotes_make_a_value=True).columns
        return pc.or_(has_value, pc.and_(first.is_valid(), second.is_null()))

    def _odd_rows(self, ragged: Sequence[str], misquoted: Sequence[str]) -> list[OddRow]:
        columns, odd = self.layout.row.used, []
        for text in ragged:
            cells = next(self._split(text))
            only_lacks_padding = self.layout.padding and len(cells) >= columns and not any(cells[columns:])
            if not blank(cells):
                odd.append(OddRow(cells, None if only_lacks_padding else text))
        return odd + [OddRow(next(self._split(text)), text) for text in misquoted]

    def _require_same_width(self, sound: int, odd: Sequence[OddRow]) -> None:
        """If no block's rows speak for another width, then neither do all rows together."""
        shapes = Counter(RowShape.of(row.cells) for row in odd) + Counter({self.layout.row: sound})
        found = fitted(self.layout.header, shapes)
        if found.fields != self.layout.width or found.used > self.layout.row.used:
            raise OtherWidth(self.location)

    def _split(self, text: str) -> Iterator[list[str]]:
        signs = (self.layout.delimiter, self.layout.quote, self.layout.escape)
        return (cells for cells, _ in records(io.StringIO(text + "\n", newline="").readlines(), *signs))

    def _with_surplus(self, table: pa.Table) -> pa.Array:
        """The text of the rows that have a value where the others have padding."""
        is_broken = reduce(pc.or_, (table[str(field)].is_valid() for field in self.layout.padding))
        text = pc.binary_join_element_wise(*table.columns, self.layout.delimiter, null_handling="replace")
        return pc.if_else(is_broken, text, None).combine_chunks()

    def _with_markers_escaped(self, text: bytes) -> bytes:
        """Doubles the escape in NULL markers. Otherwise Hive's \\N would be read as the letter N."""
        escape = self.layout.escape.encode()
        markers = [value.encode() for value in self.layout.null_values if value.startswith(self.layout.escape)]
        pattern = b"|".join(map(re.escape, [escape * 2, *markers]))
        return re.sub(pattern, lambda found: found[0] if found[0] == escape * 2 else escape + found[0], text)

    def _lines(self, unquoted: bytes) -> list[bytes] | None:
        if self.layout.null_values or list(self.fields) != list(range(self.layout.width)):
            return None
        # numpy is several times as fast as `replace` and `splitlines`, and lets other readers run meanwhile.
        signs = np.frombuffer(unquoted, np.uint8)
        joined = (signs | (signs == ord(self.layout.delimiter)) * np.uint8(ord(BETWEEN_CELLS))).tobytes()
        ends = np.flatnonzero((signs == ord("\n")) | (signs == ord("\r")))
        starts = np.append(0, ends[:-1] + 1)
        is_filled = starts < ends
        return [
            joined[start:end] for start, end in zip(starts[is_filled].tolist(), ends[is_filled].tolist(), strict=True)
        ]

    def _arrow_table(
        self, text: bytes, fields: Sequence[int], broken: list[str], *, quotes_make_a_value: bool = False
    ) -> pa.Table:
        def set_aside(row: pyarrow.csv.InvalidRow) -> str:
            broken.append(row.text)
            return "skip"

        names = [str(field) for field in range(self.layout.width)]
        return pyarrow.csv.read_csv(
            pa.BufferReader(text),
            pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
            pyarrow.csv.ParseOptions(
                delimiter=self.layout.delimiter,
                quote_char=self.layout.quote or False,
                escape_char=self.layout.escape or False,
                newlines_in_values=self._quoting.occurs_in(text),
                invalid_row_handler=set_aside,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=not quotes_make_a_value,
                include_columns=[names[field] for field in fields],
            ),
        )

    def _without_markers(self, cells: pa.Array) -> pa.Array:
        if not self.layout.null_values:
            return cells
        return pc.if_else(pc.is_in(cells, strings(self.layout.null_values)), pa.nulls(len(cells), pa.string()), cells)

    def _padded(self, odd: Sequence[OddRow], fields: Sequence[int]) -> Rows:
        if not odd:
            return Rows({}, strings([]))
        arrays = {f: strings([row.cells[f] or None if f < len(row.cells) else None for row in odd]) for f in fields}
        cells = {field: self._without_markers(array) for field, array in arrays.items()}
        return Rows(cells, strings([row.fault for row in odd]))

    def _array(self, wanted: Wanted, rows: Rows) -> pa.Array:
        if wanted == "malformed":
            return rows.malformed
        if wanted == "row":
            return fingerprints(rows.lines or self._joined(rows))
        assert isinstance(wanted, int)  # only JSON has elements
        field = self.fields[wanted]
        return repeated(self.constants.get(wanted), len(rows.malformed)) if field is None else rows.cells[field]

    def _joined(self, rows: Rows) -> Iterable[bytes]:
        return joined_cells(
            [self._array(column, rows) for column in range(len(self.fields))],
            rows.malformed,
            self.NULL_IN_A_FINGERPRINT,
        )


def _filled_lines(text: bytes) -> int:
    """numpy is ten times as fast as `count`, and lets other readers run meanwhile."""
    signs = np.frombuffer(text, np.uint8)
    is_break = signs == ord("\n")
    if b"\r" in text:
        is_break |= signs == ord("\r")
    return int(np.count_nonzero(is_break[1:] > is_break[:-1]))


def shapes_of(files: Sequence[DelimitedPart]) -> dict[str, Counter[RowShape]]:
    return {file.location: file.shapes() for file in files}
