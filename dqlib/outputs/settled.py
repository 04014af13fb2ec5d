"""The tests that the evaluation has found no row to meet."""

from sqlglot import exp

from dqlib.sql.build import Expr, any_of
from dqlib.sql.measures import Aggregate, Frequencies, Lookup, MeasuredValues, trees_of
from dqlib.sql.schema import Table


class Settled:
    """Nothing with a subquery or a join is settled, since what those find may change with `dedupe`."""

    def __init__(self, table: Table, measured: MeasuredValues) -> None:
        self._never_true: set[frozenset[Expr]] = set()
        self._never_repeated: set[tuple[tuple[Expr, ...], Expr | None]] = set()  # keys, and among which rows
        for measure, by_group in measured.items():
            if not isinstance(measure, Aggregate | Frequencies) or not isinstance(by_group, dict):
                continue
            if measure.table is not table or any(tree.find(exp.Query) for tree in trees_of(measure)):
                continue
            if isinstance(measure, Frequencies):
                if all(counts.once == counts.rows for counts in by_group.values()):
                    self._never_repeated.add(((*measure.by, *measure.key), measure.where))
            elif measure.function == "count" and measure.arguments and not any(by_group.values()):
                self._never_true.add(_conditions(measure.arguments[0]))

    def finds_nothing(self, lookup: Lookup) -> bool:
        where = lookup.partners.args.get("where")
        return lookup.finds_repeats and (lookup.keys, where and where.this) in self._never_repeated

    def simplified(self, test: Expr) -> Expr:
        """The test without those of its alternatives that no row meets."""
        while isinstance(test, exp.Paren):
            test = test.this
        if _conditions(test) in self._never_true:
            return exp.false()
        if not isinstance(test, exp.Or):
            return test
        return any_of(side for side in map(self.simplified, (test.left, test.right)) if side != exp.false())


def _conditions(test: Expr) -> frozenset[Expr]:
    """The test is true exactly if all of these are."""
    while isinstance(test, exp.Paren) or (isinstance(test, exp.Coalesce) and test.expressions == [exp.false()]):
        test = test.this
    return _conditions(test.left) | _conditions(test.right) if isinstance(test, exp.And) else frozenset([test])
