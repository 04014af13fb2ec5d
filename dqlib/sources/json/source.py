"""JSON and JSON Lines files as one table. All records are surveyed, so that a late key is not lost."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce

import pyarrow as pa

from dqlib import limits
from dqlib.errors import DqlibError, SourceError
from dqlib.sources import passes
from dqlib.sources.arrow.types import spark_name
from dqlib.sources.base import Wanted
from dqlib.sources.declared import with_types
from dqlib.sources.drift import Drift
from dqlib.sources.epochs import units_of
from dqlib.sources.file_memory import FileMemory, remembered
from dqlib.sources.json.grammar import LineForm
from dqlib.sources.json.layout import JsonLayout, layout_of
from dqlib.sources.json.reader import JsonPart
from dqlib.sources.json.shapes import JsonColumn, Survey, encodable
from dqlib.sources.json.survey import FileSurvey, first_guess, merge_each_file, survey_each_file, survey_parts
from dqlib.sources.partitions import Partitioned
from dqlib.sources.settings import SourceSettings
from dqlib.sources.spelling.census import ColumnPath
from dqlib.sources.spelling.choice import partition_spelling
from dqlib.sources.spelling.evidence import Evidence, TextSource
from dqlib.sources.text import can_be_cut, cuts
from dqlib.sources.union import distinct
from dqlib.sql.schema import Column, ElementPath, Family, Spelling, family_of, folded
from dqlib.system.storage import File
from dqlib.system.threads import parallel_map


class JsonSource(TextSource):
    def __init__(self, found: Partitioned, settings: SourceSettings) -> None:
        super().__init__(found.name, () if found.is_filtered_out else found.files, is_text=True)
        self._found, self._settings = found, settings
        self._guess: Survey | None = None

        def layout(file: File) -> JsonLayout:
            about = "json", file, settings.way_of_reading()
            return remembered(settings.memory, about, partial(layout_of, file.location, settings), JsonLayout)

        layouts = parallel_map(layout, found.files)
        self._whole_files = [
            JsonPart(file.location, file.size, settings.encoding, layout, (*settings.null_value,))
            for file, layout in zip(found.files, layouts, strict=True)
        ]

    def expect_whole_scan(self) -> None:
        is_large = self.unpacked_size() > passes.PART_BYTES and all(part.layout.is_lines for part in self._whole_files)
        if is_large and not self._settings.memory and "_survey_of_files" not in vars(self):
            self._guess = first_guess(self._whole_files)

    def correct(self, error: DqlibError) -> bool:
        """Any error may come of a key that the first records lack."""
        if not self._guess:
            return False
        self._guess = None
        for found in ("_survey_of_files", "_survey", "_shapes", "columns"):
            vars(self).pop(found, None)
        return True

    @cached_property
    def _survey_of_files(self) -> FileSurvey:
        if self._guess:
            return FileSurvey(self._guess)
        if memory := self._settings.memory:
            return self._survey_of_new_files(memory)
        return passes.over_parts(_cut_all(self._whole_files), survey_parts, FileSurvey.merge, self.cluster)

    @cached_property
    def _survey(self) -> Survey:
        of_files = self._survey_of_files
        if not self._found.declared:
            of_files.require_no_wrapper()
        survey = of_files.records
        if survey.is_open_ended:
            raise SourceError(f"the records of {self.name} have more than {limits.JSON_KEYS:,} different keys")
        if survey.width > limits.COLUMNS:
            raise SourceError(f"{self.name} has more than {limits.COLUMNS:,} columns, with the keys of nested objects")
        if not survey.keys and not self._found.declared:
            raise SourceError(f"{self.name} has no JSON object with a key, so it has no columns")
        return survey

    def _survey_of_new_files(self, memory: FileMemory) -> FileSurvey:
        """Merged with the surveys that earlier runs made of the others."""
        files = list(zip(self._found.files, self._whole_files, strict=True))
        surveys = {file: memory.recall(("keys", file, part), FileSurvey, Survey, LineForm) for file, part in files}
        if new := {file: part for file, part in files if surveys[file] is None}:
            found = passes.over_parts(_cut_all(new.values()), survey_each_file, merge_each_file, self.cluster)
            for file, part in new.items():
                surveys[file] = found[file.location]
                memory.note(("keys", file, part), surveys[file])
            memory.scanned.update(new)
        return reduce(FileSurvey.merge, (surveys[file] for file, _ in files), FileSurvey())

    @cached_property
    def _shapes(self) -> list[JsonColumn]:
        seen, found = self._survey.keys_in_order, self._found
        spelled: dict[str, list[str]] = {}
        for key in seen:
            spelled.setdefault(folded(key), []).append(key)
            if found.has_dotted_keys and "." in key:
                spelled.setdefault(folded(key.replace(".", "_")), []).append(key)
        partitions = {folded(key): key for key in found.keys}
        if found.declared:
            keys = {name: spelled.get(folded(found.renamed.get(folded(name), name)), []) for name in found.declared}
            keys |= {key: [] for key in found.keys}
        else:
            keys = {name: [key] for name, key in zip(distinct(list(map(encodable, seen))), seen, strict=True)}
            keys = {name: [] if folded(name) in partitions else of_name for name, of_name in keys.items()}
            keys |= {key: [] for name, key in partitions.items() if name not in spelled}
        return [
            _shape(name, of_name, reduce(Survey.merge, (seen[key] for key in of_name), Survey()))
            for name, of_name in keys.items()
        ]

    def find_columns(self) -> Sequence[Column]:
        texts = {
            place: text
            for number, shape in enumerate(self._shapes)
            for place, text in _texts_in(shape, ColumnPath(number))
            if shape.keys
        }
        of_programs = {place for place, text in texts.items() if text.has_numbers}
        self.evidence = Evidence(self, self._settings, list(texts), of_programs=of_programs)
        # The values inside arrays are not surveyed, so they are spelled as programs do, or as the settings say.
        stated = Spelling(decimal=self._settings.decimal, date_format=self._settings.date_format)
        if self._settings.century_start:
            stated = replace(stated, century_start=self._settings.century_start)
        columns = [
            replace(self._column_of(shape, ColumnPath(number)), json_spelling=stated)
            for number, shape in enumerate(self._shapes)
        ]
        drift = self._drift()
        self.surplus = drift.surplus
        return drift.marked(with_types(self.name, columns, self._found.declared, self._settings.types))

    def _drift(self) -> Drift:
        """A record may leave keys out, so a column is lacking only if no record has it."""
        drift, everywhere = Drift(self._found), ["the records"]
        if not self._found.declared or not self._survey.objects:
            return drift
        shapes = [shape for shape in self._shapes if shape.name in drift.declared]
        drift.add_lacking((shape.name for shape in shapes if not shape.keys), everywhere)
        for shape in shapes:
            kind, seen = self._found.declared[shape.name], [self._survey.keys[key] for key in shape.keys]
            if shape.fields and family_of(kind) not in (Family.TEXT, Family.OTHER):
                drift.compare_type(shape.name, "an object", everywhere)
            elif kind.startswith(("struct<", "map<")) and any(key.others > key.objects for key in seen):
                drift.compare_type(shape.name, "no object", everywhere)
        known = {key for shape in shapes for key in shape.keys}
        partitions = set(map(folded, self._found.keys))
        if others := [key for key in self._survey.keys_in_order if key not in known and folded(key) not in partitions]:
            drift.add_surplus(everywhere, map(encodable, others))
        return drift

    def _column_of(self, shape: JsonColumn, place: ColumnPath) -> Column:
        if shape.fields:
            fields = tuple(self._column_of(field, place.inner(field.name)) for field in shape.fields)
            return Column(shape.name, spark_name(shape.type), fields)
        if shape.keys:
            return Column(shape.name, spelling=partial(self.evidence.spelling, place))
        values = (partition.get(folded(shape.name)) for partition in self._found.values)
        return Column(shape.name, spelling=partition_spelling(values, self._settings))

    def arrow_type(self, wanted: Wanted) -> pa.DataType:
        if isinstance(wanted, int):
            return self._shapes[wanted].type
        if isinstance(wanted, ElementPath):
            return pa.list_(pa.string())
        return pa.binary() if wanted == "row" else pa.string()

    def parts(self, size: int) -> Sequence[JsonPart]:
        shapes, parts = self._shapes, []
        if not self.files:  # no partition met the filter
            return []
        epochs = units_of(self._found, self._settings, [shape.name for shape in shapes])
        for whole, values in zip(self._whole_files, self._found.values, strict=True):
            constants = {
                n: values[folded(shape.name)] for n, shape in enumerate(shapes) if folded(shape.name) in values
            }
            form = self._survey_of_files.forms.get(whole.location, LineForm())
            part = replace(whole, shapes=shapes, constants=constants, epochs=epochs, form=form, guess=self._guess)
            parts += _cut(part, size)
        return parts


def _shape(name: str, keys: Sequence[str], survey: Survey) -> JsonColumn:
    inner = survey.keys_in_order if survey.is_struct else {}
    names = distinct([encodable(key) for key in inner], folded)  # neither engine tells fields apart by case
    fields = (_shape(field, [key], inner[key]) for field, key in zip(names, inner, strict=True))
    return JsonColumn(name, tuple(keys), tuple(fields), survey.has_numbers)


def _texts_in(shape: JsonColumn, place: ColumnPath) -> Iterator[tuple[ColumnPath, JsonColumn]]:
    if not shape.fields:
        yield place, shape
    for field in shape.fields:
        yield from _texts_in(field, place.inner(field.name))


def _cut_all(files: Iterable[JsonPart]) -> list[JsonPart]:
    return [part for whole in files for part in _cut(whole, passes.PART_BYTES)]


def _cut(whole: JsonPart, size: int) -> list[JsonPart]:
    if not whole.layout.is_lines or not can_be_cut(whole.location, whole.encoding):
        return [whole]
    bounds = cuts(0, whole.size, size)
    return [replace(whole, start=start, end=end, size=whole.size // len(bounds)) for start, end in bounds]
