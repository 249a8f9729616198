"""Fields that are listed without brackets, as in "boats: name, length" and "boats with a name and a length"."""

from __future__ import annotations

import re
from dataclasses import dataclass

from crewline.agents.designer import inline, nouns
from crewline.agents.designer.lexicon import Term
from crewline.agents.designer.phrases import Phrase
from crewline.agents.designer.reading import Reading
from crewline.agents.designer.wishes import FieldWish
from crewline.agents.shared.spec import names

_ENDS_A_LIST = ("stop", "but", "without", "with", "has", "belongs", "that", "keep")
_LEADING = re.compile(
    r"(?i)^(?:(?:an?|the|their|its|his|her|own|each|one|also|just|only|fields|columns)\s+)+"
)


@dataclass(frozen=True)
class Item:
    """One item of a list. `wish` is None if it cannot be a field."""

    terms: list[Term]
    wish: FieldWish | None
    # It names many records, as "orders" does and "names" does not.
    is_many: bool

    @property
    def is_sure(self) -> bool:
        return bool(self.wish and inline.is_surely_a_field(self.wish) and not self.is_many)


def fields_in(reading: Reading, opener: Phrase | None = None) -> list[Item]:
    """The fields in the list that starts at `opener`, or at the next phrase. Doubts go with the majority."""
    opener = opener or next(iter(reading.ahead), None)
    if opener is None or opener.connector not in ("with", "has", "colon") or opener.negated:
        return []
    items = [_item(terms, reading.request) for terms in _split(reading.terms, opener.start)]
    any_sure = any(item.is_sure for item in items)
    mostly = 2 * sum(not item.is_many for item in items) > len(items)
    is_a_field_list = mostly and (any_sure or (opener.connector == "colon" and len(items) > 1))

    def is_field(item: Item) -> bool:
        last = item.terms[-1]
        if item.is_many:
            return (any_sure and last.has("field")) or (is_a_field_list and not last.table)
        if last.table and not any_sure:
            return is_a_field_list
        return item.is_sure or is_a_field_list or item.terms[0].text in ("a", "an")

    return [item for item in items if item.wish and is_field(item)]


def take_fields(reading: Reading, opener: Phrase, table: str) -> bool:
    """Give the table the fields that follow, and leave the list's other items. Returns whether `opener` was one."""
    items, wish = fields_in(reading, opener), reading.wishes.tables[table]
    fields = [item.wish for item in items if item.wish]
    # A long list describes the whole table, as one with a name does. A short one adds to its usual fields.
    has_name = any(x.name.lower().endswith(("name", "title")) for x in fields)
    is_whole = (has_name and len(fields) > 1) or (
        len(fields) > 2 and opener.connector == "with" and not reading.wishes.kinds
    )
    if is_whole and nouns.shape_of(table) == "person" and not has_name:
        fields.insert(0, FieldWish("name"))
    (wish.listed if is_whole or (opener.connector == "colon" and len(fields) > 1) else wish.extra).extend(
        fields
    )
    reading.previous = table
    taken = {term.start for item in items for term in item.terms}
    reading.ahead[:] = [x for x in reading.ahead if x.terms[-1].start not in taken]
    return opener.terms[-1].start in taken


def _split(terms: list[Term], start: int) -> list[list[Term]]:
    """The items after `start`, up to the one that begins another clause."""
    items: list[list[Term]] = [[]]
    rest = [term for term in terms if term.start > start]
    for term, following in zip(rest, [*rest[1:], None], strict=False):
        is_last = following is None or following.connector in ("comma", "and", "stop")
        is_subject = (
            bool(items[-1]) and items[-1][-1].is_many and (term.has("verb") or term.connector == "colon")
        )
        if term.connector in ("comma", "and") and term.text != "/":
            items.append([])
        elif term.connector in ("stop", "but", "without") or (
            term.connector in _ENDS_A_LIST and not items[-1]
        ):
            if is_last and not term.has("mark") and not items[-1]:
                items[-1].append(term)  # A field such as "assigned to".
                continue
            break
        elif is_subject or term.has("modal") or (term.connector in _ENDS_A_LIST and not is_last):
            items.pop()
            break
        else:
            items[-1].append(term)
    return [item for item in items if item]


def _item(terms: list[Term], request: str) -> Item:
    text = _LEADING.sub("", request[terms[0].start : terms[-1].end])
    last, brackets = (terms[-2], terms[-1]) if terms[-1].has("brackets") and terms[1:] else (terms[-1], None)
    is_typed = inline.guess_type(last.text) is not None
    is_table = bool(last.table or last.has("like_comments")) and not (is_typed and last.table == "note")
    is_many = last.is_many and (is_table or not is_typed) and not any(x.connector for x in terms)
    is_many |= bool(terms[0].table and terms[0].is_many and not inline.guess_type(text))
    if inline.guess_type(text) in ("string", "email", "decimal", "date") or last.has("like_comments"):
        text = names.singular(text)
    fields, _ = inline.read_fields(text)
    has_fields = brackets and any(map(inline.is_surely_a_field, inline.read_fields(brackets.text[1:-1])[0]))
    is_other = (brackets and (is_many or (has_fields and last.table))) or (
        last.has("provided") and not is_typed
    )
    return Item(
        terms, fields[0] if len(fields) == 1 and not is_other else None, is_many and not text.endswith(")")
    )
