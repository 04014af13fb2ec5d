"""The one thread pool, for work that waits on files and services or that releases the GIL."""

from collections.abc import Callable, Generator, Iterable
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def parallel_map(work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int = 16) -> list[_Result]:
    """The results in the order of the items. The first error in that order is raised."""
    listed = list(items)
    return list(parallel_results(work, listed, threads) if len(listed) > 1 else map(work, listed))


def parallel_results(
    work: Callable[[_Item], _Result], items: Iterable[_Item], threads: int
) -> Generator[_Result, None, None]:
    """Like `parallel_map`, but one result at a time. An error, or closing it, drops the work that has not begun."""
    from concurrent.futures import ThreadPoolExecutor  # it imports logging, which not every command needs

    pool = ThreadPoolExecutor(threads)
    try:
        yield from pool.map(work, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
