"""The series of valid values behind an app's demo data and its tests' records."""

from decimal import Decimal, localcontext
from graphlib import CycleError, TopologicalSorter

from crewline.agents.developer.values import literal
from crewline.agents.shared.spec import Column, FieldSpec, Table
from crewline.agents.shared.spec.fields import EXACT, NUMBERS
from crewline.agents.shared.spec.rendering import quoted

_UNLIMITED_COUNT = 10**6


def exemplified(table: Table) -> list[Column]:
    """The columns that get a value of their own, as opposed to that of a record referred to."""
    linked = {x for link in table.links for x in link.columns if link.required or table.column(x).nullable}
    return [
        column
        for column in table.entered
        if column.name not in linked and (column.value.type != "binary" or table.internal)
    ]


def series(column: Column, table: Table) -> str:
    """A call of a function in the app's `backend/demo/values.py`."""
    field = column.value
    if field.type in NUMBERS:
        return _numbers(field, start=1 if column in table.primary_key else 2)
    if field.choices:
        choices = [field.default] if field.transitions is not None else field.choices
        return f"one_of({', '.join(map(literal, choices))})"
    later = f"later={rank}" if (rank := _rank(column, table)) else ""
    stem = quoted(table.label if column is table.display else column.label)
    return {
        "boolean": "one_of(True, False)",
        "email": f"email({field.max_length or ''})",
        "date": f"day({later})",
        "time": f"clock({later})",
        "datetime": f"moment({'dt.UTC' if field.timezone else None}{later and ', '}{later})",
        "uuid": "uuid()",
        "json": "document()",
        "binary": "blob()",
    }.get(field.type, f"text({stem}{f', {field.length}' if field.length < 200 else ''})")


def _numbers(field: FieldSpec, start: int) -> str:
    with localcontext(EXACT):
        low, high = field.bounds
        fractions = field.type == "float" or field.scale >= 2
        first, step = (Decimal("12.5"), Decimal("1.25")) if fractions else (Decimal(start), Decimal(1))
        first = max(first, low)
        if first + 30 * step > high:
            step = (min(high - low, Decimal(32))) / 32 if field.type == "float" else Decimal(1)
            step = step if field.type == "float" else step.scaleb(-min(field.scale, 2))
            step = step if step <= high - low else Decimal(1).scaleb(-field.scale)
            first = max(low, 0 * step if high > 30 * step else high - 30 * step)
        count = (high - first) // step + 1
        first = first if field.type == "float" else first.quantize(Decimal(1).scaleb(-field.scale))
    kind = {"integer": "int", "float": "float", "decimal": "Decimal"}[field.type]
    return f'number({kind}, "{first:f}", "{step:f}"{f", {count:f}" if count < _UNLIMITED_COUNT else ""})'


def _rank(column: Column, table: Table) -> int:
    """Its place among the columns that `ordered` rules chain. In a cycle, all must be equal."""
    earlier = TopologicalSorter[str]()
    for start, end in table.ordered:
        earlier.add(end.name, start.name)
    try:
        order = list(earlier.static_order())
    except CycleError:
        return 0
    return order.index(column.name) if column.name in order else 0
