"""Passes that a source needs for its own sake, and the loop that reads it again when a guess proves wrong."""

import os
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from functools import reduce
from typing import TypeVar

from dqlib.errors import DqlibError
from dqlib.sources.base import Cluster, Part, Source
from dqlib.system import stopping
from dqlib.system.threads import parallel_results

PART_BYTES = 1 << 24  # more than this is gone through on a cluster's executors, if there is one
_TASKS = 256

_Part = TypeVar("_Part", bound=Part)
_Found = TypeVar("_Found")


def until_confirmed(sources: Collection[Source], attempt: Callable[[], _Found]) -> _Found:
    """Repeat the attempt until all of the data has confirmed what the sources guessed from their first rows."""
    while True:
        try:
            found = attempt()
            confirmations = [source.confirm() for source in sources]
            if all(confirmations):
                return found
        except DqlibError as error:
            corrections = [source.correct(error) for source in sources]
            if not any(corrections):
                raise


def over_parts(
    parts: Sequence[_Part],
    survey: Callable[[Sequence[_Part]], _Found],
    merge: Callable[[_Found, _Found], _Found],
    cluster: Cluster | None,
) -> _Found:
    """Survey all parts, on the cluster or in threads, and merge what was found. No rows come back."""
    if cluster and sum(part.size for part in parts) > PART_BYTES:
        return cluster.map_reduce(_shared_out(parts), survey, merge)

    def merged(found: _Found, more: _Found) -> _Found:
        stopping.check()
        return merge(found, more)

    with closing(parallel_results(survey, _shared_out(parts), os.cpu_count() or 1)) as surveys:
        return reduce(merged, surveys)


def _shared_out(parts: Sequence[_Part]) -> list[Sequence[_Part]]:
    count = min(len(parts), _TASKS) or 1
    return [parts[number::count] for number in range(count)]
