"""A project's tables as data, read from the first migration that would be written for its spec.

So later migrations spell columns and constraints just as the first one does, and as the models have them.
"""

import ast
from dataclasses import dataclass, field
from typing import Literal

from crewline.agents.shared.spec import Spec, tables_of

Kind = Literal["key", "foreign", "unique", "index"]

_KINDS: dict[str, Kind] = {
    "PrimaryKeyConstraint": "key",
    "ForeignKeyConstraint": "foreign",
    "UniqueConstraint": "unique",
}


@dataclass(frozen=True)
class Column:
    """`type` and `source` are Python."""

    name: str
    type: str
    nullable: bool
    source: str


@dataclass(frozen=True)
class Constraint:
    kind: Kind
    columns: list[str]
    source: str
    target: str = ""
    targets: list[str] = field(default_factory=list)
    on_delete: str = ""


@dataclass(frozen=True)
class Table:
    name: str
    # By their names in the spec.
    columns: dict[str, Column]
    constraints: list[Constraint]
    options: list[str]


@dataclass(frozen=True)
class Database:
    # By their names in the spec, parents first.
    tables: dict[str, Table]
    imports: list[str]


def read_database(spec: Spec, migration: str) -> Database:
    module = ast.parse(migration)
    upgrade = next(x for x in module.body if isinstance(x, ast.FunctionDef) and x.name == "upgrade")
    calls = (x.value for x in upgrade.body if isinstance(x, ast.Expr) and isinstance(x.value, ast.Call))
    known = {x.sql_name: x for x in tables_of(spec)}
    tables: dict[str, Table] = {}
    for call in calls:
        if _called(call) == "create_table":
            name = ast.literal_eval(call.args[0])
            tables[name] = _table(
                call, {x.sql_name: x.key for x in known[name].stored} if name in known else {}
            )
        elif _called(call) == "create_index":
            table, columns = map(ast.literal_eval, call.args[1:3])
            source = f"sa.Index({ast.unparse(call.args[0])}, {', '.join(map(repr, columns))})"
            tables[table].constraints.append(Constraint("index", columns, source))
    return Database(
        # The app's own tables have no name in the spec, and none there starts with a space.
        {known[name].key if name in known else f" {name}": x for name, x in tables.items()},
        [ast.unparse(x) for x in module.body if isinstance(x, ast.Import | ast.ImportFrom)],
    )


def _table(call: ast.Call, keys: dict[str, str]) -> Table:
    parts = [x for x in call.args[1:] if isinstance(x, ast.Call)]
    columns = [_column(x) for x in parts if _called(x) == "Column"]
    return Table(
        name=ast.literal_eval(call.args[0]),
        columns={keys.get(x.name, x.name): x for x in columns},
        constraints=[_constraint(x) for x in parts if _called(x) != "Column"],
        options=[ast.unparse(x) for x in call.keywords],
    )


def _column(call: ast.Call) -> Column:
    options = {ast.unparse(x) for x in call.keywords}
    nullable = not options & {"nullable=False", "primary_key=True"}
    return Column(ast.literal_eval(call.args[0]), ast.unparse(call.args[1]), nullable, ast.unparse(call))


def _constraint(call: ast.Call) -> Constraint:
    # A later migration adds a key that closes a cycle as a step of its own.
    call.keywords = [x for x in call.keywords if x.arg != "use_alter"]
    kind, source = _KINDS[_called(call)], ast.unparse(call)
    if kind != "foreign":
        return Constraint(kind, [ast.literal_eval(x) for x in call.args], source)
    columns, targets = map(ast.literal_eval, call.args[:2])
    # Where a name has a dot in it, table and column are given apart.
    pairs = [x.split(".") if isinstance(x, str) else x for x in targets]
    on_delete = "".join(ast.literal_eval(x.value) for x in call.keywords if x.arg == "ondelete")
    return Constraint(kind, columns, source, pairs[0][0], [x for _, x in pairs], on_delete)


def _called(call: ast.Call) -> str:
    return call.func.attr if isinstance(call.func, ast.Attribute) else ast.unparse(call.func)
