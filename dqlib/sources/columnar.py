"""Parquet or ORC files as one table."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import pyarrow as pa

from dqlib.errors import SourceError
from dqlib.sources.arrow_types import column_of, common, from_spark_name, spark_name
from dqlib.sources.base import Source, Wanted
from dqlib.sources.columnar_reader import ColumnarPart, opened
from dqlib.sources.declared import catalog_types, stated_types, typed
from dqlib.sources.footers import Footer, extent, has_checksums, is_trusted, overfills_pages, splits_decimals
from dqlib.sources.partitions import Partitioned, partitioned
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling import partition_spelling
from dqlib.sources.union import Union
from dqlib.sql.schema import NUMERIC, Column, Extent, Spelling, folded

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_READERS = 16
_KEPT_FOOTER_BYTES = 1 << 24  # for all files together; beyond it, going through them could take longer than a scan
_SPARK_MISREADS = re.compile(r":|/[_.][^/]*$|\._COPYING_$")  # Hadoop refuses colons, and skips such names in silence
_DUCKDB_MISREADS = re.compile(r"^s3://|[*?\[\\]")  # it has no S3 of its own, and takes these signs for a pattern


@dataclass
class ColumnarSource(Source):
    whole_files: Sequence[ColumnarPart] = field(default_factory=list)
    types: Sequence[pa.DataType] = field(default_factory=list)
    spark_root: str | None = None  # set if Spark's own reader sees the same table

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        assert isinstance(wanted, int)
        return self.types[wanted]

    def parts(self, size: int) -> Sequence[ColumnarPart]:
        parts = []
        for whole in self.whole_files:
            count = min(max(round(whole.size / size), 1), len(whole.groups))
            parts += [replace(whole, groups=whole.groups[n::count], size=whole.size // count) for n in range(count)]
        return parts

    def spark_frame(self, session: SparkSession) -> DataFrame | None:
        from dqlib.spark.session import can_reach, spark_schema

        if self.spark_root is None or not can_reach(session, self.spark_root):
            return None
        reader = session.read.schema(
            spark_schema(pa.schema(zip((c.name for c in self.columns), self.types, strict=True)))
        )
        reader = reader.option("parquet.page.verify-checksum.enabled", "true")
        if self.whole_files[0].constants:
            reader = reader.option("basePath", _uri(self.spark_root))
        return reader.parquet(*(re.sub(r"[\\*?\[\]{}]", r"\\\g<0>", _uri(file.location)) for file in self.files))


def _uri(location: str) -> str:
    return location if "://" in location else f"file://{location}"


class _Head(NamedTuple):
    schema: pa.Schema
    groups: int
    is_plain: bool = False  # Spark's reader takes the file, and with the same schema
    footer: Footer | None = None
    suits_duckdb: bool = False


def _head(file_format: str, footer_bytes: float, location: str) -> _Head:
    with opened(location, file_format) as file:
        if file_format == "orc":
            return _Head(file.schema, file.nstripes)
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}  # as Spark writes them
        stored, metadata = file.schema_arrow, file.metadata
        fields = [f.with_type(pa.timestamp("us", "UTC")) if f.name in instants else f for f in stored]
        footer = Footer(metadata) if is_trusted(metadata) and metadata.serialized_size <= footer_bytes else None
        is_beyond_duckdb = _DUCKDB_MISREADS.search(location) or splits_decimals(metadata) or has_checksums(location)
        suits_duckdb = is_trusted(metadata) and not is_beyond_duckdb
        is_plain = instants <= set(stored.names) and not overfills_pages(metadata)
        return _Head(pa.schema(fields), file.num_row_groups, is_plain, footer, suits_duckdb)


def open_columnar(found: Partitioned, file_format: str, settings: SourceSettings) -> ColumnarSource:
    with ThreadPoolExecutor(_READERS) as pool:
        head_of = partial(_head, file_format, _KEPT_FOOTER_BYTES / (len(found.files) or 1))
        heads = list(pool.map(head_of, (file.location for file in found.files)))
    schemas = list(dict.fromkeys(head.schema for head in heads))
    for schema in schemas:
        if len(set(schema.names)) < len(schema) or not schema.names:
            raise SourceError(f"{found.name} has no column, or two of one name")
    headers = {schema: _header(schema, found) for schema in schemas}
    union = Union(list(headers.values()), found)
    names = {s: [None if place is None else s.names[place] for place in union.places(headers[s])] for s in schemas}
    stated = set(map(folded, settings.types))
    types = []
    for number, name in enumerate(union.names):
        kinds = [schema.field(names[schema][number]).type for schema in schemas if names[schema][number] is not None]
        if not kinds and name in found.declared and name not in found.keys:
            kinds = [from_spark_name(found.declared[name])]
        types.append(_one_type(found, name, kinds, folded(name) in stated))
    parts = [
        ColumnarPart(file.location, file_format, names[h.schema], union.constants(values), file.size, range(h.groups))
        for file, values, h in zip(found.files, found.values, heads, strict=True)
    ]
    columns = list(map(column_of, union.names, types))
    columns, read_as = retyped(found.name, columns, types, found.declared, settings)
    for number in range(len(columns)):
        if all(of_file[number] is None for of_file in names.values()):
            spelling = partition_spelling((part.constants.get(number) for part in parts), settings)
            columns[number] = replace(columns[number], spelling=spelling)
    is_plain = all(head.is_plain for head in heads) and read_as == types and _is_plain(found, schemas, union)
    suits_duckdb = is_plain and not found.keys and all(head.suits_duckdb for head in heads)
    footers = [head.footer for head in heads if head.footer]
    has_footers = len(footers) == len(heads) and not found.is_filtered_out

    def extent_of(number: int) -> Extent | None:
        kinds = (s.field(name).type for s in schemas if (name := names[s][number]) is not None)
        has_bounds = all(kind == types[number] and columns[number].family in NUMERIC for kind in kinds)
        return extent(zip(footers, (part.names[number] for part in parts), strict=True), has_bounds=has_bounds)

    for number, column in enumerate(columns if has_footers else ()):
        if not column.stored_as_text:
            columns[number] = replace(column, extent=cache(partial(extent_of, number)))
    return ColumnarSource(
        found.name,
        columns,
        () if found.is_filtered_out else found.files,
        is_cheap_to_reread=True,
        row_count=sum(footer.rows for footer in footers) if has_footers else None,
        duckdb_files=[file.location for file in found.files] if suits_duckdb else (),
        whole_files=[] if found.is_filtered_out else parts,
        types=read_as,
        spark_root=found.root if is_plain else None,
    )


def retyped(
    name: str,
    columns: Sequence[Column],
    types: Sequence[pa.DataType],
    declared: Mapping[str, str],
    settings: SourceSettings,
) -> tuple[list[Column], list[pa.DataType]]:
    """The columns under `types` and a catalog's types, and the Arrow types to read them in."""
    wanted = catalog_types(columns, declared) | stated_types(name, columns, settings.types)
    changed = {number: kind for number, kind in wanted.items() if kind != columns[number].type}
    if settings.decimal or settings.date_format:
        century_start = settings.century_start or Spelling.century_start
        spelling = partial(
            Spelling, decimal=settings.decimal, date_format=settings.date_format, century_start=century_start
        )
        columns = [replace(column, spelling=spelling) if column.type == "string" else column for column in columns]
    return typed(columns, changed), [pa.string() if number in changed else kind for number, kind in enumerate(types)]


def _header(schema: pa.Schema, found: Partitioned) -> list[str]:
    """Hive writes ORC files without the columns' names, which only the catalog has."""
    declared = [name for name in found.declared if name not in found.keys]
    is_nameless = schema.names == [f"_col{number}" for number in range(len(schema))]
    return declared[: len(schema)] if is_nameless and declared else list(schema.names)


def _one_type(found: Partitioned, name: str, kinds: Sequence[pa.DataType], is_stated: bool) -> pa.DataType:
    """The type that holds a column's values from all files."""
    known = list(dict.fromkeys(common(kind) for kind in kinds if kind != pa.null()))
    if len(known) < 2:
        return known[0] if known else pa.string()
    if all(map(pa.types.is_timestamp, known)):
        return pa.timestamp("us", "UTC")
    try:
        return common(
            pa.unify_schemas([pa.schema({name: kind}) for kind in known], promote_options="permissive")[0].type
        )
    except pa.ArrowException:
        if is_stated and not any(map(pa.types.is_nested, known)):
            return pa.string()
        listed = " and ".join(map(spark_name, known))
        advice = "" if any(map(pa.types.is_nested, known)) else "; the source's `types` can state one"
        raise SourceError(f'the files of {found.name} disagree on the type of "{name}": {listed}{advice}') from None


def _is_plain(found: Partitioned, schemas: Sequence[pa.Schema], union: Union) -> bool:
    """Whether the files share one schema of Spark's own types, and lie in folders that spell their partitions."""
    if len(schemas) != 1 or found.is_filtered_out:
        return False
    names = [*schemas[0].names, *found.keys]
    in_paths = partitioned(found.root, found.files, None)
    depths = {file.location[len(found.root) :].count("/") for file in found.files}
    return (
        list(map(folded, names)) == list(map(folded, union.names))
        and len(set(map(folded, names))) == len(names)
        and all(field.type in (common(field.type), pa.large_string()) for field in schemas[0])
        and not any(_SPARK_MISREADS.search(file.location.removeprefix("s3://")) for file in found.files)
        and all(list(values) == [folded(key) for key in found.keys] for values in found.values)
        and in_paths.values == found.values
        and (not found.declared or all(f.location.startswith(found.root.rstrip("/") + "/") for f in found.files))
        and (not found.keys or depths == {len(found.keys) + 1})
    )
