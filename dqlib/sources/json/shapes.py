"""Which keys JSON records have, and their values as columns. A value keeps the spelling that it has in the file."""

from __future__ import annotations

import json
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import repeat
from typing import Any

import numpy as np
import pyarrow as pa

from dqlib import limits
from dqlib.sources.arrow.arrays import strings, truths

_NOTHING: dict[str, Any] = {}


RawNumber = bytes  # a number as it is written, so that no digit is lost; no other value has this type


def as_json(value: Any) -> str:
    """A value as compact JSON with sorted keys. It does not recurse, since a value may nest to any depth."""
    pieces, waiting = list[str](), [value]
    while waiting:
        item = waiting.pop()
        if type(item) is RawNumber:  # which stands for punctuation too
            pieces.append(item.decode())
        elif type(item) is dict and item:
            waiting.append(b"}")
            for place, key in reversed(list(enumerate(sorted(item)))):
                waiting += [item[key], b":", key, b"," if place else b"{"]
        elif type(item) is list and item:
            waiting.append(b"]")
            for place in reversed(range(len(item))):
                waiting += [item[place], b"," if place else b"["]
        else:
            pieces.append(json.dumps(item, ensure_ascii=False))
    return "".join(pieces)


def encodable(text: str) -> str:
    """JSON can escape half a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace").decode()


def text_array(texts: Sequence[str | RawNumber | None]) -> pa.Array:
    try:
        # Arrow's own conversion is faster, but is not worth importing pandas for.
        return pa.array(texts, pa.string()) if "pandas" in sys.modules else strings(texts)
    except UnicodeEncodeError:
        return strings([encodable(text) if type(text) is str else text for text in texts])


@dataclass
class Survey:
    """What was seen at one place in the records."""

    objects: int = 0
    others: int = 0
    keys: dict[str, Survey] = field(default_factory=dict)
    is_open_ended: bool = False  # objects here are maps, or nest too deep, to be given a column for each key
    has_numbers: bool = False
    position: int = 0  # the last that its key has in any object

    def add(self, values: Sequence[Any], depth: int = 0) -> None:
        kinds = set(map(type, values))
        dicts = list(map(type, values)).count(dict) if dict in kinds else 0
        self.objects += dicts
        self.others += len(values) - dicts - (values.count(None) if type(None) in kinds else 0)
        self.has_numbers |= RawNumber in kinds
        if dicts and not self.is_open_ended:
            objects = values if dicts == len(values) else [value for value in values if type(value) is dict]
            positions = _last_positions(set(map(tuple, objects)))
            if self.has_room_for(positions, depth >= limits.JSON_DEPTH):
                for key, position in positions.items():
                    inner = self.keys.setdefault(key, Survey())
                    inner.position = max(inner.position, position)
                    inner.add(list(map(dict.get, objects, repeat(key))), depth + 1)

    def merge(self, other: Survey) -> Survey:
        self.objects, self.others = self.objects + other.objects, self.others + other.others
        self.has_numbers |= other.has_numbers
        self.position = max(self.position, other.position)
        if self.has_room_for(other.keys, other.is_open_ended):
            for key, survey in other.keys.items():
                self.keys.setdefault(key, Survey()).merge(survey)
        return self

    def foresees(self, other: Survey) -> bool:
        """Whether the same columns would follow, however many more values like the other's were merged in."""
        if other.position > self.position or (other.has_numbers and not self.has_numbers):
            return False
        has_new_sort = (other.objects and not self.objects) or (other.others and not self.others)
        if has_new_sort or (self.objects and self.others):  # of these two, the majority would decide
            return False
        if self.is_open_ended or other.is_open_ended:
            return self.is_open_ended
        return all(key in self.keys and self.keys[key].foresees(inner) for key, inner in other.keys.items())

    def has_room_for(self, keys: Collection[str], is_hopeless: bool) -> bool:
        if is_hopeless or self.is_open_ended or len({*self.keys, *keys}) > limits.JSON_KEYS:
            self.is_open_ended, self.keys = True, {}
        return not self.is_open_ended

    @property
    def keys_in_order(self) -> dict[str, Survey]:
        """The keys in the order that the objects give them. The order of the objects themselves has no part in it."""
        return {key: self.keys[key] for key in sorted(self.keys, key=lambda key: (self.keys[key].position, key))}

    @property
    def width(self) -> int:
        """The number of columns and fields below."""
        return len(self.keys) + sum(inner.width for inner in self.keys.values() if inner.is_struct)

    @property
    def is_struct(self) -> bool:
        return bool(self.keys) and self.objects >= self.others


def _last_positions(orders: Iterable[Sequence[str]]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for keys in orders:
        for position, key in enumerate(keys):
            if position >= positions.get(key, 0):
                positions[key] = position
    return positions


@dataclass(frozen=True)
class JsonColumn:
    """A column, or a field of one."""

    name: str
    keys: tuple[str, ...]  # its spellings in the records
    fields: tuple[JsonColumn, ...] = ()
    has_numbers: bool = False  # JSON's own, without quotes

    @property
    def type(self) -> pa.DataType:
        return pa.struct([(shape.name, shape.type) for shape in self.fields]) if self.fields else pa.string()

    def values(self, objects: Sequence[dict[str, Any]], null_values: Collection[str]) -> list[Any]:
        """Its values as they were parsed."""
        values: list[Any] = [item.get(self.keys[0]) for item in objects] if self.keys else [None] * len(objects)
        for key in self.keys[1:]:
            values = [item.get(key) if value is None else value for value, item in zip(values, objects, strict=True)]
        return without_markers(values, null_values)

    def add_strays(self, objects: Sequence[dict[str, Any]], null_values: Collection[str], strays: set[int]) -> None:
        """Adds the positions of the values that should be objects and are not."""
        if self.fields:
            values = self.values(objects, null_values)
            strays.update(n for n, value in enumerate(values) if type(value) is not dict and value is not None)
            inner = [value if type(value) is dict else _NOTHING for value in values]
            for shape in self.fields:
                shape.add_strays(inner, null_values, strays)

    def array(self, objects: Sequence[dict[str, Any]], null_values: Collection[str]) -> pa.Array:
        values = self.values(objects, null_values)
        if self.fields:
            is_absent = truths(np.array([type(value) is not dict for value in values], np.bool_))
            inner = [value if type(value) is dict else _NOTHING for value in values]
            arrays = [shape.array(inner, null_values) for shape in self.fields]
            return pa.StructArray.from_arrays(arrays, [shape.name for shape in self.fields], mask=is_absent)
        if not set(map(type, values)) <= {str, RawNumber, type(None)}:
            values = list(map(as_text, values))
        return text_array(values)


def without_markers(values: list[Any], null_values: Collection[str]) -> list[Any]:
    if not null_values:
        return values
    markers = {*null_values, *(marker.encode() for marker in null_values)}
    return [None if isinstance(value, str | RawNumber) and value in markers else value for value in values]


def as_text(value: Any) -> str | None:
    if type(value) is bool:
        return "true" if value else "false"
    if type(value) is RawNumber:
        return value.decode()
    return value if value is None or isinstance(value, str) else as_json(value)
