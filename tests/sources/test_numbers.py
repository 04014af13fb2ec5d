import re
from itertools import product

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dqlib.sources.numbers import digits_and_doubles, simple_numbers
from dqlib.sources.spelling.kinds import Classifier

SIMPLE = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)"
TEXTS = st.none() | st.text("019-./", max_size=4) | st.from_regex(SIMPLE, fullmatch=True) | st.integers().map(str)


@given(st.lists(TEXTS, max_size=5), st.integers(0, 2))
def test_counting_signs_finds_the_numbers_that_a_pattern_finds(texts, skipped):
    array, texts = pa.array(texts, pa.string())[skipped:], texts[skipped:]
    are_numbers = [bool(re.fullmatch(SIMPLE, text)) for text in texts if text is not None]

    assert (simple_numbers(array) is not None) == (any(are_numbers) and all(are_numbers))
    assert digits_and_doubles(array)[1].to_pylist() == [
        float(text) if re.fullmatch(SIMPLE, text or "") else None for text in texts
    ]


def test_plain_numbers_are_of_the_same_kinds_without_patterns_as_with_them():
    classifier = Classifier(2024)
    wholes, decimals = ["", "0", "7", "07", "70", "007", "999", "1000", "0100"], ["", ".", ".5", ".50", ".250", ".2500"]
    numbers = [sign + whole + rest for sign, whole, rest in product(["", "-"], wholes, decimals) if whole or rest[1:]]
    for first in range(len(numbers)):
        alone, beside_a_word = (pa.array([*numbers, *more], pa.string())[first:] for more in ([], ["word"]))
        assert simple_numbers(alone) and not simple_numbers(beside_a_word)
        assert list(classifier.kinds(alone)) == list(classifier.kinds(beside_a_word)[:-1])
