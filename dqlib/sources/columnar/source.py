"""Parquet or ORC files as one table."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import pyarrow as pa

from dqlib.errors import SourceError
from dqlib.sources.arrow.layout import ArrowLayout
from dqlib.sources.arrow.nanos import has_nanos
from dqlib.sources.arrow.types import column_of, common, from_spark_name, spark_name
from dqlib.sources.base import Source, Wanted
from dqlib.sources.columnar.conflicts import note_on, with_conflicts
from dqlib.sources.columnar.footers import extent
from dqlib.sources.columnar.heads import Head, read_heads
from dqlib.sources.columnar.reader import ColumnarPart
from dqlib.sources.columnar.widening import Stored, Widening, fullest_first
from dqlib.sources.declared import catalog_types, stated_types, typed
from dqlib.sources.drift import Drift
from dqlib.sources.native import ParquetFiles
from dqlib.sources.partitions import Partitioned, partitioned
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.choice import partition_spelling
from dqlib.sources.union import ColumnUnion
from dqlib.sql.schema import NUMERIC, Column, Extent, Family, Spelling, family_of, folded


@dataclass
class ColumnarSource(Source):
    whole_files: Sequence[ColumnarPart] = field(default_factory=list)
    layout: ArrowLayout = field(default_factory=ArrowLayout)

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        return self.layout.arrow_type(wanted)

    def parts(self, size: int) -> Sequence[ColumnarPart]:
        parts = []
        for whole in self.whole_files:
            count = min(max(round(whole.size / size), 1), len(whole.groups))
            parts += [replace(whole, groups=whole.groups[n::count], size=whole.size // count) for n in range(count)]
        return parts


def open_columnar(found: Partitioned, file_format: str, settings: SourceSettings) -> ColumnarSource:
    return joined(found, read_heads(found.files, file_format, settings.memory), settings)


def joined(found: Partitioned, heads: Sequence[Head], settings: SourceSettings) -> ColumnarSource:
    """The table of typed files, which have these heads."""
    by_schema: dict[pa.Schema, list[Head]] = {}
    for head in heads:
        by_schema.setdefault(head.schema, []).append(head)
    for schema, (head, *_) in by_schema.items():
        if len(set(schema.names)) < len(schema) or not schema.names:
            raise SourceError(f"{head.location} has no column, or two of one name")
    headers = {schema: _header(schema, found) for schema in by_schema}
    union = ColumnUnion(sorted(headers.values(), key=fullest_first), found)
    names: dict[pa.Schema, list[str | None]] = {}
    held: list[list[Stored]] = [[] for _ in union.names]
    for schema, own_heads in by_schema.items():
        # Arrow builds these lists, and a schema's hash, anew at each use.
        own_names, own_types, places = schema.names, schema.types, union.places(headers[schema])
        names[schema] = [None if place is None else own_names[place] for place in places]
        for stored, place in zip(held, places, strict=True):
            if place is not None:
                stored.append(Stored(own_types[place], own_heads, own_names[place]))
    pairs = [_column(found, name, stored, settings) for name, stored in zip(union.names, held, strict=True)]
    columns, types = [column for column, _ in pairs], [kind for _, kind in pairs]
    columns, layout = retyped(found.name, columns, types, found.declared, settings)
    constants = list(map(union.constants, found.values))
    for number, stored in enumerate(held):
        if not stored:
            spelling = partition_spelling((of_file.get(number) for of_file in constants), settings)
            columns[number] = replace(columns[number], spelling=spelling)
    parts = [
        h.part(layout, names[h.schema], of_file, file.size)
        for h, file, of_file in zip(heads, found.files, constants, strict=True)
    ]
    is_plain = list(layout.types) == types and _is_plain(found, list(by_schema), union)
    footers = [head.footer for head in heads if head.footer]
    has_footers = len(footers) == len(heads) and not found.is_filtered_out

    def extent_of(number: int) -> Extent | None:
        is_as_stored = all(stored.type == layout.arrow_type(number) for stored in held[number])
        has_bounds = is_as_stored and columns[number].family in NUMERIC
        return extent(zip(footers, (part.names[number] for part in parts), strict=True), has_bounds=has_bounds)

    for number, column in enumerate(columns):
        if has_footers and not column.stored_as_text:
            columns[number] = replace(column, extent=cache(partial(extent_of, number)))
    drift = _drift(found, by_schema, names, settings)
    source = ColumnarSource(
        found.name,
        drift.marked(columns),
        () if found.is_filtered_out else found.files,
        is_cheap_to_reread=True,
        row_count=sum(footer.rows for footer in footers) if has_footers else None,
        native=_as_parquet_files(found, heads) if is_plain else None,
        note=note_on(columns),
        whole_files=[] if found.is_filtered_out else parts,
        layout=layout,
        surplus=drift.surplus,
    )
    source.add_note(drift.note)
    return source


def _drift(
    found: Partitioned,
    by_schema: Mapping[pa.Schema, Sequence[Head]],
    names: Mapping[pa.Schema, Sequence[str | None]],
    settings: SourceSettings,
) -> Drift:
    """`names` has, for each of the table's columns, its name in the files of a schema."""
    drift, stated = Drift(found), set(map(folded, settings.types))
    for schema, heads in by_schema.items():
        locations = [head.location for head in heads]
        for column, name in zip(drift.declared, names[schema], strict=False):
            if name is None:
                drift.add_lacking([column], locations)
            elif folded(column) not in stated and schema.field(name).type != pa.null():
                drift.compare_type(column, spark_name(common(schema.field(name).type)), locations)
        taken = set(names[schema])
        if others := [name for name in schema.names if name not in taken]:
            drift.add_surplus(locations, others)
        if found.by_position:
            drift.compare_order(drift.declared, schema.names, locations)
    return drift


def _as_parquet_files(found: Partitioned, heads: Sequence[Head]) -> ParquetFiles | None:
    traits = [head.traits for head in heads if head.traits]
    if len(traits) < len(heads):
        return None
    return ParquetFiles([file.location for file in found.files], found.root, bool(found.keys), frozenset(traits))


def _column(
    found: Partitioned, name: str, held: Sequence[Stored], settings: SourceSettings
) -> tuple[Column, pa.DataType]:
    """The table's column, and the type that holds its values from all files."""
    widening = Widening()
    kind = widening.type_of(held)
    if not held and name in found.declared and name not in found.keys:
        kind = from_spark_name(found.declared[name])
    has_int96 = any(stored.column in head.int96 for stored in held for head in stored.files)
    column = column_of(name, common(kind), has_nanos(kind) or has_int96)
    is_declared = family_of(found.declared.get(name, "")) is not Family.OTHER
    if column.family is Family.TEXT and (is_declared or folded(name) in map(folded, settings.types)):
        return column, kind
    return with_conflicts(column, widening.conflicts, found), kind


def retyped(
    name: str,
    columns: Sequence[Column],
    types: Sequence[pa.DataType],
    declared: Mapping[str, str],
    settings: SourceSettings,
) -> tuple[list[Column], ArrowLayout]:
    """The columns under `types` and a catalog's types, and how to read them."""
    wanted = catalog_types(columns, declared) | stated_types(name, columns, settings.types)
    changed = {number: kind for number, kind in wanted.items() if kind != columns[number].type}
    if settings.decimal or settings.date_format:
        century_start = settings.century_start or Spelling.century_start
        spelling = partial(
            Spelling, decimal=settings.decimal, date_format=settings.date_format, century_start=century_start
        )
        columns = [replace(column, spelling=spelling) if column.type == "string" else column for column in columns]
    columns = [replace(column, has_nanos=False) if n in changed else column for n, column in enumerate(columns)]
    read_as = [pa.string() if number in changed else kind for number, kind in enumerate(types)]
    with_nanos = [number for number, column in enumerate(columns) if column.has_nanos]
    return typed(columns, changed), ArrowLayout([column.name for column in columns], read_as, with_nanos)


def _header(schema: pa.Schema, found: Partitioned) -> list[str]:
    """Hive writes ORC files without the columns' names, which only the catalog has."""
    declared = [name for name in found.declared if name not in found.keys]
    is_nameless = schema.names == [f"_col{number}" for number in range(len(schema))]
    return declared[: len(schema)] if is_nameless and declared else list(schema.names)


def _is_plain(found: Partitioned, schemas: Sequence[pa.Schema], union: ColumnUnion) -> bool:
    """Whether the files share one schema, and lie in folders that spell their partitions."""
    if len(schemas) != 1 or found.is_filtered_out:
        return False
    names = [*schemas[0].names, *found.keys]
    in_paths = partitioned(found.root, found.files)
    depths = {file.location[len(found.root) :].count("/") for file in found.files}
    return (
        list(map(folded, names)) == list(map(folded, union.names))
        and len(set(map(folded, names))) == len(names)
        and all(list(values) == [folded(key) for key in found.keys] for values in found.values)
        and in_paths.values == found.values
        and (not found.declared or all(f.location.startswith(found.root.rstrip("/") + "/") for f in found.files))
        and (not found.keys or depths == {len(found.keys) + 1})
    )
