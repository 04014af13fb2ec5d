"""The first pass over JSON files, which finds their keys. It runs on Spark's executors too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Self

from dqlib.errors import SourceError
from dqlib.sources.json.grammar import LineForm
from dqlib.sources.json.layout import THE_OBJECTS, wrapped_list
from dqlib.sources.json.reader import JsonPart
from dqlib.sources.json.shapes import Survey, encodable

_SAMPLED_FILES, _SAMPLE_BYTES = 4, 1 << 20


@dataclass
class FileSurvey:
    records: Survey = field(default_factory=Survey)
    wrapped: dict[tuple[str, ...], str] = field(default_factory=dict)  # a list's path, and a file that is its wrapper
    keys_of_rows: set[str] = field(default_factory=set)  # in files that surely hold rows
    forms: dict[str, LineForm] = field(default_factory=dict)  # of each file's lines

    def merge(self, other: "FileSurvey") -> Self:
        self.records.merge(other.records)
        self.wrapped = other.wrapped | self.wrapped
        self.keys_of_rows |= other.keys_of_rows
        for location, form in other.forms.items():
            self.add_form(location, form)
        return self

    def add_form(self, location: str, form: LineForm) -> None:
        self.forms[location] = self.forms.get(location, form).shared_with(form)

    def require_no_wrapper(self) -> None:
        """A lone object is a row all the same if other files have many like it."""
        for path, location in sorted(self.wrapped.items()):
            if path[0] not in self.keys_of_rows:
                key = encodable(".".join(path))
                raise SourceError(
                    f'{location} is one object with a list under "{key}"; set the source\'s `records` to "{key}" '
                    f'if that list holds the rows, or to "{THE_OBJECTS}" if the object is one row'
                )


def survey_parts(parts: Iterable[JsonPart]) -> FileSurvey:
    return reduce(FileSurvey.merge, map(_survey, parts), FileSurvey())


def survey_each_file(parts: Iterable[JsonPart]) -> dict[str, FileSurvey]:
    return reduce(merge_each_file, ({part.location: _survey(part)} for part in parts), {})


def merge_each_file(surveys: dict[str, FileSurvey], more: dict[str, FileSurvey]) -> dict[str, FileSurvey]:
    for location, survey in more.items():
        surveys.setdefault(location, FileSurvey()).merge(survey)
    return surveys


def first_guess(files: Sequence[JsonPart]) -> Survey | None:
    """From the first lines of the largest files. None if no other record could confirm it."""
    guess = Survey()
    for file in sorted(files, key=lambda file: -file.size)[:_SAMPLED_FILES]:
        own = _survey(replace(file, end=_SAMPLE_BYTES)).records
        if own.objects < 2:  # a lone object may be a wrapper
            return None
        guess.merge(own)
    return guess if guess.keys and guess.foresees(guess) else None


def _survey(part: JsonPart) -> FileSurvey:
    found, count, first = FileSurvey(), 0, {}
    may_be_a_wrapper = part.layout.may_wrap and not part.start and not part.end
    for records in part.batches():
        records.add_to(found.records)
        count += len(records)
        if may_be_a_wrapper and count == len(records) == 1:
            first = records.last()
        found.add_form(part.location, records.form)
    if count != 1 or not may_be_a_wrapper:
        found.keys_of_rows = set(found.records.keys)
    elif path := wrapped_list(first):
        found.wrapped = {path: part.location}
    return found
