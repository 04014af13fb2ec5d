"""What engines know of a source."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from dqlib.errors import DqlibError, SourceError
from dqlib.sources.native import ParquetFiles
from dqlib.sql.schema import Column, ElementPath
from dqlib.system import storage
from dqlib.system.storage import File

if TYPE_CHECKING:
    import pyarrow as pa

    from dqlib.sources.lake.filter import TableFilter
    from dqlib.sources.native import JdbcTable, NativeForm
    from dqlib.sources.partitions import FilteredPartitions
    from dqlib.sources.spelling.census import Watch
    from dqlib.sources.summaries import Summary
    from dqlib.sql.dialect import Dialect

# A column by its position, one of a text source's two extra ones (see Table), or the elements of JSON's arrays.
# No part is asked for "file": a Selection adds it.
Wanted = int | Literal["malformed", "row", "file"] | ElementPath

_Task = TypeVar("_Task")
_Message = TypeVar("_Message")
_Found = TypeVar("_Found")

_PACKING = 4  # about how many bytes of text a compressed or columnar file holds in each of its own


class AsNumber(NamedTuple):
    """A text column's numbers, which have a decimal point, as doubles. Its other values are NULL."""

    column: int
    keeps_digits: bool = False  # give them as text that a cast can read


@dataclass(frozen=True)
class Summarized:
    """A text column of which a `Summary` is wanted."""

    column: int
    limits: tuple[float, ...] | None = None  # ascending; None if its numbers do not matter


class Part(Protocol):
    """A piece of a source that one task reads. It is pickled to Spark's executors."""

    @property
    def location(self) -> str: ...

    @property
    def size(self) -> int: ...

    def read(self, wanted: Sequence[Wanted], schema: pa.Schema) -> Iterator[pa.RecordBatch]: ...


class TextPart(Part, Protocol):
    """The lines of a file between the first line breaks from `start` and from `end` on."""

    @property
    def start(self) -> int: ...

    @property
    def end(self) -> int | None: ...


class Executors(Protocol):
    """Those of a cluster, or this machine's threads."""

    @property
    def cores(self) -> int: ...

    def shuffle(
        self,
        tasks: Sequence[_Task],
        work: Callable[[_Task], Iterable[tuple[int, _Message]]],
        shards: int,
        merge: Callable[[int, Iterable[_Message]], _Found],
    ) -> list[_Found]:
        """Each task sends messages to numbered shards, and at least one to each. Only their merges come back."""


class Cluster(Protocol):
    """What a running distributed engine can do for a source before any rule is measured."""

    def map_reduce(
        self, tasks: Sequence[_Task], work: Callable[[_Task], _Found], merge: Callable[[_Found, _Found], _Found]
    ) -> _Found:
        """Do the work for each task on the executors. Only the merged result comes back."""

    def columns_of(self, table: JdbcTable) -> Sequence[Column]: ...


class Database(Protocol):
    name: str
    dialect: Dialect

    def engine(self) -> Any: ...


@dataclass
class Source:
    name: str
    columns: Sequence[Column]
    files: Sequence[File] = ()
    is_text: bool = False
    is_cheap_to_reread: bool = False  # as columnar files are; other sources are read once and kept
    row_count: int | None = None  # if it is known without reading
    native: NativeForm | None = None  # what an engine may read with its own reader, in place of the parts
    note: str | None = None  # what was found out about the file, if it is not the usual
    filter: FilteredPartitions | TableFilter | None = None
    cluster: Cluster | None = None  # set by whoever starts one
    surplus: str | None = None  # says which files have columns that their catalog does not declare; set with `columns`

    def add_note(self, note: str | None) -> None:
        self.note = "; ".join(filter(None, [self.note, note])) or None

    @property
    def database(self) -> Database | None:
        """The warehouse that holds it, if the job's own engine does not read it."""
        return None

    @property
    def size(self) -> int | None:
        """In bytes, if it is known."""
        return sum(file.size for file in self.files) if self.files else None

    def unpacked_size(self, files: Iterable[File] | None = None) -> int:
        """About what some of its files, or all, would take as text."""
        from dqlib.sources.text import is_compressed

        own = self.files if files is None else files
        return sum(file.size * (1 if self.is_text and not is_compressed(file.location) else _PACKING) for file in own)

    @property
    def has_parts(self) -> bool:
        """Or only an engine's own reader gets at its rows."""
        return not self.database and (self.native is None or isinstance(self.native, ParquetFiles))

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        import pyarrow as pa

        return pa.string()

    def arrow_schema(self, wanted: Iterable[Wanted]) -> pa.Schema:
        import pyarrow as pa

        return pa.schema((str(column), self.arrow_type(column)) for column in wanted)

    def parts(self, size: int) -> Sequence[Part]:
        """The source in pieces of about this many bytes."""
        raise SourceError(f"{self.name} can be read only by Spark; use --engine spark")

    def watch(self) -> Watch | None:
        """What a scan should count, so that `confirm` needs no pass of its own."""
        return None

    def expect_whole_scan(self) -> None:
        """A promise that `until_confirmed` will have all rows read, so that the first ones may suggest the columns."""

    def expect_summaries(self, columns: Collection[Summarized]) -> None:
        """Have the next scan make these along the way. Only a text source can."""
        raise NotImplementedError

    def summaries(self) -> Mapping[Summarized, Summary]:
        """Those that were expected. What no scan has read is read now."""
        raise NotImplementedError

    def confirm(self) -> bool:
        """Whether all values confirm the guessed number and date formats. If not, the columns get the right ones."""
        return True

    def correct(self, error: DqlibError) -> bool:
        """Give up the guess that the error disproves, or may come of. False if that changes nothing."""
        return False


class LateSource(Source):
    """A source whose columns are found when they are first asked for, since a cluster may help and runs by then."""

    def __init__(self, name: str, files: Sequence[File] = (), is_text: bool = False) -> None:
        self.name, self.files, self.is_text = name, files, is_text

    @cached_property
    def columns(self) -> Sequence[Column]:  # type: ignore[override]
        return self.find_columns()

    def find_columns(self) -> Sequence[Column]:
        raise NotImplementedError


def require_unchanged(sources: Iterable[Source]) -> None:
    storage.require_unchanged(file for source in sources for file in source.files)
