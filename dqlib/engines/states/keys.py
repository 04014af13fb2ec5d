"""The state of a key: the sorted hashes of its values, each with its number of rows."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from dqlib.sql.measures import GroupKey, KeyCounts

Histogram = Counter[tuple[int, int]]  # how many keys there are with a group's number and a number of rows


def sorted_words(words: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The order of hashes, each a column of one or two words, and the hashes in it."""
    # numpy sorts five times faster than it argsorts, so each one's position rides in its first word's low bits.
    bits = words.shape[1].bit_length()
    packed = words[0] >> bits << bits | np.arange(words.shape[1], dtype=words.dtype)
    packed.sort()
    order, tops = (packed & (1 << bits) - 1).view(np.int64), packed >> bits
    words = words.take(order, axis=1)
    if len(clashes := np.unique(tops[1:][(tops[1:] == tops[:-1]) & _differs(words)])):
        tied = ranges(tops.searchsorted(clashes), tops.searchsorted(clashes, "right"))
        untied = tied[np.lexsort(words[::-1, tied])]
        order[tied], words[:, tied] = order[untied], words[:, untied]
    return order, words


def ranges(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """All positions from each start up to its end."""
    lengths = ends - starts
    return np.asarray(np.arange(lengths.sum()) + np.repeat(ends - lengths.cumsum(), lengths))


def _differs(words: np.ndarray) -> np.ndarray:
    return np.asarray((words[:, 1:] != words[:, :-1]).any(axis=0))


def run_starts(words: np.ndarray) -> np.ndarray:
    """Where each run of equal hashes begins."""
    return np.flatnonzero(np.concatenate([[words.size > 0], _differs(words)]))


def narrowed(numbers: np.ndarray) -> np.ndarray:
    return numbers.astype(np.min_scalar_type(numbers.max(initial=0)))


def group_number(group: GroupKey) -> int:
    return xxh3_64_intdigest(repr(group).encode()) if group else 0


class Keys(NamedTuple):
    """Entries in the order of their hashes. A hash may have several, and it covers the labels of the key's group."""

    words: np.ndarray  # a column for each entry
    counts: np.ndarray
    groups: np.ndarray
    files: np.ndarray  # the number under which an index knows the file that has these rows

    @classmethod
    def of(cls, words: np.ndarray, group: int = 0) -> "Keys":
        """From a hash for each row."""
        words = np.sort(words) if len(words) == 1 else sorted_words(words)[1]
        starts = run_starts(words)
        counts = narrowed(np.diff(starts, append=words.shape[1]))
        return cls(words.take(starts, axis=1), counts, _constant(group, len(starts)), _constant(0, len(starts)))

    @classmethod
    def joined(cls, pieces: Iterable["Keys"]) -> "Keys":
        filled = [piece for piece in pieces if piece.size]
        if len(filled) < 2:
            return filled[0] if filled else cls.of(np.empty((2, 0), np.uint64))
        words, *others = (np.concatenate(columns, axis=-1) for columns in zip(*filled, strict=True))
        order, words = sorted_words(words)
        return cls(words, *(column[order] for column in others))

    @property
    def size(self) -> int:
        return len(self.counts)

    def in_file(self, number: int) -> "Keys":
        return self._replace(files=_constant(number, self.size))

    def only(self, chosen: np.ndarray | slice) -> "Keys":
        return Keys(*(column[..., chosen] for column in self))

    def within(self, prefix: "Prefix") -> "Keys":
        return self.only(prefix.positions_in(self.words[0]))

    def histogram(self) -> Histogram:
        if not self.size:
            return Counter()
        starts = run_starts(self.words)
        counts, groups = np.add.reduceat(self.counts, starts, dtype=np.int64), self.groups[starts]
        found: Histogram = Counter()
        for group, of_group in _by_group(counts, groups):
            repeated = of_group[of_group > 1]
            found[group, 1] = len(of_group) - len(repeated)
            for rows, keys in zip(*np.unique(repeated, return_counts=True), strict=True):
                found[group, int(rows)] = int(keys)
        return found


def _constant(number: int, size: int) -> np.ndarray:
    return np.full(size, number, np.min_scalar_type(number))


def _by_group(counts: np.ndarray, groups: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    order = groups.argsort(kind="stable")
    starts = run_starts(groups[np.newaxis, order])
    return zip(groups[order[starts]].tolist(), np.split(counts[order], starts[1:]), strict=True)


class Prefix(NamedTuple):
    """The hashes whose first bits spell a number."""

    bits: int = 0
    number: int = 0

    def split(self, more_bits: int) -> Sequence["Prefix"]:
        return [Prefix(self.bits + more_bits, (self.number << more_bits) + n) for n in range(1 << more_bits)]

    def overlaps(self, other: "Prefix") -> bool:
        bits = min(self.bits, other.bits)
        return self.number >> self.bits - bits == other.number >> other.bits - bits

    def positions_in(self, first_words: np.ndarray) -> slice:
        least = self.number << 64 - self.bits
        greatest = least + (1 << 64 - self.bits) - 1
        return slice(first_words.searchsorted(np.uint64(least)), first_words.searchsorted(np.uint64(greatest), "right"))


def bits_for(amount: float, each: int) -> int:
    """How many bits split an amount into shares of at most `each`."""
    return max(math.ceil(amount / each) - 1, 0).bit_length()


def key_counts_of(keys_by_rows: Mapping[int, int]) -> KeyCounts:
    """From the number of keys that have each number of rows."""
    return KeyCounts(
        rows=sum(rows * keys for rows, keys in keys_by_rows.items()),
        distinct=sum(keys_by_rows.values()),
        once=keys_by_rows.get(1, 0),
        n_ln_n=math.fsum(keys * rows * math.log(rows) for rows, keys in keys_by_rows.items()),
    )


def finished(histogram: Histogram, groups: Iterable[GroupKey]) -> dict[GroupKey, KeyCounts]:
    by_number: dict[int, dict[int, int]] = {}
    for (number, rows), keys in histogram.items():
        if keys:
            by_number.setdefault(number, {})[rows] = keys
    return {group: key_counts_of(found) for group in groups if (found := by_number.get(group_number(group)))}
