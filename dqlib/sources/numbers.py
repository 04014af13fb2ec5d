"""Reads text as numbers with a decimal point, as `Values.digits` does in SQL, and much faster."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqlib.sources.arrow.arrays import from_numbers, is_present, numbers_of, picked, truths
from dqlib.sql.values import MINUS, PLAIN_NUMBER, THOUSANDS, WRITTEN_NUMBER

_NUMBER = rf"\A(?:{PLAIN_NUMBER}|{WRITTEN_NUMBER['.']})\z"
_DASH, _ZERO, _NINE = b"-09"  # between the first two, ASCII has only the point and the slash
_DIGITS_OF_A_LONG = 18
_SAMPLED_VALUES = 64
_MOST_COUNTED = 255  # signs of one text, since each count is a byte


class SimpleNumbers(NamedTuple):
    """Texts of just digits, with at most a minus and a point. NULLs are empty."""

    lengths: NDArray[np.int32]
    points: NDArray[np.int32] | None  # the place of each one's point, or -1; None if none has a point
    negatives: int
    signs: NDArray[np.uint8]  # of all texts, one after the other
    starts: NDArray[np.int32]

    def could_be_thousands(self) -> NDArray[np.bool_]:
        """Whether the point could be a thousands separator, as in 1.250."""
        assert self.points is not None
        has_three_decimals: NDArray[np.bool_] = (self.points > 0) & (self.lengths - self.points == len(".000"))
        if not has_three_decimals.any():
            return has_three_decimals
        is_negative = self.signs.take(self.starts, mode="clip") == _DASH
        first_digits = self.signs.take(self.starts + is_negative, mode="clip")
        return np.asarray(has_three_decimals & (first_digits > _ZERO) & (self.points - is_negative <= len("999")))


def simple_numbers(texts: pa.Array) -> SimpleNumbers | None:
    """None unless all values are such numbers. It counts signs in the array's buffer, and parses nothing."""
    if texts.null_count == len(texts):
        return None
    signs, starts, lengths = _signs_of(texts)
    if not len(signs) or signs.max() > _NINE or (least := signs.min()) < _DASH:
        return None
    digits, points, negatives = lengths, None, 0
    if least < _ZERO:
        is_negative = (signs.take(starts, mode="clip") == _DASH) & (lengths > 0)
        digits, negatives = lengths - is_negative, int(np.count_nonzero(is_negative))
        if not_digits := np.count_nonzero(signs < _ZERO) - negatives:
            points = numbers_of(pc.find_substring(texts, "."))
            has_point = (points >= 0) & (lengths > 0)
            if np.count_nonzero(has_point) != not_digits:
                return None
            digits = digits - has_point
    is_sound = np.where(is_present(texts), digits > 0, lengths == 0).all() if texts.null_count else digits.all()
    return SimpleNumbers(lengths, points, negatives, signs, starts) if is_sound else None


def are_simple(texts: pa.Array) -> NDArray[np.bool_]:
    """Which values can be spared the patterns, so that a few markers or exponents do not slow all others down.

    It may overlook simple numbers, and gives up if a sample holds none.
    """
    if texts.null_count == len(texts) or (len(texts) > _SAMPLED_VALUES and not are_simple(_sample(texts)).any()):
        return np.zeros(len(texts), np.bool_)
    signs, starts, lengths = _signs_of(texts)
    signs = np.append(signs, np.uint8(_ZERO))  # where an empty last value starts
    not_digits = np.add.reduceat((signs - np.uint8(_ZERO) > _NINE - _ZERO).view(np.uint8), starts, dtype=np.uint8)
    allowed = (signs.take(starts) == _DASH).astype(np.uint8) + (numbers_of(pc.find_substring(texts, ".")) >= 0)
    return np.asarray(is_present(texts) & (not_digits == allowed) & (allowed < lengths) & (lengths <= _MOST_COUNTED))


def _sample(texts: pa.Array) -> pa.Array:
    values = texts.drop_null()
    return values.take(from_numbers(np.arange(_SAMPLED_VALUES) * len(values) // _SAMPLED_VALUES, pa.int64()))


def _signs_of(texts: pa.Array) -> tuple[NDArray[np.uint8], NDArray[np.int32], NDArray[np.int32]]:
    """The bytes of all texts, where each text starts among them, and its length."""
    _, offsets, data = texts.buffers()
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    return np.frombuffer(data or b"", np.uint8)[bounds[0] : bounds[-1]], bounds[:-1] - bounds[0], np.diff(bounds)


def digits_and_doubles(texts: pa.Array, simple: SimpleNumbers | None = None) -> tuple[pa.Array, pa.Array]:
    """The numbers in the spelling that every engine's cast reads alike, and as doubles. Other text is NULL in both."""
    if simple := simple or simple_numbers(texts):
        return texts, _doubles_of(texts, simple)
    needs_patterns = ~are_simple(texts) & is_present(texts)
    digits = pc.replace_with_mask(texts, truths(needs_patterns), _digits_by_patterns(picked(texts, needs_patterns)))
    simple = simple_numbers(digits)  # as when the others were markers or words
    return digits, _doubles_of(digits, simple) if simple else digits.cast(pa.float64())


def _digits_by_patterns(texts: pa.Array) -> pa.Array:
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, pa.nulls(len(texts), texts.type))
    return pc.replace_substring(pc.replace_substring_regex(numbers, rf"{THOUSANDS['.']}|^ *\+", ""), MINUS, "-")


def _doubles_of(texts: pa.Array, simple: SimpleNumbers) -> pa.Array:
    if simple.points is None and simple.lengths.max() <= _DIGITS_OF_A_LONG:  # integers are parsed faster
        integers = texts.cast(pa.int64())
        if not simple.negatives or np.count_nonzero(numbers_of(integers.drop_null()) < 0) == simple.negatives:  # no -0
            return integers.cast(pa.float64(), safe=False)
    return texts.cast(pa.float64())
