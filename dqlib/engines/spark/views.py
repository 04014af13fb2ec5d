"""An evaluation's views and kept rows, which meet neither a caller's nor those of another evaluation."""

import os
from contextlib import ExitStack

from pyspark import StorageLevel
from pyspark.sql import DataFrame, SparkSession


class Views:
    """Each definition gets a name of its own in Spark, since replacing a view would throw its kept rows away."""

    def __init__(self, session: SparkSession, *, is_shared: bool) -> None:
        self._session, self._is_shared = session, is_shared
        self._cleanup = ExitStack()
        self.names: dict[str, str] = {}  # in Spark, by the name that queries use
        self.frames: dict[str, DataFrame] = {}
        self.kept: set[str] = set()

    def define(self, view: str, frame: DataFrame, *, keep: bool = False) -> None:
        name = f"{view}_{os.urandom(6).hex()}"
        if keep or self._is_shared:
            # Dropping a view or a cache uncaches each equal plan, also a caller's own, so this filter makes ours
            # differ from all others: https://github.com/apache/spark/pull/19772
            frame = frame.where(f"'{name}' IS NOT NULL")
        frame.createTempView(name)
        if self._is_shared:  # those of a session of our own go with it
            self._cleanup.callback(self._session.catalog.dropTempView, name)
        self.kept.discard(view)
        if keep:
            self.kept.add(view)
            frame.persist(StorageLevel.MEMORY_AND_DISK)
            self._cleanup.callback(frame.unpersist)
        self.names[view], self.frames[view] = name, frame

    def leave_behind(self) -> None:
        self._cleanup.pop_all()

    def close(self) -> None:
        self._cleanup.close()
