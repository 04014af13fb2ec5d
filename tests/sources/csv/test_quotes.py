"""The check of quotes, against Python's strict parser."""

import csv
import io
from itertools import product

from dqlib.sources.csv.quotes import Checked, Quoting, StrayQuote


def is_sound_to_python(text):
    try:
        list(csv.reader(io.StringIO(text, newline=""), strict=True))
    except csv.Error:
        return False
    return True


def is_sound(text):
    try:
        return Quoting("a.csv", ",", '"', "").check(text) == Checked(text, [])
    except StrayQuote:
        return False


def test_every_short_text_is_sound_if_and_only_if_python_takes_it():
    texts = ("".join(signs) + "\n" for length in range(7) for signs in product('a,"\n\r', repeat=length))
    assert [text for text in texts if is_sound(text.encode()) != is_sound_to_python(text)] == []
