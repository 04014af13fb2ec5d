"""Reads parts, in DuckDB's process or as a Spark task. Executors import this, so it must stay light."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import cast

import pyarrow as pa

from dqlib.sources.arrow.arrays import repeated, strings
from dqlib.sources.base import AsNumber, Part, Source, TextPart, Wanted
from dqlib.sources.numbers import digits_and_doubles
from dqlib.sources.spelling.census import Census, Watch

MIN_TASK_BYTES, _MAX_TASK_BYTES = 1 << 23, 1 << 28
FILE_OPENING_BYTES = 1 << 16  # what opening a file costs, as bytes read


class Selection:
    """Some columns of a source, under the names that an engine gives them."""

    def __init__(
        self, source: Source, wanted: Sequence[Wanted | AsNumber], names: Sequence[str], watch: Watch | None = None
    ) -> None:
        origins = [column.column if isinstance(column, AsNumber) else column for column in wanted]
        kinds = (_type_of(column, source) for column in wanted)
        self.schema, self._watch = pa.schema(zip(names, kinds, strict=True)), watch
        watched = watch.columns if watch else []
        self._stored = [column for column in dict.fromkeys([*origins, *watched]) if column != "file"]
        self._stored_schema = source.arrow_schema(self._stored)
        self._wanted = wanted
        self._as_numbers = {column.column for column in wanted if isinstance(column, AsNumber)}

    def read(self, parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
        location = ""

        def noting_locations() -> Iterator[Part]:
            nonlocal location
            for part in parts:
                location = part.location
                yield part

        batches = self._watched(noting_locations(), self._watch) if self._watch else self._unwatched(noting_locations())
        for batch in batches:
            arrays: dict[Wanted | AsNumber, pa.Array] = dict(zip(self._stored, batch.columns, strict=True))
            if "file" in self._wanted:
                arrays["file"] = repeated(location, len(batch))
            for column in self._as_numbers:
                digits, doubles = digits_and_doubles(arrays[column])
                arrays |= {AsNumber(column, keeps_digits=True): digits, AsNumber(column): doubles}
            yield pa.record_batch([arrays[column] for column in self._wanted], schema=self.schema)

    def _unwatched(self, parts: Iterable[Part]) -> Iterator[pa.RecordBatch]:
        for part in parts:
            yield from part.read(self._stored, self._stored_schema)

    def _watched(self, parts: Iterable[Part], watch: Watch) -> Iterator[pa.RecordBatch]:
        census = Census(watch.classifier, watch.places, watch.summarized)
        yield from census.reading(cast("Iterable[TextPart]", parts), self._stored, self._stored_schema)
        watch.ledger.add(census.finish())  # not if the query ends early, as with LIMIT


def _type_of(column: Wanted | AsNumber, source: Source) -> pa.DataType:
    if isinstance(column, AsNumber):
        return source.arrow_type(column.column) if column.keeps_digits else pa.float64()
    return pa.string() if column == "file" else source.arrow_type(column)


def task_bytes(size: int, cores: int) -> int:
    """For one task, so that all cores end together."""
    waves = max(math.ceil(size / (cores * _MAX_TASK_BYTES)), 1)
    return max(size // (cores * waves), MIN_TASK_BYTES)


def packed(parts: Sequence[Part], most: int) -> Iterator[list[Part]]:
    task: list[Part] = []
    size = 0
    for part in parts:
        task.append(part)
        size += part.size + FILE_OPENING_BYTES
        if size * 4 >= most * 3:
            yield task
            task, size = [], 0
    if task:
        yield task


def read_tasks(
    tasks: Sequence[Sequence[Part]], selection: Selection, numbers: Iterator[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    for batch in numbers:
        for number in batch.column(0).to_pylist():
            yield from selection.read(tasks[number])


def consume(
    consumer: Callable[[Iterable[pa.RecordBatch]], Iterable[str]], batches: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    yield pa.record_batch([strings(list(consumer(batches)))], ["text"])


def discard(batches: Iterable[pa.RecordBatch]) -> list[str]:
    """A consumer that only has the rows read."""
    for _ in batches:
        pass
    return []
