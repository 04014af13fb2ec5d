"""The spellings of a text source's columns: first from a sample, and in the end from all of its values."""

import math
import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import pyarrow as pa

from dqlib.errors import SourceError
from dqlib.sources import passes
from dqlib.sources.base import LateSource, Summarized, TextPart
from dqlib.sources.file_memory import FileMemory
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.census import Census, ColumnPath, Ledger, Span, Watch, count_parts
from dqlib.sources.spelling.choice import ByFile, ColumnCounts, spelling_of
from dqlib.sources.spelling.kinds import SIGNS, Classifier, KindCounts, ValueKind
from dqlib.sources.summaries import Summary
from dqlib.sql.schema import Spelling
from dqlib.system.plain import identity
from dqlib.system.threads import parallel_map

_SAMPLED_FILES, _SAMPLE_ROWS, _SAMPLE_BYTES = 8, 2000, 1 << 18


class _Sample(NamedTuple):
    batches: list[pa.RecordBatch]
    is_whole: bool


class TextSource(LateSource):
    evidence: "Evidence"  # set along with the columns

    def parts(self, size: int) -> Sequence[TextPart]:
        raise NotImplementedError

    def watch(self) -> Watch | None:
        return self.evidence.watch()

    def expect_summaries(self, columns: Collection[Summarized]) -> None:
        self.evidence.summarized = list(columns)

    def summaries(self) -> Mapping[Summarized, Summary]:
        return self.evidence.summaries()

    def confirm(self) -> bool:
        return self.evidence.confirm()


@dataclass
class Evidence:
    """What a source's values show of each column's number and date formats.

    A column's values are counted only if its spelling is asked for, or is needed to settle another column's.
    """

    source: TextSource
    settings: SourceSettings
    places: Sequence[ColumnPath]
    beside_semicolons: Collection[str] = ()  # files
    of_programs: Collection[ColumnPath] = ()  # these hold JSON's own numbers, so 1.234 has a decimal point
    mute: Collection[ColumnPath] = ()  # dqlib spelled their values, so they are no evidence for other columns
    summarized: Sequence[Summarized] = ()  # by the next scan

    _samples: dict[str, _Sample] = field(default_factory=dict)  # by location
    _known: dict[ColumnPath, ByFile] = field(default_factory=dict)
    _guessed: set[ColumnPath] = field(default_factory=set)  # known from a sample only
    _given: dict[ColumnPath, Spelling] = field(default_factory=dict)
    _is_confirmed: bool = False

    def spelling(self, place: ColumnPath) -> Spelling:
        """The column's spelling, which may be a guess from a sample. It stays the same until `confirm` is called."""
        if place not in self._given:
            self._given[place] = self._decided(place)
            if self._is_confirmed:  # no scan is left that would check a first try
                self._settle()
        return self._given[place]

    def watch(self) -> Watch | None:
        if not self._guessed and not self.summarized:
            return None
        return Watch(self._classifier, sorted(self._guessed), self._ledger, self.summarized)

    def summaries(self) -> dict[Summarized, Summary]:
        columns, self.summarized = self.summarized, ()
        totals = {column: Summary() for column in columns}

        def add_up(locations: Iterable[str]) -> set[str]:
            """Gives the files that are not covered yet."""
            lacking = set()
            for location in locations:
                found = [own for column in columns if (own := self._ledger.summary_of_file(column, location))]
                if len(found) < len(columns):
                    lacking.add(location)
                    continue
                for total, own in zip(totals.values(), found, strict=True):
                    total.update(own)
            return lacking

        if unread := add_up(file.location for file in self._files):
            self._count(Watch(self._classifier, sorted(self._guessed), Ledger(), columns), unread)
            add_up(unread)
        return totals

    def confirm(self) -> bool:
        """Whether all values lead to the spellings that were given. If not, others are given from now on."""
        tried = self._given
        self._settle()
        self._is_confirmed = self._given == tried
        if self._is_confirmed:  # the source lives as long as the job, which may have many
            self._samples = {}
        return self._is_confirmed

    def _settle(self) -> None:
        while self._guessed:  # all of a column's values may show that other columns are needed
            self._count_what_no_scan_did()
            self._known, self._guessed = {}, set()
            self._given = {place: self._decided(place) for place in self._given}
        if self.settings.memory and self._given:
            self._remember(self.settings.memory)

    @cached_property
    def _ledger(self) -> Ledger:
        """It begins with what earlier runs counted."""
        ledger, memory = Ledger(), self.settings.memory
        for location, about in self._topics.items() if memory else ():
            for place, counts in (memory and memory.recall(about, ColumnPath)) or ():
                ledger.entries[place, location, 0] = KindCounts(counts), None
        return ledger

    def _remember(self, memory: FileMemory) -> None:
        for location, about in self._topics.items():
            counted = ((place, self._ledger.of_file(place, location)) for place in self.places)
            memory.note(about, [(place, dict(counts)) for place, counts in counted if counts is not None])

    @cached_property
    def _topics(self) -> dict[str, tuple[str, str]]:
        files = {file.location: file for file in self.source.files}
        return {
            part.location: ("kinds", identity(files[part.location], part, self._classifier)) for part in self._files
        }

    def _decided(self, place: ColumnPath) -> Spelling:
        def others() -> list[ByFile]:
            return [self._by_file(other) for other in self.places if other != place and other not in self.mute]

        spelling = spelling_of(ColumnCounts(self._by_file(place), others, self.beside_semicolons), self.settings)
        # The rest of the data often settles what a sample leaves open, so the likelier reading is tried meanwhile.
        return replace(spelling, number_doubt=None, date_doubt=None) if self._guessed else spelling

    def _by_file(self, place: ColumnPath) -> ByFile:
        if place in self._known:
            return self._known[place]
        sampled, by_file = self._count_sample(place), {}
        for file in self._files:
            counts = self._ledger.of_file(place, file.location)
            if counts is None:
                counts = sampled.of_file(place, file.location)
                is_whole = counts is not None and self._samples[file.location].is_whole
                counts = counts or KindCounts()
                if is_whole:
                    self._ledger.entries[place, file.location, 0] = counts, None
                else:
                    self._guessed.add(place)
            by_file[file.location] = _with_points(counts) if place in self.of_programs else counts
        return self._known.setdefault(place, by_file)

    def _count_what_no_scan_did(self) -> None:
        lacking = [
            (place, file.location)
            for place in self._guessed
            for file in self._files
            if self._ledger.of_file(place, file.location) is None
        ]
        if lacking:
            places, locations = sorted({place for place, _ in lacking}), {location for _, location in lacking}
            self._count(Watch(self._classifier, places, Ledger()), locations)

    def _count(self, watch: Watch, locations: Collection[str]) -> None:
        """In a pass of its own over these files."""
        parts = [part for part in self.source.parts(passes.PART_BYTES) if part.location in locations]
        count = partial(count_parts, watch, self.source.arrow_schema(watch.columns))
        self._ledger.add(passes.over_parts(parts, count, Ledger.add, self.source.cluster))
        self._note_as_read(locations)

    def _count_sample(self, place: ColumnPath) -> Ledger:
        """Of some of the files in which the place has not been counted."""
        lacking = [file for file in self._files if self._ledger.of_file(place, file.location) is None]
        chosen = lacking[:: max(math.ceil(len(lacking) / _SAMPLED_FILES), 1)]
        if unread := [file for file in chosen if file.location not in self._samples]:
            schema = self.source.arrow_schema(range(len(self.source.columns)))
            samples = parallel_map(partial(_first_rows, schema), unread)
            self._samples |= {file.location: sample for file, sample in zip(unread, samples, strict=True)}
            self._note_as_read({file.location for file in unread})
        census = Census(self._classifier, [place])
        for location in dict.fromkeys(file.location for file in chosen):
            census.begin(Span(location))
            for batch in self._samples[location].batches:
                census.count(Span(location), batch.select([place.column]))
        return census.finish()

    def _note_as_read(self, locations: Collection[str]) -> None:
        if self.settings.memory:
            self.settings.memory.scanned.update(file for file in self.source.files if file.location in locations)

    @cached_property
    def _files(self) -> Sequence[TextPart]:
        return self.source.parts(sys.maxsize)

    @property
    def _classifier(self) -> Classifier:
        return Classifier(self.settings.now.year, self.settings.date_format)


def _first_rows(schema: pa.Schema, file: TextPart) -> _Sample:
    batches, rows, size = [], 0, 0
    with suppress(SourceError):  # the scan will meet it too, and may correct it
        for batch in file.read(range(len(schema)), schema):
            batches.append(batch.slice(0, _SAMPLE_ROWS - rows))
            rows, size = rows + batch.num_rows, size + batch.get_total_buffer_size()
            if rows > _SAMPLE_ROWS or size > _SAMPLE_BYTES:
                break
        else:
            return _Sample(batches, is_whole=True)
    return _Sample(batches, is_whole=False)


def _with_points(counts: KindCounts) -> KindCounts:
    settled = KindCounts()
    for kind, count in counts.items():
        is_open_with_a_dot = kind & SIGNS and kind & ValueKind.DOTTED
        settled[kind & ~ValueKind.COMMA if is_open_with_a_dot else kind] += count
    return settled
