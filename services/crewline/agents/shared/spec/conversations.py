"""Finds the tables whose records are comments on other records, from their names and fields."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from crewline.agents.shared.spec import names
from crewline.agents.shared.spec.tables import Column, Conversation, Link, Table

# Names in their ASCII form, so "kommentariy" is "комментарий".
_COMMENTS = {"comment", "reply", "remark", "kommentariy", "kommentarii"}
# Alone or after their parent's name. A delivery note is something else.
_NOTES = {"note", "message", "zametka", "zametki", "soobshchenie", "soobshcheniya", "primechanie"}
# Only after their parent's name, as in `ticket_update`.
_FOLLOW_UPS = {"response", "update", "post"}
_TEXTS = {"body", "text", "content", "tekst", "soderzhanie", *_COMMENTS, *_NOTES}
_AUTHORS = {"author", "author_name", "written_by", "created_by", "posted_by", "commenter", "avtor"}
_TIMES = {"written_at", "created_at", "created", "posted_at", "sent_at", "timestamp", "date", "data"}
# A reference that ends in one of these says who wrote a comment or how it is filed, not what it is about.
_NOT_PARENTS = {"author", "user", "agent", "by", "sender", "recipient", "receiver", "from", "to", "owner"}
_NOT_PARENTS |= {"category", "tag", "type", "status", "folder", "notebook", "avtor", "polzovatel"}
_PEOPLE = {"customer", "client", "contact", "employee", "staff", "member", "student", "teacher", "doctor"}


def with_conversation(table: Table, wanted: bool | None, by_name: Mapping[str, Table]) -> Table:
    """`wanted` is the entity's `conversation` key, which overrules its name."""
    if wanted is False or table.internal or table.is_link:
        return table
    links = [x for x in table.links if x.table != table.name and _can_be_parent(table, x, by_name[x.table])]
    parents = _parents(table, links) or (links if wanted else [])
    *before, noun = _words(table.key)
    follows_parent = "_".join(before) in {"_".join(_words(by_name[x.table].key)) for x in parents}
    is_note = noun in _NOTES and (follows_parent or before in ([], ["internal"], ["private"]))
    if not (wanted or noun in _COMMENTS or is_note or (noun in _FOLLOW_UPS and follows_parent)):
        return table
    ruled = {x.name for group in (table.primary_key, *table.unique, *table.ordered) for x in group}
    free = [x for x in table.entered if x.served and not x.copied and x.name not in ruled]
    author = _first(x for x in free if x.field.type == "string" and x.name in _AUTHORS)
    texts = [x for x in free if x.field.type in ("text", "string") and x is not author]
    text = _first(x for x in texts if x.name in _TEXTS) or _first(x for x in texts if x.field.type == "text")
    text = text or (_first(texts) if wanted or len(texts) == 1 else None)
    if not (parents and text):
        return table
    time = next((x.name for x in free if x.field.type in ("datetime", "date") and x.name in _TIMES), None)
    columns = tuple(replace(x, signed=True) if x is author else x for x in table.columns)
    conversation = Conversation(tuple(parents), text.name, time, needs_parent=not is_note)
    display = None if table.display is author else table.display
    return replace(table, columns=columns, display=display, conversation=conversation)


def _can_be_parent(table: Table, link: Link, target: Table) -> bool:
    shown = all(x.served for x in (*target.primary_key, *map(table.column, link.columns)))
    return shown and not (target.internal or target.is_link or link.deferred)


def _parents(table: Table, links: list[Link]) -> list[Link]:
    """Beside a ticket, a customer is who wrote the comment. Alone, it is what the comment is about."""
    if table.part_of in links and table.part_of:
        return [table.part_of]
    about = [x for x in links if _words(x.attribute)[-1] not in _NOT_PARENTS]
    things = [x for x in about if _words(x.attribute)[-1] not in _PEOPLE]
    return [x for x in about if x in things or not things or (x.on_delete == "cascade" and not x.required)]


def _words(name: str) -> list[str]:
    return names.singular(names.identifier(name)).strip("_").split("_")


def _first(columns: Iterable[Column]) -> Column | None:
    return next(iter(columns), None)
