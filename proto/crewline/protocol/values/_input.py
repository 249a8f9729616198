"""A value as the JSON that its own models read back.

Pydantic's dump is no such JSON: it hides secrets, drops excluded fields, adds computed ones, and applies output
aliases and serializers. So a model is written field by field. Unless its schema is too simple to go wrong, it is
then read back, and a field that has changed is written in other ways until one holds.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import islice
from typing import Any

from pydantic import ValidationError

from crewline.protocol import payloads
from crewline.protocol.payloads import JsonObject, Unsendable
from crewline.protocol.values._plain import SEQUENCES, key_text, single, to_plain
from crewline.protocol.values._serializers import serialized
from crewline.protocol.values._shapes import SECRETS, Shape, shape_of

_WriteModel = Callable[[Any, Shape], Any]

_LEFT_OUT = object()
_CHANGED = "would not be read back as it is; send a value that its own model accepts unchanged"


def as_input(value: Any, field: str, received: JsonObject | None = None) -> Any:
    """`field` names the value in a refusal.

    `received` is JSON that the value may have been read from. It is the only way to pass on a field whose
    validator changes its input each time.
    """

    def write_model(model: Any, shape: Shape) -> Any:
        if not shape.is_pydantic:
            return _write_fields(model, shape, write_model)
        features = shape.features
        if features.has_iterators:
            return _write_once(model, shape)
        with suppress(Unsendable):
            if features.dumps_in_order and features.reads_back():
                with suppress(ValueError):
                    return shape.serializer.to_python(model, mode="json", warnings="error")
            data = _write_fields(model, shape)
            if features.reads_back() or not (features.has_borrowed_aliases or _faults(model, shape, data)):
                return data
        return _repair(model, shape, received if model is value else None)

    with payloads.naming(field):
        return to_plain(value, partial(_write, write_model, "utf8"))


def read_model(cls: type, text: str) -> Any:
    """A field whose alias is a path goes by its name, as it does in the model's JSON schema."""
    shape = shape_of(cls)
    assert shape
    by_name = shape.features.has_alias_paths or None
    return shape.cls.__pydantic_validator__.validate_json(text, by_name=by_name)


def _write(write_model: _WriteModel, bytes_mode: Any, value: Any) -> Any:
    if shape := shape_of(value.__class__):
        return write_model(value, shape)
    if isinstance(value, SECRETS):
        return to_plain(value.get_secret_value(), partial(_write, write_model, bytes_mode))
    return single(value, bytes_mode)


def _write_fields(model: Any, shape: Shape, nested: _WriteModel | None = None) -> Any:
    write = partial(_write, nested or _write_fields, shape.bytes_mode)
    if shape.is_root:
        return to_plain(model.root, write)
    fields = to_plain(shape.values(model), write)
    return _with_keys(shape, fields) if shape.has_input_aliases else fields


def _write_once(model: Any, shape: Shape) -> Any:
    """Write a model that can be written only once.

    Writing uses up a field of the type Iterable, so what is read back can be compared only with the JSON.
    """
    data = _write_fields(model, shape)
    with suppress(ValueError):
        if _write_fields(read_model(shape.cls, payloads.dump(data)), shape) == data:
            return data
    payloads.find_fault(data)
    raise Unsendable(_CHANGED)


def _with_keys(shape: Shape, fields: dict[str, Any]) -> JsonObject:
    keys = shape.input_keys
    return {keys.get(name, name): x for name, x in fields.items() if x is not _LEFT_OUT}


def _repair(model: Any, shape: Shape, received: JsonObject | None = None) -> Any:
    """Write a model with each field in the first of its forms that is read back unchanged."""
    if not shape.is_pydantic:
        return _write_fields(model, shape, _repair)
    refusals: dict[str, Unsendable] = {}
    forms = {name: _forms(model, shape, name, received or {}, refusals) for name in shape.values(model)}
    fields: dict[str, Any] = {}
    faults = dict.fromkeys(forms, _CHANGED)
    while True:
        following = {name: form for name in faults for form in islice(forms.get(name, ()), 1)}
        fields |= following
        if missing := [name for name in forms if name not in fields]:
            faults = dict.fromkeys(missing, _CHANGED)
            break
        data = fields["root"] if shape.is_root else _with_keys(shape, fields)
        if not (found := _faults(model, shape, data)):
            return data
        for name, problem in found.items():
            refusals.setdefault(name, Unsendable(problem))
        faults = found
        if not following:
            break
    # A model may have a serializer and a validator of its own that undo each other.
    for data in (*serialized(model, shape), received):
        if data is not None and not _faults(model, shape, data):
            return data
    name = next(iter(faults))
    raise refusals[name] if shape.is_root else refusals[name].under(name)


def _forms(
    model: Any, shape: Shape, name: str, received: JsonObject, refusals: dict[str, Unsendable]
) -> Iterator[Any]:
    """The ways to write a field, the most likely first."""
    if shape.borrows_aliases(name):
        yield from serialized(model, shape, name)
    try:
        plain = to_plain(shape.values(model)[name], partial(_write, _repair, shape.bytes_mode))
        payloads.find_fault(plain)
    except Unsendable as error:
        refusals[name] = error
    else:
        yield plain
        yield payloads.dump(plain)  # A field of the type Json reads its value from JSON text.
    yield from serialized(model, shape, name)
    if (key := shape.input_keys.get(name, name)) in received:
        yield received[key]
    # Pydantic does not validate a default, so it may be a value that could not be given.
    if name not in getattr(model, "model_fields_set", [name]) and not shape.is_root:
        yield _LEFT_OUT


def _faults(model: Any, shape: Shape, data: Any) -> dict[str, str]:
    """What is wrong with each field, when `data` is read back."""
    names = {key: name for name, key in shape.input_keys.items()}
    try:
        arrived = read_model(shape.cls, payloads.dump(data))
    except ValidationError as error:
        found = {
            names[x["loc"][0]]: f"would be refused by its own model: {x['msg']}"
            for x in error.errors(include_input=False)
            if x["loc"] and x["loc"][0] in names
        }
        return found or dict.fromkeys(shape.fields, _CHANGED)
    except Exception:
        # The model's validators may raise anything at a form that they do not expect.
        return dict.fromkeys(shape.fields, _CHANGED)
    return dict.fromkeys(_changed_fields(model, arrived, shape), _CHANGED)


def _changed_fields(sent: Any, arrived: Any, shape: Shape) -> list[str]:
    before, after = shape.values(sent), shape.values(arrived)

    def is_same(name: str) -> bool:
        try:
            return before[name] == after[name] or _same(before[name], after[name], shape.is_choice(name))
        except (Unsendable, ValueError):
            # A type of the user's own may have no equality, or one that gives no bool.
            written = serialized(sent, shape, name)
            return bool(written) and written == serialized(arrived, shape, name)

    return [name for name in before if name not in after or not is_same(name)]


def _same(sent: Any, arrived: Any, is_choice: bool) -> bool:
    """Like `==`, but a value in a field of the type Any may arrive as its JSON, and a tuple as a list."""
    if sent == arrived:
        return True
    shape, arrived_shape = shape_of(sent.__class__), shape_of(arrived.__class__)
    if shape and arrived_shape:
        generic = getattr(arrived, "__pydantic_generic_metadata__", {}).get("origin")
        return (
            isinstance(sent, generic or type(arrived))
            and shape.fields.keys() == arrived_shape.fields.keys()
            and not _changed_fields(sent, arrived, shape)
        )
    if isinstance(sent, Mapping) and isinstance(arrived, Mapping):
        if sent.keys() != arrived.keys() and (
            is_choice or [*map(key_text, sent)] != [*map(key_text, arrived)]
        ):
            return False
        sent, arrived = list(sent.values()), list(arrived.values())
    if isinstance(sent, SEQUENCES) and isinstance(arrived, SEQUENCES):
        return len(sent) == len(arrived) and all(map(partial(_same, is_choice=is_choice), sent, arrived))
    if is_choice and type(sent) is not type(arrived):
        return False
    if isinstance(sent, re.Pattern) and isinstance(arrived, re.Pattern):
        # Patterns that are not equal by now differ in their flags, which JSON does not carry.
        return False
    write = partial(_write, _write_fields, "utf8")
    return bool(to_plain(sent, write) == to_plain(arrived, write))
