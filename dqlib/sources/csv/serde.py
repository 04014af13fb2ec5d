"""Delimited files as Hive's serdes read them: each line is a row, padded or cut to the declared columns."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa

from dqlib.sources.arrow.arrays import strings
from dqlib.sources.csv.quotes import Checked
from dqlib.sources.csv.reader import DelimitedPart, OddRow, Rows, records
from dqlib.sources.epochs import Unit, as_iso
from dqlib.sources.fingerprints import NULL_CELL
from dqlib.sources.text import first_line_break


@dataclass(frozen=True)
class SerdePart(DelimitedPart):
    """Its layout has the width of most of the file's lines. Arrow reads those, and Python the others."""

    NULL_IN_A_FINGERPRINT = NULL_CELL

    texts: frozenset[int] = frozenset()  # the columns in which an empty field is a value
    epochs: Mapping[int, Unit] = field(default_factory=dict)

    def _checked_blocks(self, size: int) -> Iterator[Checked]:
        """A cut between \\r and \\n must not make an empty line, since that would be a row."""
        last = b""
        for block in super()._checked_blocks(size):
            text = block.sound
            if text.startswith(b"\n") and not last and self.start:
                last = first_line_break(self.location, self.start)
            yield block._replace(sound=text.removeprefix(b"\n")) if last == b"\r" else block
            last = text[-1:] or b"\n"

    def _parse(self, block: Checked, fields: Sequence[int], whole_rows: bool) -> list[Rows]:
        if whole_rows:
            fields = [place for place in self.fields if place is not None]
        text, ragged = block.sound, list[str]()
        present = sorted({0, *(place for place in fields if place < self.layout.width)})
        table = self._arrow_table(text or b"\n", present, ragged)
        odd = [OddRow(next(self._split(line)), line) for line in map(bytes.decode, block.broken)]
        if table.num_rows + len(ragged) == text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n"):
            odd += (OddRow(next(self._split(line)), None) for line in ragged)
        else:
            table = table.slice(0, 0)
            odd += self._line_by_line(text.decode())
        nulls = pa.nulls(table.num_rows, pa.string())
        sound = {p: self._read(p, table[str(p)].combine_chunks()) if p in present else nulls for p in fields}
        padded = {place: self._of_odd_rows(place, odd) for place in fields}
        both = Rows(sound, nulls), Rows(padded, strings([row.fault for row in odd]))
        return [rows for rows in both if len(rows.malformed)]

    def _line_by_line(self, text: str) -> Iterator[OddRow]:
        """For a block with empty lines, or with values that span lines. No serde reads those: they are malformed."""
        lines, above = io.StringIO(text, newline="").readlines(), 0
        empty_line = [] if self.layout.quote else [""]  # OpenCSVSerde finds no field in it, and LazySimpleSerDe one
        for cells, last in records(lines, self.layout.delimiter, self.layout.quote, self.layout.escape):
            yield OddRow(cells or empty_line, "".join(lines[above:last]).rstrip("\r\n") if last > above + 1 else None)
            above = last

    def _read(self, place: int, cells: pa.Array) -> pa.Array:
        """From the cells of rows that have the field, with NULL for an empty one."""
        return self._converted(place, cells.fill_null(strings([""])[0]) if self._is_text(place) else cells)

    def _of_odd_rows(self, place: int, odd: Sequence[OddRow]) -> pa.Array:
        empty = "" if self._is_text(place) else None
        cells = [row.cells[place] or empty if place < len(row.cells) else None for row in odd]
        return self._converted(place, strings(cells))

    def _is_text(self, place: int) -> bool:
        return self._column_at(place) in self.texts

    def _converted(self, place: int, cells: pa.Array) -> pa.Array:
        cells, unit = self._without_markers(cells), self.epochs.get(self._column_at(place))
        return as_iso(cells, unit) if unit else cells

    def _column_at(self, place: int) -> int:
        return self.fields.index(place) if place in self.fields else -1
