"""A text file as a stream of UTF-8, whatever its compression and encoding."""

import bz2
import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import chain, repeat, takewhile
from typing import IO, Any

import numpy as np
import pyarrow as pa

from dqlib import limits
from dqlib.errors import SourceError, StorageError, raise_alone
from dqlib.system import storage

_USUAL_BLOCK_BYTES = 1 << 20
_LINE_BREAK = re.compile(rb"[\r\n]")
_DECOMPRESSORS: dict[str, Any] = {
    "gz": gzip.open,
    "gzip": gzip.open,
    "bz2": bz2.open,
    "zst": lambda stream: pa.CompressedInputStream(pa.PythonFile(stream, "r"), "zstd"),
    "deflate": lambda stream: pa.CompressedInputStream(pa.PythonFile(stream, "r"), "gzip"),  # it knows zlib's too
}


def _decompressor(location: str) -> Any:
    return _DECOMPRESSORS.get(location.rpartition(".")[2].lower())


def extension_of(location: str) -> str:
    """In lower case, and without that of the compression."""
    name = location.rpartition("/")[2].lower()
    _, dot, extension = (name.rpartition(".")[0] if _decompressor(name) else name).rpartition(".")
    return extension if dot else ""


def cuts(first: int, end: int, size: int) -> list[tuple[int, int | None]]:
    """The bounds of a file's parts of about `size` bytes, for `line_blocks`. Its rows begin at `first`."""
    count = round((end - first) / size)
    inner = [first + (end - first) * number // count for number in range(1, count)]
    return list(zip([0, *inner], [*inner, None], strict=True))


def is_compressed(location: str) -> bool:
    return _decompressor(location) is not None


def can_be_cut(location: str, encoding: str) -> bool:
    return encoding == "utf-8" and not is_compressed(location)


def wrong_bytes(location: str, encoding: str) -> SourceError:
    return SourceError(
        f"{location} is not {encoding.upper()} text; set the source's `encoding` (--read encoding=...), "
        "such as cp1252 for Excel's CSV on Windows or utf-16 for its Unicode text"
    )


@contextmanager
def _stream(location: str, offset: int) -> Iterator[IO[bytes]]:
    try:
        with storage.reader(location, offset) as stream:
            if not (decompress := _decompressor(location)):
                yield stream
                return
            try:
                yield decompress(stream)
            except (EOFError, OSError, zlib.error):
                raise_alone(SourceError(f"{location} is cut off or is not the compressed file that its name says"))
    except StorageError as error:
        raise SourceError(str(error)) from error


def chunks(location: str, encoding: str, size: int, offset: int = 0, first_size: int = 0) -> Iterator[bytes]:
    """UTF-8 files pass through unchecked, since a chunk may end inside a character."""
    with _stream(location, offset) as stream:
        raw = takewhile(len, map(stream.read, chain([first_size or size], repeat(size))))
        try:
            yield from raw if encoding == "utf-8" else (text.encode() for text in codecs.iterdecode(raw, encoding))
        except UnicodeError:
            raise_alone(wrong_bytes(location, encoding))


def first_lines(location: str, encoding: str, size: int, count: int) -> bytes:
    """Whole lines from the start of the file: about `size` bytes, but at least `count` lines if there are so many."""
    head, breaks = bytearray(), 0
    with closing(chunks(location, encoding, size)) as pieces:  # type: ignore[type-var]
        for piece in pieces:
            head += piece
            breaks += piece.count(b"\n") or piece.count(b"\r")
            if len(head) >= size and breaks >= count:
                return bytes(head[: max(head.rfind(b"\n"), head.rfind(b"\r")) + 1])
            if len(head) > limits.LINE_BYTES:
                raise SourceError(f"{location} has lines of many megabytes; is it a delimited file?")
    return bytes(head)


def _keep_large_arrays() -> None:
    """glibc hands large arrays back to the system, and mapping them anew for each block takes a third of the time.

    Once it has freed one of this size, it keeps the smaller ones: see M_MMAP_THRESHOLD in mallopt(3).
    """
    np.empty(1 << 24, np.uint8)  # which touches no page


def line_blocks(
    location: str, encoding: str, size: int, start: int = 0, end: int | None = None, first: int = 0
) -> Iterator[bytes]:
    """Whole lines, from the first line break after `start` (or else from byte `first`) to the first after `end`."""
    if size > _USUAL_BLOCK_BYTES:
        _keep_large_arrays()
    position, rest = start, b""
    to_skip, is_in_earlier_line = 0 if start else first, bool(start)
    for chunk in chunks(location, encoding, size, start, size // 4):  # a sample needs no more
        is_last = False
        if end and (line_break := _LINE_BREAK.search(chunk, max(end - position, 0))):
            chunk, is_last = chunk[: line_break.end()], True
        position += len(chunk)
        if is_in_earlier_line:
            line_break = _LINE_BREAK.search(chunk)
            to_skip, is_in_earlier_line = line_break.end() if line_break else len(chunk), not line_break
        chunk, to_skip = chunk[to_skip:], max(to_skip - len(chunk), 0)
        if cut := (chunk.rfind(b"\n") + 1 or chunk.rfind(b"\r") + 1):
            yield b"".join((rest, memoryview(chunk)[:cut]))
            rest = b""
        rest += chunk[cut:]
        if len(rest) > limits.LINE_BYTES:
            raise SourceError(f"{location} has a line of more than {limits.LINE_BYTES >> 20} MB")
        if is_last:
            break
    if rest:
        yield rest + b"\n"


def first_line_break(location: str, start: int) -> bytes:
    """The byte at which `line_blocks` cuts a file for this `start`."""
    breaks = map(_LINE_BREAK.search, chunks(location, "utf-8", 1 << 16, start))
    return next((found[0] for found in breaks if found), b"")


def lines_before(location: str, encoding: str, offset: int) -> int:
    """For a message. It reads the file again, so that a scan need not count."""
    count = 0
    for block in line_blocks(location, encoding, 1 << 20):
        count, offset = count + len(block[:offset].splitlines()), offset - len(block)
        if offset <= 0:
            break
    return count
