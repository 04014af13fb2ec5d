"""Columns that are set aside in a file while a stream passes, so that later passes need not parse the source."""

import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa

from dqlib.errors import DqlibError


class Spool:
    """Unlike a table of DuckDB's, it holds no memory for each column, and a few are read without a look at the rest."""

    def __init__(self, folder: str, ids: Sequence[str]) -> None:
        self.ids, self.is_full = ids, False
        self._folder, self._path = folder, Path()
        self._schemas: dict[str, pa.Schema] = {}
        self._spans: list[dict[str, tuple[int, int]]] = []  # for each batch, each column's length and offset

    def filled_from(self, batches: Iterable[pa.RecordBatch], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        """The batches, whose columns are set aside on their way."""
        schemas = {name: pa.schema([schema.field(name)]) for name in self.ids}
        spans: list[dict[str, tuple[int, int]]] = []
        with _needing_room():
            descriptor, path = tempfile.mkstemp(dir=self._folder)
        with os.fdopen(descriptor, "wb", buffering=0) as file:
            for batch in batches:
                pieces = {name: batch.select([name]).serialize() for name in self.ids}
                spans.append({})
                for name, piece in pieces.items():
                    spans[-1][name] = piece.size, file.tell()
                    with _needing_room():
                        if file.write(piece) != piece.size:
                            raise OSError(0, "the disk is full")
                yield batch
        if not self.is_full:  # another stream of the same statement may have filled it, and be read already
            self._path, self._schemas, self._spans, self.is_full = Path(path), schemas, spans, True

    def holds(self, ids: Iterable[str]) -> bool:
        return self.is_full and all(name in self._schemas for name in ids)

    def schema_of(self, ids: Sequence[str]) -> pa.Schema:
        return pa.schema([self._schemas[name].field(0) for name in ids])

    def batches(self, ids: Sequence[str]) -> Iterator[pa.RecordBatch]:
        schema = self.schema_of(ids)
        with pa.OSFile(str(self._path)) as file:
            for spans in self._spans:
                columns = (pa.ipc.read_record_batch(file.read_at(*spans[name]), self._schemas[name]) for name in ids)
                yield pa.record_batch([column.column(0) for column in columns], schema=schema)


@contextmanager
def _needing_room() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DqlibError(f"columns cannot be set aside in {tempfile.gettempdir()}: {error.strerror}") from None
