"""The engine `spark`. It uses only Spark's public interface, and so runs on Spark 3.5 and 4, classic or Connect."""

from collections import Counter
from collections.abc import Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cached_property, partial
from itertools import chain

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from sqlglot import exp

from dqlib.engines.base import Consumer, Engine, Row, key_counts, wanted_of
from dqlib.engines.plan import Scan, Tally
from dqlib.engines.spark import keys, sessions
from dqlib.engines.spark.cluster import SparkCluster
from dqlib.engines.spark.dialect import Spark, ZonedSpark, narrow_scans
from dqlib.engines.spark.gathering import Gathered
from dqlib.engines.spark.launch.failures import translated
from dqlib.engines.spark.reading import arrow_frame, native_frame
from dqlib.engines.spark.sessions import NO_NEEDS, Needs
from dqlib.engines.spark.settings import ANSI, UTC_NAMES, ZONE, OwnSettings, require_usual_settings, setting
from dqlib.engines.spark.views import Views
from dqlib.errors import QueryError, RuleError, SetupError, StorageError, raise_alone
from dqlib.sources.base import Executors, Source
from dqlib.sources.tasks import consume
from dqlib.sql.build import named, only_if, select
from dqlib.sql.measures import MeasuredValues
from dqlib.sql.schema import Table
from dqlib.system import storage
from dqlib.system.listing import is_hidden
from dqlib.system.scratch import Scratch

_KEYS_FOR_NUMPY = 2_000_000  # below this, starting Python workers costs more than it saves
_NESTED_DEFINITIONS = 2  # plans that hold one another grow exponentially, so later ones are cut off


class SparkEngine(Engine):
    """It works in a private copy of the session. Where that cannot be, it is a guest in the caller's own."""

    name = "spark"
    prefers_parts = True

    def __init__(self, session: SparkSession, needs: Needs = NO_NEEDS) -> None:
        """Spark SQL takes seconds to wake up, so nothing touches it before a rule needs it."""
        self._callers_session, self._needs = session, needs
        self._settings: OwnSettings | None = None  # set with `session`, unless that is the caller's own
        self._cleanup = ExitStack()
        self._definitions: Counter[str] = Counter()
        self._uses_python_workers = False
        self._has_python_workers = sessions.has_our_python(session)

    @cached_property
    def session(self) -> SparkSession:
        with translated(self._callers_session):
            session = self._session_for(self._callers_session, self._needs)
            if session is self._callers_session:
                require_usual_settings(session)
            else:
                self._settings = OwnSettings(session, self._needs.zone)
        return session

    @cached_property
    def _views(self) -> Views:
        views = Views(self.session, is_shared=not self._settings)
        self._cleanup.callback(views.close)
        return views

    @cached_property
    def dialect(self) -> Spark:  # type: ignore[override]
        with translated(self.session):
            dialect = self._dialect_for(self._needs.zone)
        dialect.view_names = self._views.names
        return dialect

    def executors(self) -> Executors:
        cluster = SparkCluster(self._callers_session)
        return Gathered(cluster, self.gathering) if self.gathering else cluster

    @staticmethod
    def _session_for(session: SparkSession, needs: Needs) -> SparkSession:
        if sessions.is_connect(session):
            return session
        copy = sessions.private_copy(session, needs.settings())
        return session if sessions.has_own_function(session, copy, needs.functions) else copy

    def _dialect_for(self, wanted_zone: str) -> Spark:
        zone = str(self.session.conf.get(ZONE))
        if wanted_zone != zone and not (wanted_zone in UTC_NAMES and zone in UTC_NAMES):
            raise SetupError(f"the rules must run in this very Spark session, so it needs {ZONE}={wanted_zone}")
        kind = Spark if zone in UTC_NAMES else ZonedSpark
        is_ansi = (setting(self.session, ANSI) or "true").lower() == "true"
        return kind(is_ansi=is_ansi, uses_deequ=self.name == "deequ")

    def _translated(self) -> AbstractContextManager[None]:
        return translated(self.session)

    def close(self) -> None:
        with translated():
            self._cleanup.close()

    def _printed(self, query: exp.Query) -> str:
        text = self.dialect.print(query)
        if "${" in text and not self._settings:
            raise RuleError("a name holds ${, which this Spark session would take for a variable")
        return text

    def frame(self, query: exp.Query) -> DataFrame:
        return self.session.sql(self._printed(query))

    def lasting_frame(self, query: exp.Query) -> DataFrame:
        """A frame of the caller's session, which can be read after this engine is closed."""
        with self._translated():
            if not sessions.is_connect(self.session):
                return sessions.in_session(self.frame(query), self._callers_session)
            # A Connect server looks a frame's views up whenever it is read. From Spark 4 on, they can travel with it.
            if self.session.version.startswith("3."):
                self._views.leave_behind()
                return self.frame(query)
            text = self._printed(query).replace("{", "{{").replace("}", "}}")
            for view, name in self._views.names.items():
                text = text.replace(name, f"{{{view}}}")
            return self.session.sql(text, None, **self._views.frames)

    def attach(self, table: Table, source: Source, ids: Sequence[str]) -> None:
        with self._translated():
            native = native_frame(self.session, source, self.dialect) if set(ids).isdisjoint(table.nanos_ids) else None
            if native is not None:
                picks = (f"input_file_name() AS {name}" if name == table.file_id else name for name in ids)
                frame = native.toDF(*(column.id for column in table.columns)).selectExpr(*picks)
            else:
                frame = arrow_frame(self.session, source, wanted_of(table, ids), ids)
                self._has_python_workers = self._uses_python_workers = True
            self._views.define(table.view, frame)
        if self._settings:
            self._settings.fit(table.view, source)

    def define(self, view: str, query: exp.Query) -> None:
        with self._translated():
            self._views.define(view, self.frame(query))

    def redefine(self, view: str, query: exp.Query) -> None:
        self._definitions[view] += 1
        with self._translated():
            frame = self.frame(query)  # a view holds its plan, so it may read the one that it replaces
            can_cut = not (sessions.is_connect(self.session) and self.session.version.startswith("3."))
            if self._definitions[view] > _NESTED_DEFINITIONS and can_cut:
                frame = frame.localCheckpoint(eager=False)
            self._views.define(view, frame)

    def keep(self, view: str, query: exp.Query) -> None:
        with self._translated():
            self._views.define(view, self.frame(query), keep=True)

    def rows(self, query: exp.Query) -> list[Row]:
        with self._translated():
            return [tuple(row) for row in self.frame(query).collect()]

    def verify(self, query: exp.Query) -> None:
        with self._translated():
            try:
                self.frame(query).schema  # noqa: B018  (only this makes a Connect server analyse it)
            except AnalysisException as error:
                raise_alone(QueryError(str(error).strip().splitlines()[0].partition("; line ")[0]))

    def write_parquet(self, query: exp.Query, folder: str) -> list[str]:
        with self._translated():
            writer = self.frame(query).write.format("parquet")
            if sessions.can_reach(self.session, folder):
                writer.save(folder if storage.is_s3(folder) else f"file://{folder}")
            elif sessions.is_local(self.session):
                with Scratch() as scratch:
                    writer.save(f"file://{scratch}/rows")
                    for file in storage.walk(f"{scratch}/rows"):
                        storage.move(file.location, storage.join(folder, file.name))
            else:
                raise StorageError(f"cannot write {folder}: this cluster has no file system for s3:// (fs.s3.impl)")
        return [file.location for file in storage.walk(folder) if not is_hidden(file.location.removeprefix(folder))]

    def in_batches(self, query: exp.Query, consumer: Consumer) -> list[str]:
        sessions.ship_package(self.session)
        with self._translated():
            return [
                text for (text,) in self.frame(query).mapInArrow(partial(consume, consumer), "text string").collect()
            ]

    def progress(self) -> float | None:
        if sessions.is_connect(self.session):
            return None
        tracker = self.session.sparkContext.statusTracker()
        stages = [stage for number in tracker.getActiveStageIds() if (stage := tracker.getStageInfo(number))]
        return sum(s.numCompletedTasks for s in stages) / sum(s.numTasks for s in stages) if stages else None

    def scan(self, scan: Scan) -> MeasuredValues:
        taken: MeasuredValues = {}
        for part in narrow_scans(scan):
            taken |= super().scan(part)
        return taken

    def tally(self, tally: Tally, rows: int) -> MeasuredValues:
        """All keys share one shuffle."""
        words = [(only_if(where, first), *more) for (first, *more), where in tally.keys.values()]
        total = rows * len(words)
        is_worth_numpy = self._uses_python_workers or (self._has_python_workers and total >= _KEYS_FOR_NUMPY)
        if rows and is_worth_numpy and not tally.by:
            is_at_hand = tally.view in self._views.kept or bool(self._settings and self._settings.is_tiny)
            with self._translated():
                frame = self.frame(select(named("h", chain.from_iterable(words)), tally.view))
                counts = keys.sorted_counts(frame, list(map(len, words)), total, is_at_hand=is_at_hand)
        else:
            labels = len(tally.by) + 1
            counts = {tuple(row[:labels]): row[labels:] for row in self.rows(keys.grouping(tally, words))}
        return {
            measure: {group[:-1]: key_counts(figures) for group, figures in counts.items() if group[-1] == number}
            for number, measure in enumerate(tally.keys)
        }
