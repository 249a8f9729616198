"""jsonschema's validator, changed so that no schema or value keeps it busy for long.

Patterns have a time limit, `uniqueItems` takes linear time, and a `$ref` that loops is an error.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import pydantic_core
import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.protocols import Validator
from referencing import Registry
from referencing.jsonschema import DRAFT202012

from crewline.evaluation import computing
from crewline.protocol import payloads
from crewline.protocol.errors import ConfigurationError, CrewlineError
from crewline.protocol.limits import MIB, PATTERN_SECONDS, SCHEMA_SECONDS
from crewline.protocol.payloads import JsonObject

_Keyword = Callable[[Any, Any, Any, Any], Iterator[ValidationError]]

_STANDARD = Draft202012Validator.VALIDATORS
_MAX_BYTES_ON_THE_LOOP = 32 * 1024
_PATTERN_SECONDS_ON_THE_LOOP = 0.01
# The regex library writes out each `{n}` when it compiles, at about 300 bytes a character.
_MAX_UNROLLED = 100_000
_PATTERN_PARTS = re.compile(r"\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|\{(\d+)(?:,\d*)?\}|.", re.DOTALL)


@dataclass
class _Check:
    timer: computing.Timer
    open_references: set[tuple[int, int]] = field(default_factory=set)


_check: ContextVar[_Check] = ContextVar("check")


def create(document: JsonObject) -> Validator:
    if '"$schema"' in payloads.dump(document):
        # At a `$schema`, jsonschema would change to one of its own validators.
        document = copy.deepcopy(document)
        waiting = [DRAFT202012.create_resource(document)]
        while waiting:
            resource = waiting.pop()
            if isinstance(resource.contents, dict):
                resource.contents.pop("$schema", None)
            waiting += resource.subresources()
    # With an empty registry, a $ref to a URL is an error instead of a download.
    validator: Validator = _Bounded(document, registry=Registry())
    return validator


@contextmanager
def checking(value: Any) -> Iterator[None]:
    """Set up the limits for checking `value`. A validator may be used only within this block."""
    size = len(pydantic_core.to_json(value))
    if size > _MAX_BYTES_ON_THE_LOOP:
        computing.expect_slow()
    seconds = SCHEMA_SECONDS.value * (1 + 10 * size / MIB)
    token = _check.set(_Check(computing.Timer(seconds, lambda: SCHEMA_SECONDS.exceeded("checking a value"))))
    try:
        yield
    except RecursionError:
        raise ConfigurationError(
            "a schema's `$ref` leads back to itself, or through too many others"
        ) from None
    finally:
        _check.reset(token)


def matches(pattern: str, text: str) -> bool:
    _check.get().timer.check()
    try:
        return bool(_compile(pattern).search(text, timeout=_PATTERN_SECONDS_ON_THE_LOOP))
    except TimeoutError:
        computing.expect_slow()
    try:
        seconds = PATTERN_SECONDS.value * (1 + len(text) / MIB)
        return bool(_compile(pattern).search(text, timeout=seconds, concurrent=True))
    except TimeoutError:
        raise PATTERN_SECONDS.exceeded(f"matching a text against {pattern[:200]}") from None


def may_match(pattern: str, text: str) -> bool:
    """Like `matches`, outside a check and always quick. True where that is too hard to tell."""
    try:
        return bool(_compile(pattern).search(text, timeout=_PATTERN_SECONDS_ON_THE_LOOP))
    except (TimeoutError, CrewlineError):
        return True


@lru_cache(maxsize=256)
def _compile(pattern: str) -> Any:
    lengths, last = [0], 0
    for part in _PATTERN_PARTS.finditer(pattern):
        if part[0] == "(":
            lengths.append(0)
        elif part[1]:
            lengths[-1] += last * max(int(part[1]) - 1, 0)
        else:
            last = lengths.pop() if part[0] == ")" and lengths[1:] else 1
            lengths[-1] += last
    if sum(lengths) > _MAX_UNROLLED:
        raise ConfigurationError(
            f"the pattern {pattern[:200]} asks for more than {_MAX_UNROLLED:,} characters; use `minLength`"
        )
    return regex.compile(pattern)


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if isinstance(instance, str) and not matches(pattern, instance):
        yield ValidationError("does not match")


def _pattern_properties(validator: Any, rules: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    for pattern, rule in rules.items() if isinstance(instance, dict) else ():
        for key, value in instance.items():
            if matches(pattern, key):
                yield from validator.descend(value, rule, path=key, schema_path=pattern)


def _additional_properties(
    validator: Any, rule: Any, instance: Any, schema: Any
) -> Iterator[ValidationError]:
    if isinstance(instance, dict) and (patterns := schema.get("patternProperties")):
        instance = {key: x for key, x in instance.items() if not any(matches(p, key) for p in patterns)}
        schema = {"properties": schema.get("properties", {})}
    yield from _STANDARD["additionalProperties"](validator, rule, instance, schema)


def _unique_items(validator: Any, unique: bool, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("has an item twice")


def _hashable(value: Any) -> Hashable:
    """Equal where JSON Schema holds values equal: 1 is 1.0, and is not true."""
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    return (bool, value) if isinstance(value, bool) else value


def _without_loops(follow: _Keyword) -> _Keyword:
    def keyword(validator: Any, reference: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
        place, entered = (id(schema), id(instance)), _check.get().open_references
        if place in entered:
            raise ConfigurationError(f"a schema's `$ref` {reference[:200]} leads back to itself")
        entered.add(place)
        try:
            yield from follow(validator, reference, instance, schema)
        finally:
            entered.discard(place)

    return keyword


def _timed(apply: _Keyword) -> _Keyword:
    def keyword(validator: Any, rule: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
        _check.get().timer.check()
        return apply(validator, rule, instance, schema)

    return keyword


_KEYWORDS: dict[str, Any] = {
    **_STANDARD,
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "uniqueItems": _unique_items,
    "$ref": _without_loops(_STANDARD["$ref"]),
    "$dynamicRef": _without_loops(_STANDARD["$dynamicRef"]),
}
_Bounded = validators.extend(  # type: ignore[no-untyped-call]
    Draft202012Validator, {name: _timed(apply) for name, apply in _KEYWORDS.items()}
)
