"""The tests that the evaluation has found no row to meet."""

from sqlglot import exp

from dqlib.sql.build import Expr, any_of
from dqlib.sql.measures import Aggregate, MeasuredValues
from dqlib.sql.schema import Table


class Settled:
    """Only tests of a row by itself are settled, since what a join or a subquery finds may change with `dedupe`."""

    def __init__(self, table: Table, measured: MeasuredValues) -> None:
        self._never_true = {
            _conditions(measure.arguments[0])
            for measure, by_group in measured.items()
            if isinstance(measure, Aggregate) and measure.table is table and measure.function == "count"
            if measure.arguments and not measure.lookups and not measure.arguments[0].find(exp.Query)
            if isinstance(by_group, dict) and not any(by_group.values())
        }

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
