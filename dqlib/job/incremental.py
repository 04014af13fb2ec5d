"""What `incremental: true` adds to a dataset's run."""

from typing import TYPE_CHECKING

from dqlib.errors import StorageError
from dqlib.job.compiled import Dataset, Job
from dqlib.job.engines import Opener
from dqlib.job.file.settings import EngineName
from dqlib.results import Result
from dqlib.sources.base import Source
from dqlib.system import storage

if TYPE_CHECKING:
    from dqlib.engines.states.cache import StateCache


def is_incremental(dataset: Dataset) -> bool:
    """Only files have states. The key may come from `defaults`, so it is no mistake on another source."""
    source = dataset.sources.get("primary")
    return dataset.incremental and source is not None and not (source.connection or source.jdbc)


def engine_of_dataset(dataset: Dataset, engine: EngineName | None) -> EngineName | None:
    """Deequ has no use for our states."""
    return "spark" if is_incremental(dataset) and engine != "duckdb" else engine


def cache_of(job: Job, name: str, *, may_write: bool) -> "StateCache | None":
    if not is_incremental(job.datasets[name]) or not job.repository:
        return None
    from dqlib.engines.states.cache import StateCache  # it loads DuckDB
    from dqlib.repository.layout import Folders

    return StateCache(Folders(storage.resolve(job.repository), name).states, may_write=may_write)


def remembering(opener: Opener, cache: "StateCache | None") -> Opener:
    return (lambda settings: opener(settings.with_memory(cache.memory))) if cache else opener


def with_states_saved(result: Result, source: Source, cache: "StateCache") -> Result:
    """Call it once the files that were read are known to be unchanged."""
    reused = cache.memory.count_reused(source.files)
    result = result.amended(files_read=len(source.files) - reused, files_reused=reused)
    try:
        cache.save()
    except StorageError as error:
        return result.with_notes(f"the next run may have to read the files again: {error}")
    return result
