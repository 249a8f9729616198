"""Writes a value as pydantic does, and refuses it where that would silently lose something."""

from __future__ import annotations

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

from pydantic import TypeAdapter

from crewline.protocol import payloads
from crewline.protocol.payloads import Unsendable
from crewline.protocol.values._plain import SEQUENCES, key_text, single, to_plain
from crewline.protocol.values._shapes import SECRETS, Features, Shape, serializer_of, shape_of

_NEVER_LOST = frozenset({str, int, bool, type(None)})
_HIDDEN_SECRET = json.dumps("*" * 10)


class Output:
    """Writes the values of one type."""

    def __init__(self, adapter: TypeAdapter[Any]) -> None:
        self._serializer = serializer_of(adapter.core_schema)
        self._writes_whole = Features(adapter.core_schema).writes_whole

    def write(
        self, value: Any, field: str, *, for_show: bool = False, fallback: Callable[[Any], Any] | None = None
    ) -> Any:
        """`field` names the value in a refusal.

        With `for_show`, a secret may become asterisks. `fallback` converts values of types that pydantic lacks.
        """
        with payloads.naming(field):
            try:
                written = self._serializer.to_python(value, mode="json", by_alias=True, fallback=fallback)
            except (TypeError, ValueError) as error:
                payloads.find_fault(to_plain(value, _find_unwritable))
                raise Unsendable(f"cannot be written as JSON: {error}") from None
            if not self._writes_whole:
                _compare(value, written, for_show)
            return written


as_output = Output(TypeAdapter(Any)).write


def _compare(value: Any, written: Any, for_show: bool) -> bool:
    """Refuse a lost key or a hidden secret. True if a number that is not finite has become null."""
    if isinstance(value, float):
        return written is None and not math.isfinite(value)
    if type(written) is dict and isinstance(value, (dict, Mapping)):
        if not {*map(type, value)} <= {str}:
            keys = [key_text(key) for key in value]
            if len(value) != len(written):
                payloads.refuse_equal_keys(keys)
            value = dict(zip(keys, value.values(), strict=True))
        return _compare_items(value.items(), written, for_show)
    if type(written) is list and isinstance(value, (*SEQUENCES, Set)):
        return len(value) == len(written) and _compare_items(enumerate(value), written, for_show)
    # Writing has used the iterator up, so only what was written can show that it held a secret.
    if isinstance(value, Iterator) and not for_show and _HIDDEN_SECRET in json.dumps(written):
        raise Unsendable("is an iterator in which a secret seems to have become asterisks; send a list")
    if shape := shape_of(value.__class__):
        return _compare_fields(value, shape, written, for_show)
    if isinstance(value, SECRETS) and not for_show and written == str(value) != "":
        raise Unsendable("is a secret, and would arrive as asterisks; send its value, or leave it out")
    return False


def _compare_items(items: Iterable[tuple[Any, Any]], written: Any, for_show: bool) -> bool:
    nulled = False
    for key, item in items:
        if type(item) in _NEVER_LOST or (type(item) is float and math.isfinite(item)):
            continue
        if type(written) is list or key in written:
            try:
                nulled |= _compare(item, written[key], for_show)
            except Unsendable as error:
                raise error.under(key) from None
    return nulled


def _compare_fields(model: Any, shape: Shape, written: Any, for_show: bool) -> bool:
    if shape.is_pydantic and shape.features.writes_whole:
        return False
    if shape.is_root:
        value = model.root
    elif type(written) is dict:
        held = shape.values(model)
        names = {key: shape.output_names.get(key) or key for key in written}
        value = {key: held[x] if x in held else getattr(model, x, None) for key, x in names.items()}
    else:
        return False
    nulled = _compare(value, written, for_show)
    if nulled and shape.is_pydantic:
        # Pydantic does that to a model that it meets under Any, but so may a serializer that means to.
        payloads.find_fault(shape.serializer.to_python(model, mode="json", by_alias=True))
        return False
    return nulled


def _find_unwritable(value: Any) -> None:
    """Raise Unsendable for the part that pydantic could not write. Its own error names no place."""
    if not (shape := shape_of(value.__class__)):
        single(value)
        return
    for name, item in shape.values(value).items():
        with suppress(TypeError, ValueError):
            if shape.is_pydantic and not shape.is_root:
                shape.serializer.to_python(value, mode="json", include={name})
                continue
        payloads.find_fault(to_plain(item if shape.is_root else {name: item}, _find_unwritable))
