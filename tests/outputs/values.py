"""Tables of every type, whose values lie as close together as their types allow."""

from datetime import date
from decimal import Decimal

import pyarrow as pa

NS, ZONED = pa.timestamp("ns"), pa.timestamp("ns", "UTC")
TEXTS = ["", " ", " a", "a ", 'say "a"', "a,b", "a\nb", "a\r", "a;b", "\\", "\\N", "null", "é", "e\u0301", "\0", "😀"]
LEAVES = {
    pa.string(): TEXTS,
    pa.binary(): [b"", b"a", b"\xff", b"\xfe", b"\\xFF", b"\0", b'a,"\n'],
    pa.bool_(): [True, False],
    pa.int64(): [0, 2**63 - 1, 2**63 - 2, -(2**63)],
    pa.float64(): [1.0, 0.1, 0.1 + 2**-56, 1e300, 5e-324, float("nan"), float("inf"), -float("inf")],
    pa.float32(): [0.5, 16777216.0, 16777218.0],
    pa.decimal128(38, 20): [Decimal(0), Decimal("1E-20"), Decimal("1.00000000000000000001"), Decimal(1)],
    pa.date32(): [date(1, 1, 1), date(1582, 10, 10), date(9999, 12, 31)],
    pa.timestamp("us"): [0, 1, 999, -1],
    pa.timestamp("us", "UTC"): [0, 1, 999, -1],
    NS: [0, 1, 1000, 1001, -1, 1_700_000_000_123_456_789],
    ZONED: [0, 1001, 2002, -1],
}
KINDS = [
    *LEAVES,
    *map(pa.list_, LEAVES),
    *(pa.struct({"a": kind, 'b "c"': pa.string()}) for kind in LEAVES),
    pa.map_(pa.string(), NS),
    pa.map_(pa.int64(), pa.string()),
    pa.map_(pa.binary(), pa.int64()),
    pa.map_(ZONED, pa.bool_()),
    pa.map_(pa.timestamp("us"), pa.bool_()),
    pa.list_(pa.struct({"at": pa.list_(ZONED), "n": pa.int64(), "m": pa.map_(pa.string(), NS)})),
]


def value_of(kind, chance):
    if chance.random() < 0.15:
        return None
    if pa.types.is_struct(kind):
        return {field.name: value_of(field.type, chance) for field in kind}
    if pa.types.is_map(kind):
        return [
            (key, value_of(kind.item_type, chance)) for key in chance.sample(LEAVES[kind.key_type], chance.randrange(3))
        ]
    if pa.types.is_list(kind):
        return [value_of(kind.value_type, chance) for _ in range(chance.randrange(3))]
    return chance.choice(LEAVES[kind])


def table_of(kinds, rows, chance):
    return pa.table(
        {f"c{n}": pa.array([value_of(kind, chance) for _ in range(rows)], kind) for n, kind in enumerate(kinds)}
    )


def exact(value):
    """An Arrow scalar as plain values that are equal only if it is the same, with times in nanoseconds."""
    kind = value.type
    if not value.is_valid:
        return None
    if pa.types.is_struct(kind):
        return tuple(map(exact, value.values()))
    if pa.types.is_nested(kind):
        return tuple(map(exact, value.values))
    if pa.types.is_timestamp(kind):
        return value.value * (1 if kind.unit == "ns" else 1000), bool(kind.tz)
    return repr(value.as_py()) if pa.types.is_floating(kind) else value.as_py()


def exact_rows(table):
    return list(zip(*(map(exact, column) for column in table.columns), strict=True))
