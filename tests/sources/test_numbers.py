import re

import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from dqlib.sources.numbers import digits_and_doubles, simple_numbers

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
