"""Checks the quotes of delimited text. Parsers take text after a closing quote, so a stray one could hide rows."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from dqlib.errors import SourceError
from dqlib.sources.arrow.arrays import binaries

_COUNTED_SEPARATORS = 50  # RE2 writes each one out
_ADVICE = "mend the file, or if its quotes are plain characters, set the source's `quote` to ''"


class Checked(NamedTuple):
    sound: bytes
    broken: list[bytes]  # lines with text after a closing quote


class StrayQuote(Exception):
    """Several lines are one record with text after a closing quote, so nobody can tell how many rows they are."""

    def __init__(self, lines_above: int) -> None:
        self.lines_above = lines_above


@dataclass(frozen=True)
class Quoting:
    location: str
    delimiter: str
    quote: str
    escape: str

    def occurs_in(self, text: bytes) -> bool:
        return any(sign.encode() in text for sign in (self.quote, self.escape) if sign)

    def check(self, text: bytes) -> Checked | None:
        """Sorts the lines into sound and broken ones. None if the text ends inside a quoted value."""
        if not self.occurs_in(text) or self._encloses_whole_values(text):
            return Checked(text, [])
        # RE2 clears a block many times faster than Python goes through its records.
        if pc.match_substring_regex(binaries(text, len(text)), rf"\A(?:{self._record(strict=True)})*\z")[0].as_py():
            return Checked(text, [])
        strict, lenient = (re.compile(self._record(strict=strict).encode()) for strict in (True, False))
        sound, broken, position = [], [], 0
        while position < len(text):
            if found := strict.match(text, position):
                sound.append(found[0])
            elif not (found := lenient.match(text, position)):
                return None
            elif len(found[0].splitlines()) > 1:
                raise StrayQuote(len(text[:position].splitlines()))
            else:
                broken.append(found[0].rstrip(b"\r\n"))
            position = found.end()
        return Checked(b"".join(sound), broken)

    def _encloses_whole_values(self, text: bytes) -> bool:
        """Whether the quotes open and close values in turn. A doubled one closes its value and opens it again."""
        signs_of_a_bound = (self.delimiter + self.quote + "\r\n").encode()
        if self.escape or len(signs_of_a_bound) != 4 or not text.endswith((b"\n", b"\r")):
            return False
        signs = np.frombuffer(text, np.uint8)
        quotes = np.flatnonzero(signs == ord(self.quote))
        is_bound = np.zeros(256, np.bool_)
        is_bound[list(signs_of_a_bound)] = True
        before, after = signs.take(quotes[::2] - 1), signs.take(quotes[1::2] + 1)  # at -1 stands the last line break
        return len(before) == len(after) and bool(is_bound.take(before).all() and is_bound.take(after).all())

    def require_no_rows_inside(self, text: bytes, width: int) -> None:
        """Two stray quotes make one sound value of the rows between them. Then every line of it has a row's width."""
        quote, sign, escape = map(_literal, (self.quote, self.delimiter, self.escape))
        doubled = f"{quote}{quote}{_or_escaped(self.escape)}"
        cell, inside = rf"(?:[^{quote}{escape}{sign}\r\n]|{doubled})*", f"(?:[^{quote}{escape}]|{doubled})*"
        row = rf"(?:{cell}{sign}){{{min(width - 1, _COUNTED_SEPARATORS)}}}{inside}[\r\n]"
        record = self._record(strict=True)
        # RE2 clears the blocks in which no value holds two such lines.
        opening = rf"\A(?:{record})*(?:{self._field(strict=True)}{sign})*{quote}{inside}[\r\n]{row}{row}"
        if not pc.match_substring_regex(binaries(text, len(text)), opening)[0].as_py():
            return
        for found in re.finditer(record.encode(), text):
            lines = [line for line in found[0].splitlines() if line]
            fits = [line.count(self.delimiter.encode()) == width - 1 for line in lines]
            if len(lines) > 3 and fits[0] and fits[-1] and sum(fits) >= 0.9 * len(lines):
                raise SourceError(
                    f"{self.location}: the lines of a quoted value look like rows, as between two stray quotes; "
                    f"{_ADVICE}, or to '{self.quote}' if they are one value"
                )

    def unspaced(self, text: bytes) -> bytes:
        """Without the spaces after separators. The text may end inside a quoted value."""
        separator = self.delimiter.encode()
        if not self.occurs_in(text) and separator + b"  " not in text:
            return text.replace(separator + b" ", separator)
        quoted = quoted_value(self.quote or "\0", self.escape) + "?"
        pattern = rf"({_literal(self.delimiter)}) *+({quoted})?|(?<![^\r\n])({quoted})"
        if self.escape:
            pattern += f"|({_literal(self.escape)}(?s:.))"
        return b"".join(filter(None, re.split(pattern.encode(), text)))  # three times as fast as `sub` with groups

    def require_closed(self, lines: Sequence[str], lines_above: int) -> None:
        try:
            if not self.check("".join([*lines, "\n"]).encode()):
                raise self.never_closed()
        except StrayQuote as stray:
            raise self.stray(lines_above + stray.lines_above + 1) from None

    def never_closed(self) -> SourceError:
        return SourceError(f"{self.location} has a quote that is never closed, as if it were cut off; {_ADVICE}")

    def stray(self, line: int) -> SourceError:
        fault = f"a quote in line {line} runs on into later lines, and text follows where it closes"
        return SourceError(f"{self.location}: {fault}; {_ADVICE}")

    def _record(self, *, strict: bool) -> str:
        field = self._field(strict=strict)
        return rf"{field}(?:{_literal(self.delimiter)}{field})*(?:\r\n|\r|\n)"

    def _field(self, *, strict: bool) -> str:
        quote, ends = _literal(self.quote), rf"{_literal(self.delimiter + self.escape)}\r\n"
        # Inside a value that does not begin with one, a quote is a plain character.
        field = f"(?:(?:[^{quote}{ends}]{_or_escaped(self.escape)})(?:[^{ends}]{_or_escaped(self.escape)})*)?"
        if self.quote:
            quoted = quoted_value(self.quote, self.escape)
            field = f"(?:{quoted}|{field})" if strict else f"(?:{quoted})?{field}"
        return field


def quoted_value(quote: str, escape: str) -> str:
    """A pattern for both RE2 and Python."""
    sign, plain = _literal(quote), f"[^{_literal(quote + escape)}]*"
    return f"{sign}{plain}(?:(?:{sign}{sign}{_or_escaped(escape)}){plain})*{sign}"


def _or_escaped(escape: str) -> str:
    return f"|{_literal(escape)}(?s:.)" if escape else ""


def _literal(signs: str) -> str:
    return "".join(f"\\x{ord(sign):02x}" for sign in signs)
