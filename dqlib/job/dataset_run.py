"""One dataset's way from its source to its targets."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from dqlib.engines.base import Engine
from dqlib.engines.duckdb.spares import Spares
from dqlib.errors import (
    ChangedError,
    DqlibError,
    StorageError,
    UsageError,
    about_option,
    is_debugging,
    message_for_users,
)
from dqlib.evaluation.bind import Options, table_of
from dqlib.evaluation.references import Unreadable, open_sources
from dqlib.evaluation.steps import Evaluated, can_go_by_parts, evaluate_ruleset
from dqlib.job import auto
from dqlib.job.compiled import Dataset, Job
from dqlib.job.engines import NewEngine, Opener, duckdb_for
from dqlib.job.file.settings import EngineName
from dqlib.job.frames import rows_of
from dqlib.job.incremental import cache_of, remembering, with_states_saved
from dqlib.job.leads import with_leads
from dqlib.job.progress import reporting
from dqlib.results import Result
from dqlib.results.history import GivenHistory, History
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.base import Source, require_unchanged
from dqlib.sql.schema import Column, Table
from dqlib.system import stopping, storage

if TYPE_CHECKING:
    from dqlib.engines.states.cache import StateCache
    from dqlib.repository import Repository

_SMALL_BYTES = 1 << 24


@dataclass(frozen=True)
class RunOptions:
    engine: EngineName | None = None
    dry_run: bool = False  # store, write and send nothing
    publish: bool = True  # or leave delivery to `dqlib publish`
    announce: bool = True  # or leave the webhooks to the caller, who has more results for the same message
    examples: int = 0
    why: bool = False


@dataclass
class DatasetRun:
    """One dataset's way through a run. Each step replaces the result with a fuller one."""

    job: Job
    dataset: Dataset
    options: RunOptions
    result: Result
    is_window: bool  # the source moves on with the run's time
    unreadable: Unreadable = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)
    cache: "StateCache | None" = None
    is_finished: bool = False

    def __post_init__(self) -> None:
        self.repository: Repository | None = None
        if self.job.repository:
            from dqlib import repository

            self.repository = repository.Repository(self.job.repository)
        self.outputs = None if self.options.dry_run else self.dataset.outputs
        self.result = self.result.amended(tags=self.dataset.tags, minimum_score=self.dataset.minimum_score)

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if is_debugging() and not isinstance(error, DqlibError):
                raise
            self.result = self.result.with_errors(message_for_users(error))

    def check_output_folders(self) -> None:
        """An output that holds other people's files stops the job. One that is out of reach stops this dataset."""
        if not self.outputs:
            return
        from dqlib.outputs.folder import OutputFolder

        for location in self.outputs.locations.values():
            try:
                OutputFolder(location).require_ours()
            except StorageError as error:
                if not error.__cause__:
                    raise UsageError(str(error)) from None
                self.result = self.result.with_errors(str(error))
                return

    def open(self, opener: Opener) -> None:
        if self.result.errors:
            return
        with self.noting_errors():
            self.cache = cache_of(self.job, self.result.ruleset_name, may_write=not self.options.dry_run)
            opened, self.unreadable = open_sources(self.dataset.sources, remembering(opener, self.cache))
            opened |= self.dataset.frames
            self.sources = {"primary": opened["primary"], **opened}
            self.result = self.result.with_notes(*(f"{s.name}: {s.note}" for s in self.sources.values() if s.note))

    def try_duckdb(self, opener: Opener, side_by_side: int, spares: Spares) -> None:
        """Open the sources, and finish unless the dataset needs Spark. Then nothing is left of the attempt."""
        before = self.result
        self.open(opener)
        if self.dataset.frames or not auto.is_small(self.own_sources):
            return
        is_in_warehouse = bool(self.sources and self.sources["primary"].database)  # whose errors Spark cannot mend
        new_engine = duckdb_for(self.own_sources, self.job.memory_limit, side_by_side, spares)
        self.finish(new_engine, is_trial=not is_in_warehouse)
        if not self.is_finished:
            self.result, self.sources = before, {}
            self.open(opener)

    @property
    def own_sources(self) -> list[Source]:
        """Those that the job's engine reads, and not a warehouse."""
        return [source for source in self.sources.values() if not source.database]

    @property
    def is_small(self) -> bool:
        """For one task, and with no rows to write."""
        sizes = [source.unpacked_size() for source in self.sources.values() if source.has_parts]
        return 0 < len(sizes) == len(self.sources) and sum(sizes) < _SMALL_BYTES and not self.outputs

    def evaluate(self, new_engine: NewEngine, *, is_trial: bool) -> None:
        def vet(bound: BoundRuleset) -> None:
            if is_trial:
                auto.require_duckdb_suffices(bound)

        result, dataset, name = self.result, self.dataset, self.result.ruleset_name
        history: History = GivenHistory()
        if self.repository:
            history = self.repository.history(name, result.as_of, result.result_id, is_window=self.is_window)
        options = Options(result.as_of, dataset.by, dataset.composite_mode, self.job.folder, self.unreadable)
        databases = [source.database for source in self.sources.values()]
        needs_rows = bool(self.outputs or self.options.examples) and not databases[0]
        with databases[0].engine() if databases[0] and all(databases) else new_engine() as engine:
            self.result = self.result.amended(engine=engine.name)
            if dataset.dedupe:  # a wrong name shows before the scan, which may be long
                self._dedupe_keys(table_of("primary", self.sources["primary"]))
            with reporting(name, "checking", engine.progress):
                keep_rows = self._ids_for_outputs if needs_rows else None
                evaluated = evaluate_ruleset(
                    dataset.ruleset, self.sources, engine, options, history, keep_rows, vet, self.cache
                )
            # Verdicts count only if they are about one table. A stored state is about the file as it was listed.
            if self.cache:
                storage.require_unchanged(self.cache.memory.scanned)
                self.result = with_states_saved(self.result, self.sources["primary"], self.cache)
            else:
                require_unchanged(evaluated.bound.sources.values())
            self.result = self.result.amended(**evaluated.findings)
            if "primary" in dataset.frames and not self.result.errors:
                give_rows = rows_of(evaluated.bound, evaluated.measured, dataset.filtered_rows, new_engine)
                self.result = self.result.with_rows(give_rows)
            if needs_rows:
                with reporting(name, "writing rows", engine.progress):
                    self._act_on_rows(engine, evaluated)
            if self.options.why or self.options.examples:
                with reporting(name, "looking into bad rows", engine.progress):
                    bound = evaluated.for_engine()
                    self.result = with_leads(self.result, engine, bound, self.options.why, self.options.examples)
                if self.cache and self.result.why:
                    self.result = self.result.amended(files_read=len(bound.source.files), files_reused=0)

    def _dedupe_keys(self, table: Table) -> list[list[Column]]:
        with about_option("dedupe"):
            return [list(map(table.column, names)) for names in self.dataset.dedupe or ()]

    def _ids_for_outputs(self, table: Table) -> list[str]:
        ids = [*table.ids, *table.nanos_ids]
        return [column for column in ids if column != table.fingerprint_id or self.dataset.dedupe is not None]

    @contextmanager
    def _blaming_a_change(self) -> Iterator[None]:
        """If a source changed meanwhile, raise that instead: to a reader, such a file looks damaged or gone."""
        try:
            yield
        except Exception:
            try:
                require_unchanged(self.sources.values())
            except StorageError as error:
                if isinstance(error, ChangedError):
                    raise error from None
            raise

    def _act_on_rows(self, engine: Engine, evaluated: Evaluated) -> None:
        from dqlib.outputs.dedupe import dedupe
        from dqlib.outputs.examples import examples
        from dqlib.outputs.flags import Flags
        from dqlib.outputs.writing import write_outputs

        flags = Flags(evaluated.bound, skips_filtered=self.dataset.filtered_rows == "skipped")
        flags.load_references(engine, keep=True)
        if self.options.examples:
            shown = examples(engine, flags, self.options.examples, self.result.rule_results)
            self.result = self.result.amended(examples=shown)
        if self.outputs and not self.result.errors:  # without a reference, no row can be said to pass
            if can_go_by_parts([evaluated.bound.source]):  # a frame or a database may give other rows now
                flags.drop_settled_tests(evaluated.measured)
            if self.dataset.dedupe is not None:
                removals = dedupe(engine, flags, evaluated.kept_ids, self._dedupe_keys(flags.table))
                self.result = self.result.amended(dedupe=removals)
            flags.keep_partners(engine)
            self.result = self.result.amended(outputs=write_outputs(engine, flags, self.outputs, self.result))

    def finish(self, new_engine: NewEngine, *, is_trial: bool = False) -> None:
        if self.sources:
            with self.noting_errors(), self._blaming_a_change():
                try:
                    self.evaluate(new_engine, is_trial=is_trial)
                except DqlibError as error:
                    if is_trial and auto.is_beyond_duckdb(error):
                        return
                    raise
        self.is_finished = True
        stopping.check()  # what an interrupt cut short is no result
        self.result = self.result.owned_by(self.dataset.owner)
        if self.repository:
            from dqlib.repository.streaks import with_failing_since

            self.result = with_failing_since(self.result, self.repository.runs(self.result.ruleset_name))
        self.result = self.result.amended(completed_on=datetime.now(UTC))
        for target in self.dataset.targets:
            self.result = target.prepared(self.result)
        if self.options.dry_run or not (self.repository or self.dataset.targets):
            return
        from dqlib.job.delivery import store_and_deliver

        with self.noting_errors():
            targets = self.dataset.targets
            if self.repository and not self.options.publish:
                self.repository.save(self.result, [target.queue for target in targets])
            else:
                self.result = self.result.with_errors(*store_and_deliver(self.result, self.repository, targets))
