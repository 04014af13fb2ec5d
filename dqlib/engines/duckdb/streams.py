"""A source's parts as one Arrow stream, read ahead by a few threads."""

import os
import queue
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

import pyarrow as pa

from dqlib.engines.duckdb.spool import Spool
from dqlib.sources.base import AsNumber, Part, Source, Wanted
from dqlib.sources.tasks import Selection

_PART_BYTES = 1 << 25


class Stream:
    """Each consumer gets a stream of its own, through Arrow's C interface."""

    def __init__(
        self,
        source: Source,
        wanted: Sequence[Wanted | AsNumber],
        names: Sequence[str],
        spool: Spool | None = None,
        most_readers: int | None = None,
    ) -> None:
        """The first to read to the end fills the spool, if there is one, and the others read that."""
        self.source, self._wanted, self._names, self._spool = source, wanted, names, spool
        self._most_readers = most_readers
        self.schema = spool.schema_of(names) if spool and spool.holds(names) else self._selection.schema
        self.error: BaseException | None = None  # the consumer keeps only its text
        self.share_read = 0.0

    @cached_property
    def _selection(self) -> Selection:
        return Selection(self.source, self._wanted, self._names, self.source.watch())

    def __arrow_c_schema__(self) -> object:
        return self.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return pa.RecordBatchReader.from_batches(self.schema, self._batches()).__arrow_c_stream__()

    def read_through(self) -> None:
        for _ in self._read_ahead():
            pass

    def whole(self, most_bytes: int) -> pa.Table | None:
        """None if the rows take more room, as those of a well compressed file may."""
        parts, batches, size = self.source.parts(_PART_BYTES), [], 0
        for batch in self._selection.read(parts) if len(parts) == 1 else self._read_ahead():
            batches.append(batch)
            size += batch.get_total_buffer_size()
            if size > most_bytes:
                return None
        return pa.Table.from_batches(batches, self.schema)

    def _batches(self) -> Iterator[pa.RecordBatch]:
        try:
            if self._spool and self._spool.holds(self._names):
                yield from self._spool.batches(self._names)
            elif self._spool and not self._spool.is_full:
                yield from self._spool.filled_from(self._read_ahead(), self.schema)
            else:
                yield from self._read_ahead()
        except (Exception, KeyboardInterrupt) as error:  # or DuckDB would report Ctrl-C as a bad value
            self.error = error
            raise

    def _read_ahead(self) -> Iterator[pa.RecordBatch]:
        parts = self.source.parts(_PART_BYTES)
        readers = min(os.cpu_count() or 1, len(parts), self._most_readers or len(parts))
        waiting, is_over = enumerate(parts), threading.Event()
        ready: queue.Queue[pa.RecordBatch | Exception | None] = queue.Queue(4 * readers)

        def hand_over(item: pa.RecordBatch | Exception | None) -> bool:
            while not is_over.is_set():
                with suppress(queue.Full):
                    ready.put(item, timeout=0.1)
                    return True
            return False

        def next_parts() -> Iterator[Part]:
            for number, part in waiting:
                self.share_read = number / len(parts)
                yield part

        def read() -> None:
            try:
                if all(map(hand_over, self._selection.read(next_parts()))):
                    hand_over(None)
            except Exception as error:
                hand_over(error)

        for _ in range(readers):
            threading.Thread(target=read, daemon=True).start()
        try:
            while readers:
                item = ready.get()
                if isinstance(item, Exception):
                    raise item
                if item is None:
                    readers -= 1
                else:
                    yield item
        finally:
            is_over.set()
