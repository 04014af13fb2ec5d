"""Delimited text files as one table. Every column is text; a rule casts what it compares."""

import operator
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa

from dqlib.errors import CutInsideQuotes, DqlibError, OtherWidth, SourceError
from dqlib.sources.base import Wanted
from dqlib.sources.csv.catalog import drift_of, serde_parts
from dqlib.sources.csv.files import CsvSchema, inspected, other_count
from dqlib.sources.csv.reader import DelimitedPart, shapes_of
from dqlib.sources.csv.widths import RowShape, bear_out, fitted
from dqlib.sources.declared import with_types
from dqlib.sources.partitions import Partitioned
from dqlib.sources.passes import over_parts
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.census import ColumnPath
from dqlib.sources.spelling.choice import partition_spelling
from dqlib.sources.spelling.evidence import Evidence, TextSource
from dqlib.sources.text import can_be_cut, cuts
from dqlib.sources.union import ColumnUnion
from dqlib.sql.schema import Column

_PATIENCE_BYTES = 1 << 26  # up to this size, all rows are looked at before `columns` is refused


class DelimitedSource(TextSource):
    def __init__(self, found: Partitioned, settings: SourceSettings) -> None:
        super().__init__(found.name, () if found.is_filtered_out else found.files, is_text=True)
        self._found, self._settings = found, settings
        self._files = inspected(found, settings)
        if not self._files and not settings.columns and not found.declared:
            raise SourceError(f"{found.name} is empty: it has not even a header")
        lines = sorted({file.head.header_line for file in self._files})
        if settings.skip is None and max(lines, default=0) > 1:
            self.note = f"the header is line {' or '.join(map(str, lines))}"
        self.may_be_cut = not any(file.head.has_quoted_breaks for file in self._files)
        if found.declared:
            self._lay_out_as_declared()
        else:
            self._lay_out({file.location: file.head.shapes for file in self._files}, is_guess=True)
            memory = settings.memory
            if memory and self._is_guess and any(map(memory.recall, self._topics("other width").values())):
                self._lay_out_by_all_rows()

    def _lay_out_as_declared(self) -> None:
        union = ColumnUnion([file.schema.names for file in self._files], self._found)
        self._is_guess = False
        self._take(union, serde_parts(self._found, self._settings, self._files, union))
        drift = drift_of(self._found, self._files)
        self.columns, self.surplus = drift.marked(self.columns), drift.surplus
        self.add_note(drift.note)

    def _lay_out(self, shapes: dict[str, Counter[RowShape]], *, is_guess: bool) -> None:
        """The rows of all files with one schema decide its width, so it does not matter how they are split."""
        pooled: dict[CsvSchema, Counter[RowShape]] = {}
        for file in self._files:
            pooled.setdefault(file.schema, Counter()).update(shapes[file.location])
        sound = {schema: fitted(schema.shape, rows) for schema, rows in pooled.items()}
        names = {schema: schema.column_names(row.used) for schema, row in sound.items()}
        widest_first = sorted(names.values(), key=lambda header: (-len(header), header))  # in any order of files
        union = ColumnUnion(widest_first or [self._settings.columns or []], self._found)
        self._is_guess = is_guess
        parts = [
            DelimitedPart(
                file.location,
                replace(file.head.layout, row=sound[file.schema], header=file.schema.shape, is_guess=is_guess),
                union.places(names[file.schema]),
                union.constants(file.partition),
                file.size,
            )
            for file in self._files
        ]
        self._take(union, parts)
        self._require_fitting_columns(pooled)

    def _take(self, union: ColumnUnion, parts: Sequence[DelimitedPart]) -> None:
        self.whole_files = [] if self._found.is_filtered_out else parts
        stored = [n for n in range(len(union.names)) if any(part.fields[n] is not None for part in parts)]
        semicolons = [part.location for part in self.whole_files if part.layout.delimiter == ";"]
        self.evidence = Evidence(self, self._settings, list(map(ColumnPath, stored)), semicolons)
        spellings = {place.column: partial(self.evidence.spelling, place) for place in self.evidence.places}
        columns = [
            Column(
                name,
                spelling=spellings.get(number)
                or partition_spelling((part.constants.get(number) for part in parts), self._settings),
            )
            for number, name in enumerate(union.names)
        ]
        self.columns = with_types(self.name, columns, self._found.declared, self._settings.types)

    def _require_fitting_columns(self, pooled: dict[CsvSchema, Counter[RowShape]]) -> None:
        named = len(self._settings.columns or ())
        file = next((file for file in self._files if not file.head.header), None)
        if not named or not file or bear_out(pooled[file.schema], named):
            return
        if not self._is_guess or not self.whole_files or (self.size or 0) > _PATIENCE_BYTES:
            raise other_count(self.name, named, fitted(None, pooled[file.schema]).used)
        self._lay_out_by_all_rows()

    def _lay_out_by_all_rows(self) -> None:
        memory, topics = self._settings.memory, self._topics("shapes")
        known = {place: memory.recall(about, RowShape) for place, about in topics.items()} if memory else {}
        shapes = {place: own for place, own in known.items() if own is not None}
        if unread := [part for part in self.whole_files if part.location not in shapes]:
            new = over_parts(unread, shapes_of, operator.ior, self.cluster)
            shapes |= new
            if memory:
                memory.scanned.update(file for file in self.files if file.location in new)
                for place, own in new.items():
                    memory.note(topics[place], own)
        self._lay_out(shapes, is_guess=False)

    def _topics(self, topic: str) -> dict[str, tuple[object, ...]]:
        """By location, what a note on each file is about, as long as it has its present layout."""
        files = {file.location: file for file in self.files}
        return {part.location: (topic, files[part.location], part.layout) for part in self.whole_files}

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        return pa.binary() if wanted == "row" else pa.string()

    def parts(self, size: int) -> Sequence[DelimitedPart]:
        return [part for whole in self.whole_files for part in self._cut(whole, size)]

    def _cut(self, whole: DelimitedPart, size: int) -> list[DelimitedPart]:
        if not self.may_be_cut or not can_be_cut(whole.location, whole.layout.encoding):
            return [whole]
        bounds = cuts(whole.layout.first_row, whole.size, size)
        return [replace(whole, start=start, end=end, size=whole.size // len(bounds)) for start, end in bounds]

    def correct(self, error: DqlibError) -> bool:
        if isinstance(error, CutInsideQuotes):
            was_cut, self.may_be_cut = self.may_be_cut, False
            return was_cut
        is_ours = isinstance(error, OtherWidth) and any(part.location == str(error) for part in self.whole_files)
        if not self._is_guess or not is_ours:
            return False
        if memory := self._settings.memory:  # so that the next run does not try the same guess
            memory.note(self._topics("other width")[str(error)], True)
        self._lay_out_by_all_rows()
        return True
