"""What a type's pydantic schema says about how its values turn into JSON."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from functools import cached_property, lru_cache
from types import NoneType, UnionType
from typing import Any, Union, get_args, get_origin

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Secret, SecretBytes, SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import SchemaSerializer

SECRETS = (Secret, SecretStr, SecretBytes)

# The parts of a core schema that write a value whole, and read it back as it was.
_LOSSLESS = {
    *("model", "model-fields", "model-field", "definitions", "definition-ref", "default", "nullable"),
    *("list", "set", "frozenset", "dict", "str", "int", "float", "bool", "none", "literal", "enum"),
    *("date", "time", "datetime", "timedelta", "uuid", "decimal", "scalar_union"),
}
_JSON_SCALARS = ("str", "int", "float", "bool", "none")
_OPTIONS = (
    "serialization",
    "serialization_exclude",
    "serialization_alias",
    "validation_alias",
    "custom_init",
    "post_init",
)


class Features:
    """What a type's pydantic schema uses, at any depth. Most use so little that their values need not be read back."""

    def __init__(self, schema: Mapping[str, Any]) -> None:
        self._used: set[str] = set()
        self._classes: list[type] = []
        self._add(schema)
        # A model's own subclasses matter only where it can hold itself.
        if schema["type"] == "model":
            del self._classes[0]
        self.has_alias_paths = "alias_path" in self._used
        self.has_iterators = "generator" in self._used
        self.has_borrowed_aliases = "borrowed_alias" in self._used
        """A TypedDict or a dataclass has aliases, which its values may know nothing of."""
        self.writes_whole = self._used <= _LOSSLESS
        self.dumps_in_order = self.writes_whole and not self._used & {"set", "frozenset"}
        self._reads_back = self._used <= _LOSSLESS | {"any"}

    def reads_back(self) -> bool:
        """Whether the value is sure to be read back unchanged.

        A subclass's instance in its base's field would not be.
        """
        return self._reads_back and not any(map(type.__subclasses__, self._classes))

    def _add(self, part: Any) -> None:
        if isinstance(part, list):
            for item in part:
                self._add(item)
        elif isinstance(part, dict):
            is_schema = isinstance(part.get("type"), str)
            if is_schema:
                self._note(part)
                self._classes += [part["cls"]] if part["type"] == "model" else []
            for key, item in part.items():
                if not (is_schema and key in ("metadata", "default")):
                    self._add(item)

    def _note(self, schema: Mapping[str, Any]) -> None:
        kind = schema["type"]
        if kind == "union" and all(
            isinstance(x, dict) and x["type"] in _JSON_SCALARS for x in schema["choices"]
        ):
            kind = "scalar_union"
        self._used |= {kind, *(option for option in _OPTIONS if schema.get(option))}
        if schema.get("serialization_exclude_if") or schema.get("computed_fields"):
            self._used.add("serialization")
        # Keys of several types may be the same in JSON.
        if kind == "dict" and schema.get("keys_schema", {}).get("type") not in (*_JSON_SCALARS, "any"):
            self._used.add("other_keys")
        config = schema.get("config", {})
        if any(option.startswith("ser_json_") for option in config):
            self._used.add("serialization")
        if config.get("extra_fields_behavior") == "allow":
            self._used.add("any")
        if kind in ("typed-dict-field", "dataclass-field") and schema.get("validation_alias"):
            self._used.add("borrowed_alias")
        if isinstance(alias := schema.get("validation_alias"), list) and not any(
            isinstance(choice, list) and len(choice) == 1 for choice in alias
        ):
            self._used.add("alias_path")


class Shape:
    """The fields of a pydantic model or of a dataclass."""

    def __init__(self, cls: Any) -> None:
        self.cls: Any = cls
        self._is_model = issubclass(cls, BaseModel)
        # A model with a forward reference may only ever have been built as a part of another.
        if self._is_model:
            self.cls.model_rebuild(raise_errors=False)
        self.is_pydantic = isinstance(vars(cls).get("__pydantic_core_schema__"), dict)
        """It has a validator and a serializer of its own."""
        self.is_root: bool = getattr(cls, "__pydantic_root_model__", False)
        self.fields: dict[str, FieldInfo] = (
            cls.__pydantic_fields__
            if "__pydantic_fields__" in vars(cls)
            else {field.name: FieldInfo() for field in dataclasses.fields(cls)}
        )
        config = getattr(cls, "model_config" if self._is_model else "__pydantic_config__", ConfigDict())
        self.config = config
        self.bytes_mode = config.get("val_json_bytes", "utf8")
        by_alias = config.get("validate_by_alias", True)
        self.input_keys = {name: (by_alias and _input_alias(x)) or name for name, x in self.fields.items()}
        self.has_input_aliases = any(name != key for name, key in self.input_keys.items())
        computed = cls.__pydantic_decorators__.computed_fields if self.is_pydantic else {}
        self.output_names = {x.serialization_alias or name: name for name, x in self.fields.items()} | {
            x.info.alias or name: name for name, x in computed.items()
        }

    @cached_property
    def features(self) -> Features:
        return Features(self.cls.__pydantic_core_schema__)

    @cached_property
    def serializer(self) -> SchemaSerializer:
        return serializer_of(self.cls.__pydantic_core_schema__)

    def values(self, instance: Any) -> dict[str, Any]:
        """By field name, with any extra fields."""
        if not self._is_model:
            return {name: getattr(instance, name) for name in self.fields if hasattr(instance, name)}
        held = vars(instance)
        if held.keys() != self.fields.keys():
            held = {name: held[name] for name in self.fields if name in held}
        return {**held, **(instance.__pydantic_extra__ or {})}

    def is_choice(self, name: str) -> bool:
        """Whether a field is a union of types, so that arriving as another of them would be a change."""
        parts = self._types_in(name)
        unions = [get_args(x) for x in parts if get_origin(x) in (Union, UnionType)]
        takes_anything = any(x is y for x in parts for y in (Any, object, dict, list))
        return not takes_anything and any(len(x) - (NoneType in x) > 1 for x in unions)

    def borrows_aliases(self, name: str) -> bool:
        """Whether only the model's serializer may know the keys of what a field holds."""
        return self.features.has_borrowed_aliases and any(
            hasattr(x, "__required_keys__")
            or (dataclasses.is_dataclass(x) and not hasattr(x, "__pydantic_fields__"))
            for x in self._types_in(name)
        )

    def _types_in(self, name: str) -> list[Any]:
        found, waiting = [], [self.fields[name].annotation] if name in self.fields else []
        while waiting:
            found.append(waiting.pop())
            waiting += get_args(found[-1])
        return found


@lru_cache(maxsize=4096)
def shape_of(cls: type) -> Shape | None:
    return Shape(cls) if issubclass(cls, BaseModel) or dataclasses.is_dataclass(cls) else None


def serializer_of(schema: Any) -> SchemaSerializer:
    """By default pydantic writes NaN as null where the type is Any. This keeps it, so that it can be refused."""
    definitions, root = {x["ref"]: x for x in schema.get("definitions", ())}, schema
    while root and "config" not in root:
        root = definitions.get(root.get("schema_ref")) or root.get("schema")
    config: Any = root["config"] if root else {}
    return SchemaSerializer(schema, config | {"ser_json_inf_nan": "constants"})


def _input_alias(field: FieldInfo) -> str | None:
    """The key that the field has in its model's JSON schema, which cannot describe a path."""
    alias = field.validation_alias
    for choice in alias.choices if isinstance(alias, AliasChoices) else [alias]:
        if isinstance(choice, str):
            return choice
        if isinstance(alias, AliasChoices) and isinstance(choice, AliasPath) and len(choice.path) == 1:
            return str(choice.path[0])
    return None
