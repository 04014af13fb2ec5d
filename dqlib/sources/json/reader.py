"""Reads JSON records as text, nested objects as structs. It runs on Spark's executors and in DuckDB's process."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dqlib.errors import OtherKeys, SourceError, raise_alone
from dqlib.sources.arrow.arrays import repeated
from dqlib.sources.base import Wanted
from dqlib.sources.epochs import Unit, as_iso
from dqlib.sources.fingerprints import NULL_CELL, fingerprints, joined_cells
from dqlib.sources.json.document import Document
from dqlib.sources.json.grammar import LineForm
from dqlib.sources.json.indexed import IndexedRecords, pieces_of
from dqlib.sources.json.layout import JsonLayout, lists_in
from dqlib.sources.json.parsed import ParsedRecords, values_of_lines
from dqlib.sources.json.shapes import JsonColumn, Survey
from dqlib.sources.text import line_blocks, wrong_bytes
from dqlib.sql.schema import ElementPath

_BLOCK_BYTES = 1 << 22
_BATCH_RECORDS = 1 << 13
_SMALL_FILE_BYTES = 1 << 16  # an index of fewer does not pay
_UNKNOWN = LineForm()

Records = IndexedRecords | ParsedRecords


@dataclass(frozen=True)
class JsonPart:
    """A file, or the lines of one between the first line breaks from `start` and from `end` on."""

    location: str
    size: int
    encoding: str
    layout: JsonLayout
    null_values: tuple[str, ...] = ()
    start: int = 0
    end: int | None = None
    shapes: Sequence[JsonColumn] = ()  # of the table's columns
    constants: Mapping[int, str | None] | None = None  # the partition columns
    epochs: Mapping[int, Unit] | None = None
    form: LineForm = _UNKNOWN  # of the whole file
    guess: Survey | None = None  # if `shapes` come from the first records alone, all others are held to this

    def read(self, wanted: Sequence[Wanted], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        numbers = range(len(self.shapes)) if "row" in wanted else [n for n in wanted if isinstance(n, int)]
        for records in filter(len, self.batches()):
            if self.guess:
                self._require_foreseen(records, self.guess)
            arrays: dict[Wanted, pa.Array] = {number: self._column(number, records) for number in numbers}
            if "malformed" in wanted or "row" in wanted:
                arrays["malformed"] = records.malformed(self.shapes, self.null_values)
            if "row" in wanted:
                columns = [arrays[number] for number in numbers]
                arrays["row"] = fingerprints(joined_cells(columns, arrays["malformed"], NULL_CELL))
            for path in wanted:
                if isinstance(path, ElementPath):
                    arrays[path] = records.elements(self.shapes[path.column], path, self.null_values)
            yield pa.record_batch([arrays[column] for column in wanted], schema=schema)

    def _require_foreseen(self, records: Records, guess: Survey) -> None:
        found = Survey()
        records.add_to(found)
        if not guess.foresees(found):
            raise OtherKeys(self.location)

    def _column(self, number: int, records: Records) -> pa.Array:
        if self.constants and number in self.constants and not self.shapes[number].keys:
            return repeated(self.constants[number], len(records))
        values = records.column(self.shapes[number], self.null_values)
        unit = self.epochs and self.epochs.get(number)
        return as_iso(values, unit) if unit and not self.shapes[number].fields else values

    def batches(self) -> Iterator[Records]:
        """Some may be empty."""
        return self._lines() if self.layout.is_lines else map(ParsedRecords, self._documents())

    def _lines(self) -> Iterator[Records]:
        for block in line_blocks(self.location, self.encoding, _BLOCK_BYTES, self.start, self.end):
            try:
                if not block.isascii():
                    block.decode()
            except UnicodeDecodeError:
                raise_alone(wrong_bytes(self.location, self.encoding))
            is_small = max(self.size, len(block)) < _SMALL_FILE_BYTES
            # A part may begin inside "\r\n".
            for piece in [block] if is_small else pieces_of(block.removeprefix(b"\n") or block, self.form):
                if isinstance(piece, bytes):
                    yield ParsedRecords(values_of_lines([line for line in piece.splitlines() if line]))
                else:
                    yield piece

    def _documents(self) -> Iterator[list[Any]]:
        batch: list[Any] = []
        for value in Document(self.location, self.encoding, _BLOCK_BYTES):
            batch += self._unwrapped(value) if self.layout.records else [value]
            if len(batch) >= _BATCH_RECORDS:
                yield batch
                batch = []
        yield batch

    def _unwrapped(self, value: Any) -> list[Any]:
        for path, records in lists_in(value):
            if ".".join(path) == self.layout.records:
                return records
        raise SourceError(f'{self.location} has no list under "{self.layout.records}", which `records` names')
