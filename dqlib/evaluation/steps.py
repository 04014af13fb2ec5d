"""The four steps in their order."""

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from dqlib.dqdl import Ruleset
from dqlib.engines.base import Engine
from dqlib.errors import NoStates, RuleError
from dqlib.evaluation.bind import Options, bind, bind_again
from dqlib.evaluation.judge import Findings, judge
from dqlib.evaluation.measure import Measurements, engines_of, measure, without_refused_sql
from dqlib.evaluation.plan import KeptColumns, plan, scanned_files
from dqlib.evaluation.recall import recall
from dqlib.evaluation.references import Unreadable, despite_references
from dqlib.results.history import GivenHistory, History
from dqlib.rules.bound import BoundRuleset
from dqlib.sources.base import Source
from dqlib.sources.native import CallersFrame, JdbcTable
from dqlib.sql.measures import MeasuredValues

if TYPE_CHECKING:
    from dqlib.engines.states.cache import StateCache

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Evaluated:
    findings: Findings
    bound: BoundRuleset  # for the verdicts of rows; each rule that could not be measured is an ERROR in it
    kept_ids: Sequence[str]  # the columns that are still in the engine
    measured: MeasuredValues
    for_engine: Callable[[], BoundRuleset]  # `bound` in the engine's own SQL, even if DuckDB measured the parts


def evaluate_ruleset(
    ruleset: Ruleset,
    sources: Mapping[str, Source],
    engine: Engine,
    options: Options,
    history: History | None = None,
    keep_rows: KeptColumns | None = None,
    vet: Callable[[BoundRuleset], None] = lambda bound: None,
    cache: "StateCache | None" = None,
) -> Evaluated:
    """`sources` holds "primary" first, then the references by alias. The columns of `keep_rows` stay in the engine.

    `vet` sees the rules before and after they are measured, and may raise to end the evaluation there.
    With a `cache`, files are read only for the measures that have no state of them yet.
    """
    options = replace(options, history=history or GivenHistory())
    engines = engines_of(list(sources.values()), engine)

    is_by_parts = bool(cache or engine.prefers_parts) and not keep_rows and can_go_by_parts(sources.values())

    def attempt(readable: Mapping[str, Source], lost: Unreadable) -> tuple[BoundRuleset, Sequence[str], Measurements]:
        nonlocal is_by_parts
        own, known = replace(options, unreadable=lost), None
        if is_by_parts:
            from dqlib.evaluation.parts import by_parts

            try:
                bound, known = by_parts(ruleset, readable, engines, own, cache)
            except NoStates as reason:
                _log.info("%s is scanned as a whole: %s", readable["primary"].name, reason)
                is_by_parts = False
        if known is None:
            bound = without_refused_sql(bind(ruleset, readable, engine.dialect, own), engines)
        vet(bound)
        work = plan(bound, keep_rows, known)
        if cache:
            cache.memory.scanned.update(scanned_files(work))
        return bound, work.kept_ids, measure(work, engines, cache.memory if cache else None)

    sources["primary"].expect_whole_scan()
    # The rules are bound by what the first rows suggest. If the others show that to be wrong, all begins again.
    # So it does without a reference that turns out to be unreadable.
    bound, kept_ids, measurements = despite_references(sources, options.unreadable, engines, attempt)
    bound = bound.with_errors(measurements.failure_of)
    vet(bound)
    past = recall(bound, measurements, options.history)

    def for_engine() -> BoundRuleset:
        if not is_by_parts:
            return bound
        again = bind_again(bound, ruleset, engine.dialect, replace(options, unreadable=bound.context.unreadable))
        checks = {id(new): old.check for new, old in zip(again.leaves, bound.leaves, strict=True)}
        return again.with_errors(lambda leaf: check if isinstance(check := checks[id(leaf)], RuleError) else None)

    return Evaluated(judge(bound, measurements, past), bound, kept_ids, measurements.values, for_engine)


def can_go_by_parts(sources: Collection[Source]) -> bool:
    """Beside a caller's DataFrame, SQL follows the time zone of its session, which only Spark can."""
    primary, *_ = sources
    return primary.has_parts and not any(isinstance(source.native, CallersFrame | JdbcTable) for source in sources)
