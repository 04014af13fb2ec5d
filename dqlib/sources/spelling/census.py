"""Counts the kinds of some columns' values while their parts are read, and summarizes those that are asked for.

It runs on Spark's executors too.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple, Protocol, Self, TypeVar

import pyarrow as pa

from dqlib.sources.arrow.arrays import in_one_piece
from dqlib.sources.base import Summarized, TextPart, Wanted
from dqlib.sources.numbers import simple_numbers
from dqlib.sources.spelling.kinds import Classifier, KindCounts, Kinds, counts_of
from dqlib.sources.summaries import NumberGrid, Summary, of_nulls

# Each use of a pattern compiles it, so values are held until there are many, from several small files if need be.
_HELD_ROWS, _HELD_BYTES = 1 << 16, 1 << 22
_JOINED_COLUMNS = 16  # of numbers, which are handled as one array to save calls


class ColumnPath(NamedTuple):
    """A text column, or a field inside one."""

    column: int
    path: tuple[str, ...] = ()

    def inner(self, name: str) -> "ColumnPath":
        return ColumnPath(self.column, (*self.path, name))


class Span(NamedTuple):
    """A part of a file. The last one has no end."""

    location: str
    start: int = 0
    end: int | None = None


_Place = TypeVar("_Place")
_Found = TypeVar("_Found", KindCounts, Summary)
_Entries = dict[tuple[_Place, str, int], tuple[_Found, int | None]]  # by a part's file and start, and with its end


@dataclass
class Ledger:
    """What was found of each column in each part of each file. A part that is read twice is counted once."""

    entries: _Entries[ColumnPath, KindCounts] = field(default_factory=dict)
    summaries: _Entries[Summarized, Summary] = field(default_factory=dict)

    def add(self, other: "Ledger", /) -> Self:
        self.entries.update(other.entries)
        self.summaries.update(other.summaries)
        return self

    def of_file(self, place: ColumnPath, location: str) -> KindCounts | None:
        return _of_file(self.entries, place, location, KindCounts())

    def summary_of_file(self, column: Summarized, location: str) -> Summary | None:
        return _of_file(self.summaries, column, location, Summary())


def _of_file(entries: _Entries[_Place, _Found], place: _Place, location: str, total: _Found) -> _Found | None:
    """None unless the counted parts cover the file without a gap."""
    start: int | None = 0
    while start is not None:
        if (place, location, start) not in entries:
            return None
        found, start = entries[place, location, start]
        total.update(found)
    return total


class _Receiver(Protocol):
    def add(self, other: Ledger, /) -> object: ...


@dataclass(frozen=True)
class Watch:
    """What a scan is asked to count along the way."""

    classifier: Classifier
    places: Sequence[ColumnPath]
    ledger: _Receiver  # the source's, or a Spark accumulator that leads to it
    summarized: Sequence[Summarized] = ()

    @property
    def columns(self) -> list[int]:
        return sorted({place.column for place in self.places} | {own.column for own in self.summarized})


class Census:
    def __init__(
        self, classifier: Classifier, places: Sequence[ColumnPath], summarized: Sequence[Summarized] = ()
    ) -> None:
        self._classifier, self._places, self._summarized = classifier, places, summarized
        self._ledger = Ledger()
        self._held: list[pa.RecordBatch] = []
        self._held_rows = Counter[Span]()
        self._rows = self._bytes = 0

    def reading(
        self, parts: Iterable[TextPart], wanted: Sequence[Wanted], schema: pa.Schema
    ) -> Iterator[pa.RecordBatch]:
        """The parts' batches, which are counted on their way."""
        for part in parts:
            span = Span(part.location, part.start, part.end)
            self.begin(span)
            for batch in part.read(wanted, schema):
                self.count(span, batch)
                yield batch

    def begin(self, span: Span) -> None:
        if span in self._held_rows:  # a catalog may name one folder for two partitions
            self._count_held()
        for place in self._places:
            self._ledger.entries[place, span.location, span.start] = KindCounts(), span.end
        for column in self._summarized:
            self._ledger.summaries[column, span.location, span.start] = Summary(), span.end

    def count(self, span: Span, batch: pa.RecordBatch) -> None:
        """Counts a batch whose columns are named by their positions in the table."""
        self._held.append(batch)
        self._held_rows[span] += batch.num_rows
        self._rows += batch.num_rows
        self._bytes += batch.get_total_buffer_size()
        if self._rows >= _HELD_ROWS or self._bytes >= _HELD_BYTES:
            self._count_held()

    def finish(self) -> Ledger:
        if self._held:
            self._count_held()
        return self._ledger

    def _count_held(self) -> None:
        table, ends = pa.Table.from_batches(self._held), list(accumulate(self._held_rows.values(), initial=0))
        spans = dict(zip(self._held_rows, map(slice, ends, ends[1:]), strict=True))
        self._held, self._held_rows, self._rows, self._bytes = [], Counter(), 0, 0
        if not table.num_rows:
            return
        uncounted = dict.fromkeys(self._places)
        of_numbers = [own for own in self._summarized if own.limits is not None]
        for first in range(0, len(of_numbers), _JOINED_COLUMNS):
            columns = of_numbers[first : first + _JOINED_COLUMNS]
            texts = pa.concat_arrays([chunk for own in columns for chunk in table[str(own.column)].chunks])
            simple = simple_numbers(texts)
            self._summarize(columns, NumberGrid(texts, simple, columns), spans)
            places = [ColumnPath(own.column) for own in columns]
            if all(place in uncounted for place in places):
                self._count_kinds(places, self._classifier.kinds(texts, simple), spans)
                for place in places:
                    del uncounted[place]
        for place in uncounted:
            texts = in_one_piece(table[str(place.column)])
            for name in place.path:
                texts = texts.field(name)
            self._count_kinds([place], self._classifier.kinds(texts), spans)
        for own in (own for own in self._summarized if own.limits is None):
            for span, rows in spans.items():
                self._ledger.summaries[own, span.location, span.start][0].update(of_nulls(table[str(own.column)][rows]))

    def _summarize(self, columns: Sequence[Summarized], grid: NumberGrid, spans: Mapping[Span, slice]) -> None:
        for span, rows in spans.items():
            for column, summary in zip(columns, grid.summaries(rows), strict=True):
                self._ledger.summaries[column, span.location, span.start][0].update(summary)

    def _count_kinds(self, places: Sequence[ColumnPath], kinds: Kinds, spans: Mapping[Span, slice]) -> None:
        """`kinds` holds one column after the other."""
        grid = kinds.reshape(len(places), -1)
        for span, rows in spans.items():
            for place, counts in zip(places, counts_of(grid[:, rows]), strict=True):
                self._ledger.entries[place, span.location, span.start][0].update(counts)


def count_parts(watch: Watch, schema: pa.Schema, parts: Iterable[TextPart]) -> Ledger:
    """Reads the parts only to count. `schema` has the watched columns."""
    census = Census(watch.classifier, watch.places, watch.summarized)
    for _ in census.reading(parts, watch.columns, schema):
        pass
    return census.finish()
