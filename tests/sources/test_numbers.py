import re
from itertools import product

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dqlib.sources.numbers import are_simple, digits_and_doubles, simple_numbers
from dqlib.sources.spelling.kinds import Classifier

SIMPLE = r"-?([0-9]+\.?[0-9]*|\.[0-9]+)"
TEXTS = st.none() | st.text("019-./", max_size=4) | st.from_regex(SIMPLE, fullmatch=True) | st.integers().map(str)
OTHERS = {"1e-05": 0.00001, "+7": 7, " 1.5 ": 1.5, "1,250.5": 1250.5, "\u22123": -3}
OTHERS |= dict.fromkeys(["NA", "1,5", "1:", "2024-01-31", "é"])
OTHERS |= dict.fromkeys(["1" + "x" * 256, "-1." + "-" * 256])  # 256 is 0 in a byte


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
        assert list(classifier.kinds(alone)) == list(classifier._by_patterns(alone))


@given(st.lists(TEXTS | st.sampled_from(list(OTHERS)), max_size=8), st.integers(0, 2), st.sampled_from([1, 40]))
def test_a_value_is_read_alike_whatever_stands_beside_it(texts, skipped, copies):
    texts = [text for text in texts for _ in range(copies)]
    array, texts = pa.array(texts, pa.string())[skipped:], texts[skipped:]
    simple = [float(text) if re.fullmatch(SIMPLE, text or "") else None for text in texts]
    digits, doubles = digits_and_doubles(array)
    classifier, values = Classifier(2024), array.drop_null()

    assert all(number is not None for number, found in zip(simple, are_simple(array), strict=True) if found)
    assert doubles.to_pylist() == [OTHERS.get(text, number) for text, number in zip(texts, simple, strict=True)]
    assert [text and float(text) for text in digits.to_pylist()] == doubles.to_pylist()
    assert list(classifier.kinds(values)) == list(classifier._by_patterns(values))


def test_a_marker_or_an_exponent_leaves_the_other_numbers_simple():
    texts = pa.array([None] * 100 + ["1.5", "NA", "-7", "-", "1e-05", "", ".5", ""])
    assert list(are_simple(texts)[100:]) == [True, False, True, False, False, False, True, False]
