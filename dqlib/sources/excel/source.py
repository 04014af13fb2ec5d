"""One sheet of each workbook, as one table. Every column is text, as in a delimited file."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa

from dqlib.errors import SourceError
from dqlib.sources.arrow.arrays import repeated
from dqlib.sources.base import Wanted
from dqlib.sources.csv.files import require_shared_names
from dqlib.sources.declared import stated_types, with_types
from dqlib.sources.excel.table import SheetCells, SheetTraits, read_table
from dqlib.sources.fingerprints import fingerprints, joined_cells
from dqlib.sources.partitions import Partitioned
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.census import ColumnPath
from dqlib.sources.spelling.choice import partition_spelling
from dqlib.sources.spelling.evidence import Evidence, TextSource
from dqlib.sources.union import ColumnUnion
from dqlib.sql.schema import Column, Spelling
from dqlib.system import stopping
from dqlib.system.display import listed
from dqlib.system.plain import parts_of
from dqlib.system.storage import File
from dqlib.system.threads import parallel_results

# A sheet must be parsed whole to find its header. So much of that work is kept, and other sheets are parsed again.
KEPT_BYTES = 1 << 26
_BATCH_ROWS = 1 << 15
_MIXED_SIGNS = (
    'the column has number cells, and text that has a decimal comma; set the source\'s decimal to "," to read both'
)


@dataclass(frozen=True)
class SheetPart:
    location: str
    size: int
    settings: SourceSettings
    fields: Sequence[int | None]  # for each column of the table, its place in this sheet
    constants: Mapping[int, str | None]  # the partition columns
    kept: SheetCells | None
    start: int = 0
    end: int | None = None

    def read(self, wanted: Sequence[Wanted], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        cells = self.kept or read_table(self.location, self.settings)[1]
        for first in range(0, len(cells.malformed), _BATCH_ROWS):
            # Copies, since a slice would count, and be sent, with all of its array's bytes.
            yield pa.record_batch(
                [pa.concat_arrays([self._array(column, cells, first)]) for column in wanted], schema=schema
            )

    def _array(self, wanted: Wanted, cells: SheetCells, first: int) -> pa.Array:
        malformed = cells.malformed.slice(first, _BATCH_ROWS)
        if wanted == "malformed":
            return malformed
        if wanted == "row":
            columns = [self._array(column, cells, first) for column in range(len(self.fields))]
            return fingerprints(joined_cells(columns, malformed))
        assert isinstance(wanted, int)  # only JSON has elements
        if (place := self.fields[wanted]) is None:
            return repeated(self.constants.get(wanted), len(malformed))
        return cells.columns[place].slice(first, _BATCH_ROWS)


@parts_of.register
def _(part: SheetPart) -> list[Any]:
    return [part.location, part.settings.way_of_reading(), part.fields, part.constants]


class ExcelSource(TextSource):
    def __init__(self, found: Partitioned, settings: SourceSettings) -> None:
        super().__init__(found.name, () if found.is_filtered_out else found.files, is_text=True)
        self._settings = settings
        tables = list(_tables(found, settings))
        sheets = [sheet for sheet, _ in tables]
        if not any(sheet.names for sheet in sheets) and not found.declared:
            raise SourceError(f"{found.name} is empty: it has not even a header")
        if not settings.columns:
            headers = {file.location: sheet.header for file, sheet in zip(found.files, sheets, strict=True)}
            require_shared_names({location: header for location, header in headers.items() if header})
        self.note = listed(list(dict.fromkeys("; ".join(sheet.notes) for sheet in sheets if sheet.notes))) or None
        union = ColumnUnion(sorted((sheet.names for sheet in sheets), key=lambda names: (-len(names), names)), found)
        bare = settings.with_memory(None)  # parts are sent to executors
        parts = [
            SheetPart(file.location, file.size, bare, union.places(sheet.names), union.constants(values), kept)
            for file, values, (sheet, kept) in zip(found.files, found.values, tables, strict=True)
        ]
        self._parts = [] if found.is_filtered_out else parts
        held = [
            [(sheet, sheet.names[place]) for sheet in sheets if (place := union.places(sheet.names)[n]) is not None]
            for n in range(len(union.names))
        ]
        places = [ColumnPath(number) for number, own in enumerate(held) if own]
        with_numbers = {p for p in places if any(name in sheet.with_numbers for sheet, name in held[p.column])}
        with_fractions = {p for p in places if any(name in sheet.with_fractions for sheet, name in held[p.column])}
        # A workbook does not show its writer's locale, so 1.250 as text is as open as it is beside semicolons.
        locations = [part.location for part in self._parts]
        self.evidence = Evidence(self, settings, places, locations, of_programs=with_fractions, mute=with_numbers)
        stated = stated_types(self.name, list(map(Column, union.names)), settings.types)
        columns = [
            self._column(name, ColumnPath(number), held[number], is_typed=number in stated)
            if held[number]
            else Column(name, spelling=partition_spelling((part.constants.get(number) for part in parts), settings))
            for number, name in enumerate(union.names)
        ]
        self.columns = with_types(self.name, columns, found.declared, settings.types)

    def _column(
        self, name: str, place: ColumnPath, held: Sequence[tuple[SheetTraits, str]], *, is_typed: bool
    ) -> Column:
        doubts = [sheet.merged.get(own) or (None if is_typed else sheet.long_numbers.get(own)) for sheet, own in held]
        has_fractions = place in self.evidence.of_programs

        def spelling() -> Spelling:
            found = self.evidence.spelling(place)
            would_misread_cells = has_fractions and found.decimal == "," and not self._settings.decimal
            return replace(found, number_doubt=_MIXED_SIGNS) if would_misread_cells else found

        return Column(name, spelling=spelling, conflict=next(filter(None, doubts), None))

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        return pa.binary() if wanted == "row" else pa.string()

    def parts(self, size: int) -> Sequence[SheetPart]:
        return self._parts


def _tables(found: Partitioned, settings: SourceSettings) -> Iterator[tuple[SheetTraits, SheetCells | None]]:
    def table_of(file: File) -> tuple[SheetTraits, SheetCells | None]:
        memory, about = settings.memory, ("excel", file, settings.way_of_reading())
        if memory and (known := memory.recall(about, SheetTraits)):
            return known, None
        traits, cells = read_table(file.location, settings)
        if memory:
            memory.note(about, traits)
        return traits, cells

    room = KEPT_BYTES
    with closing(parallel_results(table_of, found.files, os.cpu_count() or 1)) as tables:
        for traits, cells in tables:
            stopping.check()
            room -= cells.size if cells else 0
            yield traits, cells if room >= 0 else None
