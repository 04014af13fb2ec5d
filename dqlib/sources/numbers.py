"""Reads text as numbers with a decimal point, as `Values.digits` does in SQL, and much faster."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from dqlib.sources.arrow.arrays import is_present, numbers_of
from dqlib.sql.values import MINUS, PLAIN_NUMBER, THOUSANDS, WRITTEN_NUMBER

_NUMBER = rf"\A(?:{PLAIN_NUMBER}|{WRITTEN_NUMBER['.']})\z"
_DASH, _ZERO, _NINE = b"-09"  # between the first two, ASCII has only the point and the slash
_DIGITS_OF_A_LONG = 18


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
    _, offsets, data = texts.buffers()
    if not data or texts.null_count == len(texts):
        return None
    bounds = np.frombuffer(offsets, np.int32)[texts.offset : texts.offset + len(texts) + 1]
    signs, lengths = np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]], np.diff(bounds)
    if not len(signs) or signs.max() > _NINE or (least := signs.min()) < _DASH:
        return None
    starts, digits, points, negatives = bounds[:-1] - bounds[0], lengths, None, 0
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


def digits_and_doubles(texts: pa.Array, simple: SimpleNumbers | None = None) -> tuple[pa.Array, pa.Array]:
    """The numbers in the spelling that every engine's cast reads alike, and as doubles. Other text is NULL in both."""
    if simple := simple or simple_numbers(texts):
        return texts, _doubles_of(texts, simple)
    numbers = pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, pa.nulls(len(texts), texts.type))
    if simple := simple_numbers(numbers):  # the others were markers or words
        return numbers, _doubles_of(numbers, simple)
    digits = pc.replace_substring(pc.replace_substring_regex(numbers, rf"{THOUSANDS['.']}|^ *\+", ""), MINUS, "-")
    return digits, digits.cast(pa.float64())


def _doubles_of(texts: pa.Array, simple: SimpleNumbers) -> pa.Array:
    if simple.points is None and simple.lengths.max() <= _DIGITS_OF_A_LONG:  # integers are parsed faster
        integers = texts.cast(pa.int64())
        if not simple.negatives or np.count_nonzero(numbers_of(integers.drop_null()) < 0) == simple.negatives:  # no -0
            return integers.cast(pa.float64(), safe=False)
    return texts.cast(pa.float64())
