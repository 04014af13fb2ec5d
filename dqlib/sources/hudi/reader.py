"""Reads one file slice of a Hudi table. It runs on Spark's executors and in DuckDB's process."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from dqlib.errors import DqlibError, SourceError, raise_alone
from dqlib.sources.columnar.reader import batches, opened
from dqlib.sources.lake.object_store import access_fault, storage_options
from dqlib.system import storage
from dqlib.system.plain import parts_of
from dqlib.system.storage import File


@contextmanager
def reporting(location: str) -> Iterator[None]:
    try:
        yield
    except (DqlibError, KeyboardInterrupt):
        raise
    except BaseException as error:  # a panic in Rust is no Exception
        fault = access_fault(error) or "it is damaged, or uses something that the hudi library lacks"
        raise_alone(SourceError(f"cannot read {location}: {fault}"))


def load(folder: str) -> Any:
    from hudi import HudiTable

    return HudiTable(folder, storage_options(folder))


@dataclass(frozen=True)
class FileSlice:
    """A base file, and the log files that change its rows."""

    file: File  # the base file
    folder: str
    logs: Sequence[str]  # below the table's folder
    instant: str  # later changes are left out
    names: Sequence[str]  # of the table's columns

    @property
    def can_be_split(self) -> bool:
        return not self.logs

    def read(self, numbers: Sequence[int], share: slice) -> Iterator[dict[int, pa.Array]]:
        names = [self.names[number] for number in numbers]
        for batch in [self._merged(names)] if self.logs else self._of_base_file(names, share):
            has = batch.schema.names
            yield {
                n: batch[name] if name in has else pa.nulls(len(batch)) for n, name in zip(numbers, names, strict=True)
            }

    def _of_base_file(self, names: Sequence[str], share: slice) -> Iterator[pa.RecordBatch]:
        with opened(self.file.location, "parquet") as parquet:
            in_file = set(parquet.schema_arrow.names)
            stored = [name for name in names if name in in_file]
            yield from batches(parquet, range(parquet.num_row_groups)[share], stored)

    def _merged(self, names: Sequence[str]) -> pa.RecordBatch:
        from hudi import HudiReadOptions

        base = self.file.location.removeprefix(storage.join(self.folder, ""))
        with reporting(f"{self.file.location} with its log files"):
            options = HudiReadOptions().with_as_of_timestamp(self.instant)
            reader = load(self.folder).create_file_group_reader_with_options(options)
            batch = reader.read_file_slice_from_paths(base, list(self.logs), options)
        if lacking := set(names).difference(batch.schema.names):  # the log files may have values for it
            raise SourceError(f'cannot read "{min(lacking)}" from {self.file.location} until the table is compacted')
        return batch


@parts_of.register
def _(data: FileSlice) -> list[Any]:
    """Without the file's time, which is the last commit's. A log file can grow, so with logs each commit counts."""
    return [data.file.location, data.file.size, list(data.logs), data.instant if data.logs else None, list(data.names)]
