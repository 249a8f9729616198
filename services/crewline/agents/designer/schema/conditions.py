"""The CHECKs that a spec can express: ranges, lists of values, lengths, and the order of two dates."""

import re
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal

from pydantic import ValidationError

from crewline.agents.designer.schema import expressions
from crewline.agents.designer.schema.column_types import are_choices
from crewline.agents.designer.schema.database import SqlColumn
from crewline.agents.designer.schema.drafts import DraftRule, Settings, TableDraft
from crewline.agents.shared.spec import FieldSpec
from crewline.agents.shared.spec.fields import EXACT, MAX_LENGTH, NUMBERS, STORED_AS_TEXT
from crewline.protocol.sqldump import Token

# A shape, and then its value.
_NOT_EMPTY = re.compile(r"(B?TRIM )?c (<>|!=) v ''|(CHAR_|CHARACTER_)?LENGTH (B?TRIM )?c (> v '0'|>= v '1')")
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
_MAX_TOKENS, _MAX_DEPTH = 5000, 20


def apply(tokens: list[Token], draft: TableDraft, depth: int = 0) -> bool:
    """Narrows the draft's fields by a condition without casts. False if any part of it cannot be expressed."""
    if len(tokens) > _MAX_TOKENS or depth > _MAX_DEPTH:
        return False
    tokens = _unwrapped(tokens)
    if len(options := _split(tokens, "OR")) > 1:
        return _apply_options(options, draft, depth)
    if len(parts := _split(tokens, "AND")) > 1:
        return all([apply(part, draft, depth + 1) for part in parts])  # noqa: C419 - each part must be applied
    return _apply_comparison(*_shape(tokens, draft), draft)


def _unwrapped(tokens: list[Token]) -> list[Token]:
    for _ in range(_MAX_DEPTH):
        if len(tokens) < 2 or tokens[0].key != "(" or 0 in _depths(tokens)[:-1]:
            break
        tokens = tokens[1:-1]
    return tokens


def _depths(tokens: list[Token]) -> list[int]:
    depth = 0
    return [depth := depth + (x.key == "(") - (x.key == ")") for x in tokens]


def _split(tokens: list[Token], word: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    between = False
    for token, depth in zip(tokens, _depths(tokens), strict=True):
        if depth == 0 and token.key == word and not (between and word == "AND"):
            parts.append([])
            continue
        parts[-1].append(token)
        if depth == 0 and token.key in ("BETWEEN", "AND"):
            between = token.key == "BETWEEN"
    return parts


def _shape(tokens: list[Token], draft: TableDraft) -> tuple[str, list[SqlColumn], list[str]]:
    """The comparison with `c` for each column and `v` for each value, then those columns and values."""
    words, columns, values = [], [], []
    for at, token in enumerate(tokens):
        is_call = at + 1 < len(tokens) and tokens[at + 1].key in ("(", "[")
        column = draft.table.column(token.value) if token.kind in ("word", "name") and not is_call else None
        if is_call and token.kind == "name":
            words.append(token.value.upper())
        elif column in draft.fields and column:
            words.append("c")
            columns.append(column)
        elif token.kind in ("string", "number") or (token.kind == "name" and not column):
            words.append("v")
            values.append(token.value)
        elif token.key not in ("(", ")", "[", "]"):
            words.append(token.key or "?")
    return " ".join(words), columns, values


def _apply_options(options: list[list[Token]], draft: TableDraft, depth: int) -> bool:
    shapes = [(x, *_shape(x, draft)) for x in options]
    # A CHECK passes on an empty value anyway.
    empty = {columns[0] for _, shape, columns, _ in shapes if shape == "c IS NULL"}
    rest = [x for x in shapes if x[1] != "c IS NULL"]
    used = {column for _, _, columns, _ in rest for column in columns}
    if not empty <= used:
        return False
    if len(rest) == 1:
        is_simple = len(used) == 1 or re.fullmatch("c [<>]=? c", rest[0][1])
        return bool(is_simple) and "NULL" not in rest[0][1] and apply(rest[0][0], draft, depth + 1)
    if len(used) == 1 and all(x[1] in ("c = v", "c == v") for x in rest):
        return _limit_to(used.pop(), [x[3][0] for x in rest], draft)
    return False


def _apply_comparison(shape: str, columns: list[SqlColumn], values: list[str], draft: TableDraft) -> bool:
    if not columns:
        return False
    column, words = columns[0], shape.split()
    kind = draft.fields[column]["type"]
    if kind in STORED_AS_TEXT and _NOT_EMPTY.fullmatch(" ".join([shape, *map(repr, values)])):
        draft.never_empty.add(column)
        return True
    if re.fullmatch(r"c (IN|==?|= ANY ARRAY) v( , v)*", shape):
        return _limit_to(column, values, draft)
    if re.fullmatch(r"c [<>]=? v|v [<>]=? c", shape):
        return _bound(column, words[1] if words[0] == "c" else _MIRRORED[words[1]], values[0], draft)
    if shape == "c BETWEEN v AND v":
        return _bound(column, ">=", values[0], draft) & _bound(column, "<=", values[1], draft)
    if re.fullmatch(r"c [<>]=? c", shape):
        return _order(columns if "<" in words[1] else columns[::-1], draft) and "=" in words[1]
    if re.fullmatch(r"(CHAR_|CHARACTER_)?LENGTH c <=? v", shape) and re.fullmatch("[0-9]{1,9}", values[0]):
        length = min(int(values[0]) - (words[2] == "<"), draft.fields[column].get("max_length", MAX_LENGTH))
        return _narrow(column, {"max_length": length}, draft)
    if (
        shape in ("JSON_VALID c", "JSON_VALID c = v")
        and values in ([], ["1"])
        and kind in (*STORED_AS_TEXT, "json")
    ):
        return _narrow(column, {"type": "json", "max_length": None}, draft)
    if shape == "c IS NOT NULL":
        column.not_null = True
    return shape == "c IS NOT NULL"


def _narrow(column: SqlColumn, changes: Settings, draft: TableDraft) -> bool:
    settings = {key: x for key, x in (draft.fields[column] | changes).items() if x is not None}
    try:
        FieldSpec.model_validate(settings)
    except ValidationError:
        return False
    draft.fields[column] = settings
    draft.checked.add(column)
    return True


def _limit_to(column: SqlColumn, values: list[str], draft: TableDraft) -> bool:
    settings = draft.fields[column]
    if settings["type"] in STORED_AS_TEXT:
        choices = [x for x in dict.fromkeys(values) if x in settings.get("choices", values)]
        return are_choices(choices) and _narrow(
            column, {"type": "choice", "choices": choices, "max_length": None}, draft
        )
    if settings["type"] == "boolean":
        return set(values) == {"0", "1"}
    if settings["type"] != "integer" or not all(re.fullmatch("-?[0-9]{1,15}", x) for x in values):
        return False
    whole = set(map(int, values))
    bounded = _bound(column, ">=", str(min(whole)), draft) & _bound(column, "<=", str(max(whole)), draft)
    return bounded and len(whole) == max(whole) - min(whole) + 1


def _bound(column: SqlColumn, operator: str, text: str, draft: TableDraft) -> bool:
    field, limit = FieldSpec.model_validate(draft.fields[column]), expressions.number(text)
    if field.type not in NUMBERS or limit is None:
        return False
    is_least, strict = ">" in operator, "=" not in operator
    if field.type != "float":
        step = Decimal(1).scaleb(-field.scale)
        nearest = limit.quantize(step, ROUND_CEILING if is_least else ROUND_FLOOR, EXACT)
        limit = EXACT.add(nearest, step if is_least else -step) if strict and nearest == limit else nearest
    low, high = field.bounds
    if limit < low if is_least else limit > high:
        return True
    value = expressions.plain(limit)
    narrowed = value is not None and _narrow(column, {"min" if is_least else "max": value}, draft)
    return narrowed and not (strict and field.type == "float")


def _order(columns: list[SqlColumn], draft: TableDraft) -> bool:
    if {draft.fields[x]["type"] for x in columns} not in ({"date"}, {"datetime"}, {"time"}):
        return False
    if columns[0] is not columns[1]:
        draft.rules.append(DraftRule("ordered", columns))
    return True
