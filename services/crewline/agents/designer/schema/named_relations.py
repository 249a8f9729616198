"""Relations that exist only by name, as `hives.keeper_id` does beside a table `keepers`.

A name can mislead, so each is an offer. It becomes a reference only if the user agrees.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from crewline.agents.designer.schema import conventions
from crewline.agents.designer.schema.database import Constraint, SqlColumn
from crewline.agents.designer.schema.drafts import TableDraft
from crewline.agents.shared.spec import names
from crewline.protocol.errors import ParameterInvalid, suggest

ALL = "all"
_OFFERED = "relations by name only, not linked (for pickers add --link all, or --link TABLE.COLUMN)"
_LINKED = "linked by name, with no foreign key in the database"
_WITH_DEFAULT = "relations by name only, not linked since their default may stand for none"
_POINTER = re.compile(r"(?:fk_)?(?:(?P<before>.+?)_?(?:id|uuid|fk)|id_(?P<after>.+))")
_DONE_BY = re.compile(r"\w+ed_by(_id)?")
# With one of these before it, as in `stripe_customer_id`, the number is another system's.
_OUTSIDE = re.compile(
    r"(^|_)(ext|external|remote|legacy|old|origin|import(ed)?|provider|oauth|sso|ldap|crm|erp|stripe|paypal"
    r"|shopify|google|facebook|fb|twitter|github|gitlab|jira|slack|discord|telegram|tg|vk)(_|$)"
)
_KEY_TYPES = {"integer": "number", "uuid": "uuid", "string": "text", "text": "text"}


@dataclass(frozen=True)
class Relation:
    draft: TableDraft
    column: SqlColumn
    target: TableDraft

    @property
    def name(self) -> str:
        return self.draft.subject(self.column.name)

    def __str__(self) -> str:
        return f"{self.name} to {self.target.table.name}"


def link(drafts: list[TableDraft], agreed: Collection[str]) -> list[Relation]:
    """Give the `agreed` columns a key, and return the relations that are still on offer."""
    found, offers = list(_Finder(drafts).relations()), []
    wanted, known = {x.strip().lower() for x in agreed}, {x.name.lower(): x.name for x in found}
    for name in sorted(wanted - known.keys() - {ALL}):
        raise ParameterInvalid(
            f"{name[:100]!r} is not among the relations that can be linked{suggest(name, known.values())}",
            suggested_fix="Leave out --link to see them in the plan. Write any other in the spec, with `to`.",
        )
    for relation in found:
        table, column, target = relation.draft.table, relation.column, relation.target.table
        if wanted & {ALL, relation.name.lower()}:
            key = Constraint("foreign", column.line, columns=[column.name], by_name=True)
            key.target = (target.schema, target.name)
            table.constraints.append(key)
            relation.draft.notes.assume(_LINKED, str(relation))
        else:
            relation.draft.notes.assume(_OFFERED, str(relation))
            offers.append(relation)
    return offers


class _Finder:
    """Finds the columns whose name and type fit the primary key of exactly one table."""

    def __init__(self, drafts: list[TableDraft]) -> None:
        self._drafts = [x for x in drafts if not x.framework]
        self._by_subject: dict[str, list[TableDraft]] = defaultdict(list)
        self._by_key: dict[str, list[TableDraft]] = defaultdict(list)
        for draft in self._drafts:
            if len(draft.primary_key) == 1 and not draft.fields[draft.primary_key[0]].get("secret"):
                subject, key = conventions.subject(draft.table), names.identifier(draft.primary_key[0].name)
                self._by_subject[_compact_subject(draft)].append(draft)
                # Such as `customer_code`. A plain `code` could be anything's.
                if key.startswith(subject.rpartition("_")[2]):
                    self._by_key[key].append(draft)

    def relations(self) -> Iterator[Relation]:
        for draft in self._drafts:
            declared = draft.table.foreign_key_columns()
            for column, settings in draft.fields.items():
                if column in declared or column.auto or settings.get("secret"):
                    continue
                kind = _KEY_TYPES.get(settings["type"])
                targets = self._targets(draft, column) if kind else []
                if len(targets) != 1 or targets[0].primary_key == [column]:
                    continue
                (target,) = targets
                if _KEY_TYPES.get(target.fields[target.primary_key[0]]["type"]) != kind:
                    continue
                # Text that stands for none would be refused as a key that no record has.
                if settings.get("default") in ("", "0"):
                    draft.assume(_WITH_DEFAULT, column.name)
                else:
                    yield Relation(draft, column, target)

    def _targets(self, draft: TableDraft, column: SqlColumn) -> list[TableDraft]:
        """The tables that the name fits best."""
        name = names.identifier(column.name)
        match = _POINTER.fullmatch(name)
        stem = match and (match["before"] or match["after"])
        if stem and _is_polymorphic(draft, stem):
            return []
        if stem == "parent" and "parent" not in self._by_subject:
            return [x for x in self._by_subject[_compact_subject(draft)] if x is draft]
        if _DONE_BY.fullmatch(name):
            stem = "user"
        words = names.singular(stem).split("_") if stem else []
        # Tables often share a prefix, as `shop_order` and `shop_customer` do.
        own = names.identifier(draft.table.name).split("_")
        prefixes = ["".join(own[:length]) for length in range(len(own))]
        # The longest name first: `billing_address_id` may mean `billing_addresses` or `addresses`.
        for start in range(len(words)):
            if _OUTSIDE.search("_".join(words[:start])):
                return []
            for prefix in prefixes:
                if found := self._by_subject.get(prefix + "".join(words[start:])):
                    return found
        return self._by_key.get(name, [])


def _compact_subject(draft: TableDraft) -> str:
    """The table's subject without underscores, as it is compared: `orderitem` for `order_item_tbl`."""
    return re.sub("_(table|tbl)$|_", "", conventions.subject(draft.table))


def _is_polymorphic(draft: TableDraft, stem: str) -> bool:
    """Beside `owner_type`, `owner_id` points at a different table in each row."""
    columns = {names.identifier(x.name) for x in draft.fields}
    return bool(columns & {f"{stem}_{x}" for x in ("type", "table", "model", "class")})
