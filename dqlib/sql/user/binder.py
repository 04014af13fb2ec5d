"""Binds users' SQL to the job's tables, and to no other."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property

from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope
from sqlglot.schema import MappingSchema

from dqlib.errors import RuleError, did_you_mean, raise_alone
from dqlib.sql.build import Expr
from dqlib.sql.schema import Column, Table, folded
from dqlib.sql.user.functions import FUNCTIONS
from dqlib.sql.user.parsing import parse_condition, parse_query
from dqlib.sql.user.queries import Translator, sql_name
from dqlib.sql.user.scopes import Unreadable, unqualified
from dqlib.sql.user.types import Type
from dqlib.sql.values import Values

_BY_CHANCE = ("rand", "random", "shuffle", "uuid")


@dataclass(frozen=True)
class BoundSql:
    tree: Expr
    columns: list[tuple[str, Type]]  # of a query
    unreadable: tuple[Unreadable, ...]  # if there are such rows, the tree's answer does not hold


def _data_type(column: Column) -> exp.DataType:
    """sqlglot resolves only names, so it needs no types but those of structs."""
    fields = [exp.ColumnDef(this=exp.to_identifier(folded(f.name)), kind=_data_type(f)) for f in column.fields]
    return exp.DataType(this=exp.DType.STRUCT if fields else exp.DType.UNKNOWN, expressions=fields, nested=bool(fields))


class Binder:
    """Turns users' SQL into trees over the engines' generated names."""

    def __init__(
        self, tables: Mapping[str, Table], values: Values, now: datetime, unreadable: Mapping[str, str] | None = None
    ) -> None:
        self._tables, self._values, self._now = tables, values, now
        self._unreadable = {folded(alias): reason for alias, reason in (unreadable or {}).items()}
        self._conditions: dict[str, BoundSql] = {}

    def table(self, alias: str) -> Table:
        for table in self._tables.values():
            if folded(table.alias) == folded(alias):
                return table
        if reason := self._unreadable.get(folded(alias)):
            raise RuleError(reason)
        advice = did_you_mean(alias, self._tables) or "; name it under `references`, or with --ref"
        raise RuleError(f'there is no table "{alias}"{advice}')

    def condition(self, text: str) -> BoundSql:
        """Translates a `where`. The result goes into our own statements, so it calls the table by its view's name."""
        if text not in self._conditions:
            self._conditions[text] = self.parsed_condition(parse_condition(text))
        return self._conditions[text]

    def parsed_condition(self, tree: Expr) -> BoundSql:
        """The same for what `parse_condition` gave, or for a part of it. The tree is used up."""
        for call in tree.find_all(exp.Anonymous):
            if call.name in _BY_CHANCE:
                raise RuleError(
                    f"{call.name}() would choose other rows in each pass; take a sample by a key, as in id % 10 = 0"
                )
        query = exp.select("1").from_("`primary`", dialect="spark").where(tree, copy=False)
        bound = self._bind(query, is_condition=True)
        return replace(bound, tree=unqualified(bound.tree.args["where"].this.pop()))

    def query(self, text: str) -> BoundSql:
        return self._bind(parse_query(text), is_condition=False)

    @cached_property
    def _schema(self) -> MappingSchema:
        types = {
            table.view: {sql_name(table, column): _data_type(column) for column in table.columns}
            for table in self._tables.values()
        }
        return MappingSchema(dict(types), dialect="spark", normalize=False)

    def _bind(self, query: Expr, *, is_condition: bool) -> BoundSql:
        try:
            written = sum(1 for _ in query.walk())
            used = self._name_tables(query)
            self._name_columns(query, used)
            _mark_aggregates(query)
            _require_plain_stars(query)
            query = qualify(query, dialect="spark", schema=self._schema, validate_qualify_columns=False)
            self._check_columns(query, used)
            if is_condition:
                _rename_outermost(query, self._tables["primary"].view)
            translator = Translator(used, self._values, self._now, written)
            output = translator.query(query)
        except (SqlglotError, RecursionError) as error:
            if unknown := re.search(r"Unknown column: ([^.\n]+)", str(error)):
                self._tables["primary"].column(unknown[1])
            raise_alone(RuleError(f"the SQL cannot be resolved: {str(error).splitlines()[0]}"))
        except (LookupError, AttributeError, TypeError) as error:  # sqlglot's trees may lack any argument
            raise RuleError("a function in the SQL has arguments that it cannot take") from error
        return BoundSql(output.query, output.columns, tuple(dict.fromkeys(translator.unreadable)))

    def _name_tables(self, query: Expr) -> dict[str, Table]:
        used: dict[str, Table] = {}
        for scope in traverse_scope(query):
            defined = {folded(name) for name in scope.cte_sources}
            for node in scope.tables:
                name = ".".join(part.name for part in node.parts)
                if folded(name) not in defined:
                    table = used[self.table(name).view] = self.table(name)
                    node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.parts[-1].copy()))
                    for part, value in (("this", exp.to_identifier(table.view)), ("db", None), ("catalog", None)):
                        node.set(part, value)
        defined = {folded(cte.alias) for cte in query.find_all(exp.CTE)}
        for node in query.find_all(exp.Table):
            if node.db or (node.name not in used and folded(node.name) not in defined):
                raise RuleError(f"the SQL may only read the job's own tables, not {node.sql('spark')}")
        return used

    def _name_columns(self, query: Expr, used: Mapping[str, Table]) -> None:
        aliases = {folded(table.alias) for table in used.values()}
        for column in query.find_all(exp.Column):
            if column.db and folded(".".join(part.name for part in column.parts[:-1])) in aliases:
                column.set("db", None)
                column.set("catalog", None)
            for table in used.values():
                if len(table.by_name.get(folded(column.name), [])) > 1:
                    column.set("this", exp.to_identifier(table.column(column.name).id))
        for identifier in query.find_all(exp.Identifier):
            identifier.set("this", folded(identifier.name))

    @staticmethod
    def _check_columns(query: Expr, used: Mapping[str, Table]) -> None:
        outputs = {alias.alias for alias in query.find_all(exp.Alias)}
        for column in query.find_all(exp.Column):
            if not column.table and not column.is_star and column.name not in outputs:
                names = [other.name for table in used.values() for other in table.columns]
                if column.name in map(folded, names):
                    raise RuleError(f'the column "{column.name}" needs its table\'s name before it')
                raise RuleError(f'there is no column "{column.name}"{did_you_mean(column.name, names)}')


def _mark_aggregates(query: Expr) -> None:
    """Within an aggregate, sqlglot takes a name for a column's and not for an alias."""
    for call in reversed(list(query.find_all(exp.Anonymous, bfs=False))):
        if call.name in FUNCTIONS and FUNCTIONS[call.name].is_aggregate:
            call.replace(exp.AnonymousAggFunc(this=call.name, expressions=call.expressions))


def _require_plain_stars(query: Expr) -> None:
    for join in query.find_all(exp.Join):
        if join.args.get("using") or join.method:  # a star has the shared columns once
            calls = join.parent.find_all(exp.Anonymous) if join.parent else ()
            if any(isinstance(argument, exp.Star) for call in calls for argument in call.expressions):
                raise RuleError("* in a function is not supported beside USING; list the columns")


def _rename_outermost(query: Expr, name: str) -> None:
    """Give the table of a condition another alias, also where its subqueries name it."""
    for scope in traverse_scope(query):
        for column in scope.find_all(exp.Column):
            owner = scope
            while column.table not in owner.selected_sources and owner.parent:
                owner = owner.parent
            if owner.is_root and column.table == "primary":
                column.set("table", exp.to_identifier(name))
    query.args["from_"].this.set("alias", exp.TableAlias(this=exp.to_identifier(name)))
