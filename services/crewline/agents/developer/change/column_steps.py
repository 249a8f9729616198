"""Plans the changes to the columns of one table that stays."""

from collections.abc import Iterator

from crewline.agents.developer.change import losses
from crewline.agents.developer.change.database import Column
from crewline.agents.developer.change.pairing import Pairs, Version
from crewline.agents.developer.change.plans import Code, Plan, in_safe_order
from crewline.agents.shared.spec.tables import Column as SpecColumn
from crewline.agents.shared.spec.tables import Link

_IN_TWO_STEPS = "add it as optional, fill it in, and then make it required"
_FIXED_KEY = "a table's primary key cannot change, but for a rename or a longer text"


class ColumnSteps:
    """Adds to a plan the steps that drop, rename, add and alter the columns of one table."""

    def __init__(self, old: Version, new: Version, pairs: Pairs, key: str, plan: Plan) -> None:
        self._old, self._new, self._plan = old, new, plan
        self._key, self._was = key, pairs.tables[key]
        self.pairs = pairs.columns[key]
        self.before, self.after = old.database.tables[self._was], new.database.tables[key]
        self._copies: list[str] = []

    def unsettled(self) -> Iterator[str]:
        """The old names of the columns that are dropped, renamed or given another type."""
        now = {was: key for key, was in self.pairs.items()}
        for was, column in self.before.columns.items():
            key = now.get(was)
            renamed = key is None or (self.before.name, column.name) != (
                self.after.name,
                self.after.columns[key].name,
            )
            if key is None or renamed or self._is_rewritten(key):
                yield column.name

    def change(self) -> None:
        table, plan = self.after.name, self._plan
        self._check_key()
        for column in (x for was, x in self.before.columns.items() if was not in self.pairs.values()):
            plan.step("drop_column", table, column.name)
            plan.summary.append(f"remove {table}.{column.name}")
            plan.losses.append(f"the column {table}.{column.name}, with all its values")
        names = (
            (self.before.columns[was].name, self.after.columns[key].name) for key, was in self.pairs.items()
        )
        renames = {old: new for old, new in names if old != new}
        for old, new in in_safe_order(renames):
            plan.step("rename_column", table, old, new)
        plan.summary += [f"rename {table}.{old} to {new}" for old, new in renames.items()]
        for key, column in self.after.columns.items():
            if key in self.pairs:
                self._alter(key, self.before.columns[self.pairs[key]], column)
            else:
                self._add(key, column)

    def copy_values(self) -> None:
        """Fill the required columns that have `copy_from`, once every table has its new shape."""
        for key in self._copies:
            column, link, source = self.after.columns[key], *self._source(key)
            own, other = self._new.tables[self._key], self._new.tables[self._new.keys[link.table]]
            by = {
                own.column(a).sql_name: other.column(b).sql_name
                for a, b in zip(link.columns, link.targets, strict=True)
            }
            self._plan.step(
                "copy_values", self.after.name, column.name, other.sql_name, source.sql_name, by=repr(by)
            )
            self._plan.step("make_required", self.after.name, column.name, Code(column.type))

    def _add(self, key: str, column: Column) -> None:
        table, field = self.after.name, self._new.column(self._key, key)
        fill = losses.fill(field) if field else None
        required = not column.nullable and not self._is_copied(key)
        if column.nullable and field and (field.field.unique or field.default in ("today", "now")):
            # Old records were not made today, and cannot share a value.
            fill = fill if field.default == "random" else None
        if required and fill is None:
            self._refuse(
                key, f"the rows that exist have no value for it: give it a `default`, or {_IN_TWO_STEPS}"
            )
        elif required and field and field.field.unique and field.default != "random":
            self._refuse(
                key, f"the rows that exist cannot all have its default, as it is unique: {_IN_TWO_STEPS}"
            )
        self._plan.step(
            "add_column",
            table,
            column.name,
            Code(column.type),
            required="True" if required else None,
            fill=fill,
        )
        given = f", set to {field.default} in the rows that exist" if fill and field else ""
        self._plan.summary.append(f"add {table}.{column.name}{given}")

    def _alter(self, key: str, before: Column, after: Column) -> None:
        table, plan, field = self.after.name, self._plan, self._new.column(self._key, key)
        if after.nullable and not before.nullable:
            plan.step("make_optional", table, after.name)
            plan.summary.append(f"make {table}.{after.name} optional")
        if self._is_retyped(key) or self._has_other_choices(key):
            self._retype(key, before, after)
        if before.nullable and not after.nullable:
            fill, how = losses.fill(field) if field else None, "empty values are copied"
            if not self._is_copied(key):
                plan.step("make_required", table, after.name, Code(after.type), fill=fill)
                how = (
                    f"empty values become {field.default}"
                    if fill and field
                    else "the migration stops if a row has none"
                )
            plan.summary.append(f"make {table}.{after.name} required; {how}")

    def _retype(self, key: str, before: Column, after: Column) -> None:
        table, plan = self.after.name, self._plan
        old, new = self._fields(key)
        is_choice = old and new and old.value.choices and new.value.choices
        plan.summary.append(f"change the {'choices' if is_choice else 'type'} of {table}.{after.name}")
        if not (old and new) or self._only_widens(key):
            plan.step("widen", table, after.name, Code(after.type))
            return
        otherwise = None if after.nullable else losses.fill(new)
        fate = f", which becomes {new.default}" if otherwise else ", which is emptied"
        if not (otherwise or after.nullable):
            fate = " (the migration stops at one, as the field is required and has no default)"
        if lost := losses.loss(old.value, new.value, fate):
            plan.losses.append(f"in {table}.{after.name}, {lost}")
        otherwise, choices = otherwise if lost else None, new.value.choices
        if is_choice and before.type == after.type:
            removed = [x for x in old.value.choices or () if x not in (choices or ())]
            plan.step(
                "set_choices",
                table,
                after.name,
                choices,
                removed=repr(removed) if removed else None,
                otherwise=otherwise,
            )
            return
        options = {"choices": repr(choices) if choices else None, "lossy": "True" if lost else None}
        plan.step(
            "change_type",
            table,
            after.name,
            Code(before.type),
            Code(after.type),
            **options,
            otherwise=otherwise,
        )

    def _fields(self, key: str) -> tuple[SpecColumn | None, SpecColumn | None]:
        return self._old.column(self._was, self.pairs[key]), self._new.column(self._key, key)

    def _is_retyped(self, key: str) -> bool:
        old, new = self._fields(key)
        gains_choices = bool(old and new and new.value.choices and not old.value.choices)
        return gains_choices or self.before.columns[self.pairs[key]].type != self.after.columns[key].type

    def _is_rewritten(self, key: str) -> bool:
        old, new = self._fields(key)
        loses_choices = old and new and new.value.choices and losses.loss(old.value, new.value, "")
        return bool(loses_choices or (self._is_retyped(key) and not self._only_widens(key)))

    def _has_other_choices(self, key: str) -> bool:
        old, new = self._fields(key)
        return bool(old and new and set(old.value.choices or ()) != set(new.value.choices or ()))

    def _only_widens(self, key: str) -> bool:
        old, new = self._fields(key)
        return bool(old and new and not old.value.choices and losses.is_plain_widening(old.value, new.value))

    def _is_copied(self, key: str) -> bool:
        """Whether the rows can get this required column from the records that they refer to. If so, they will."""
        field = self._new.column(self._key, key)
        if not field or not field.copied or field.nullable:
            return False
        link, source = self._source(key)
        table = self._new.tables[self._key]
        if source.formula or not all(table.column(x).key in self.pairs for x in link.columns):
            return False
        self._copies.append(key)
        return True

    def _source(self, key: str) -> tuple[Link, SpecColumn]:
        table = self._new.tables[self._key]
        attribute, name = next(x.copied for x in table.columns if x.key == key and x.copied)
        link = next(x for x in table.links if x.attribute == attribute)
        return link, self._new.tables[self._new.keys[link.table]].column(name)

    def _check_key(self) -> None:
        if self._key not in self._new.tables:
            return
        keys = [x.key for x in self._new.tables[self._key].primary_key]
        earlier = self._old.tables[self._was].primary_key
        if [self.pairs.get(x) for x in keys] != [x.key for x in earlier]:
            self._plan.refusals.append((("entities", self._key, "primary_key"), f"{self._key}: {_FIXED_KEY}"))
            return
        for column, before in zip(self._new.tables[self._key].primary_key, earlier, strict=True):
            if self._is_rewritten(column.key) or column.field.auto != before.field.auto:
                self._refuse(column.key, _FIXED_KEY)

    def _refuse(self, key: str, reason: str) -> None:
        self._plan.refusals.append((("entities", self._key, "fields", key), f"{self._key}.{key}: {reason}"))
