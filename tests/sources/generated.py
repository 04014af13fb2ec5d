"""Typed tables by chance, and the text files that people and programs would make of them."""

import csv
import io
import json
from dataclasses import dataclass
from datetime import date, timedelta
from decimal import Decimal
from itertools import pairwise
from random import Random

NUMBERS, DATES = ("a", "b"), ("d", "e")
NAMES = ("id", *NUMBERS, "note", *DATES)
MARKERS = ("n/a", "-", "NULL", "?")
NOTES = ("plain", "a, b", "x;y", 'say "hi"', "p|q", "two\nlines", "é")
DATE_FORMATS = {
    "%Y-%m-%d": "yyyy-MM-dd",
    "%Y/%m/%d": "yyyy/MM/dd",
    "%d/%m/%Y": "dd/MM/yyyy",
    "%m/%d/%Y": "MM/dd/yyyy",
    "%d.%m.%Y": "dd/MM/yyyy",
    "%d/%m/%y": "dd/MM/yyyy",
    "%m/%d/%y": "MM/dd/yyyy",
    "%d-%m-%y": "dd/MM/yyyy",
    "%y-%m-%d": "yy-MM-dd",
    "%d-%b-%y": "d MMM yyyy",
    "%b %d, %Y": "MMM d, yyyy",
}
CENTURY_START = 1930


class Contrary:
    """A stray that is sound in another spelling than its column's."""


def table(random: Random) -> list[dict]:
    """A cell is a typed value, None, a stray text or Contrary. `surplus` is a field beyond the header."""
    count = random.choice([1, 3, 15, 40, 90])
    rows = [{"id": n, "note": random.choice(NOTES[: random.choice([1, 7])]), "surplus": None} for n in range(count)]
    for name in (*NUMBERS, *DATES):
        usual, rare = (random.choice(_NUMBERS if name in NUMBERS else _DATES) for _ in range(2))
        share = random.choice([1, 1, 0.5, 0.05])
        cells = [usual(random) if random.random() < share else None for _ in rows]
        cells[-1] = rare(random)
        empty = [n for n, cell in enumerate(cells) if cell is None]
        if random.random() < 0.15:
            for n in empty:
                cells[n] = random.choice(MARKERS)
        elif random.random() < 0.2 and count - len(empty) > 10:
            cells[0] = random.choice(["unknown", Contrary])
        for row, cell in zip(rows, cells, strict=True):
            row[name] = cell
    if count > 1 and random.random() < 0.2:
        for row in random.sample(rows, random.choice([1, count * 2 // 3])):
            row["surplus"] = "x"
    return rows


_NUMBERS = [
    lambda random: Decimal(random.randint(-99, 999)),
    lambda random: Decimal(random.randint(1000, 999_999)),
    lambda random: Decimal(random.randint(1000, 99_999)).scaleb(-3),
    lambda random: Decimal(random.randint(-9999, 99_999_999)).scaleb(-2),
]
_DATES = [
    lambda random: date(2024, random.randint(1, 12), random.randint(1, 12)),
    lambda random: date(2015, 1, 1) + timedelta(random.randint(0, 4000)),
    lambda random: date(CENTURY_START, 1, 1) + timedelta(random.randint(0, 30_000)),
]


@dataclass
class Style:
    delimiter: str  # empty for JSON Lines
    decimal: str
    is_grouped: bool
    date_format: str
    quoting: int
    title: str
    padding: int
    has_header: bool
    line_break: str
    is_nested: bool
    has_bare_numbers: bool

    @classmethod
    def by_chance(cls, random: Random) -> "Style":
        has_header = random.random() < 0.85
        return cls(
            delimiter=random.choice([",", ";", "\t", "|", "", ""]),
            decimal=random.choice(".,"),
            is_grouped=random.random() < 0.5,
            date_format=random.choice(list(DATE_FORMATS)),
            quoting=random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            title=random.choice(["", "", "", "Sales\n", "Sales, by day\n\n"]) if has_header else "",
            padding=random.choice([0, 0, 0, 1]) if has_header else 0,
            has_header=has_header,
            line_break=random.choice(["\n", "\r\n"]),
            is_nested=random.random() < 0.3,
            has_bare_numbers=random.random() < 0.3,
        )

    def __post_init__(self):
        self.is_nested &= not self.delimiter
        self.has_bare_numbers &= not self.delimiter
        if self.has_bare_numbers:
            self.decimal, self.is_grouped = ".", False

    @property
    def source_keys(self) -> dict:
        return {"columns": NAMES} if self.delimiter and not self.has_header else {}

    @property
    def stated(self) -> dict:
        """What a user who knows the files would answer to a doubt."""
        return {"decimal": self.decimal, "date_format": DATE_FORMATS[self.date_format], "century_start": CENTURY_START}

    def column(self, name: str) -> str:
        return f"o.{name}" if self.is_nested and name in ("b", "e") else name

    def text(self, name: str, cell) -> str | None:
        if cell is Contrary and name in NUMBERS:
            return "2,5" if self.decimal == "." else "2.5"
        if cell is Contrary:
            return {"%d/%m/%Y": "01/25/2024", "%m/%d/%Y": "25/01/2024", "%Y-%m-%d": "01-12-06"}.get(
                self.date_format, "soon"
            )
        if isinstance(cell, date):
            return cell.strftime(self.date_format)
        if isinstance(cell, Decimal):
            text = f"{cell:,f}" if self.is_grouped else f"{cell:f}"
            return text if self.decimal == "." else text.translate(str.maketrans(".,", ",."))
        return None if cell is None else str(cell)

    def file(self, rows: list[dict], random: Random) -> str:
        if not self.delimiter:
            return "".join(self._record(row, random) + self.line_break for row in rows)
        text, padding = io.StringIO(), [""] * self.padding
        writer = csv.writer(text, delimiter=self.delimiter, quoting=self.quoting, lineterminator=self.line_break)
        if self.has_header:
            text.write(self.title)
            writer.writerow([*NAMES, *padding])
        for row in rows:
            writer.writerow([*(self.text(name, row[name]) for name in NAMES), *(row["surplus"] or padding)])
        return text.getvalue()

    def _record(self, row: dict, random: Random) -> str:
        record = {}
        for name in NAMES:
            is_bare = self.has_bare_numbers and isinstance(row[name], Decimal)
            value = float(row[name]) if is_bare else self.text(name, row[name])
            if value is not None or random.random() < 0.5:
                (record if self.column(name) == name else record.setdefault("o", {}))[name] = value
        return json.dumps(record)


def reordered(rows: list[dict], random: Random) -> list[dict]:
    name = random.choice([*NUMBERS, *DATES, "surplus"])
    orders = [
        rows[::-1],
        random.sample(rows, len(rows)),
        sorted(rows, key=lambda row: (row[name] is not None, str(row[name]))),
    ]
    return random.choice(orders)


def split(rows: list[dict], random: Random) -> list[list[dict]]:
    cuts = sorted(random.choices(range(len(rows) + 1), k=random.choice([0, 1, 3, 11])))
    return [rows[start:end] for start, end in pairwise([0, *cuts, len(rows)])]
