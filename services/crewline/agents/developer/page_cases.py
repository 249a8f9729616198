"""For each feature of the pages, a table on which an app's own tests can try it."""

from dataclasses import dataclass

from crewline.agents.developer import cases, shapes
from crewline.agents.developer.pages import Page
from crewline.agents.developer.shapes import Tables
from crewline.agents.shared.spec.tables import Column, Lines, Link, Many, Table


@dataclass(frozen=True)
class PageCases:
    # The tables whose records can be entered in one go.
    entered: list[Table]
    # One whose records come and go without any other record of it.
    plain: Table | None
    text: tuple[Table, Column] | None
    # It is required, and keeps its target from being deleted.
    reference: tuple[Table, Link] | None
    lines: tuple[Table, Lines] | None
    many: tuple[Table, Many] | None
    # A table of comments, and the link to what they are on.
    comments: tuple[Table, Link] | None


def page_cases(pages: dict[str, Page], by_name: Tables) -> PageCases:
    entered = [x.table for x in pages.values() if cases.can_add(x.table, by_name)]
    plain = {x.name: x for x in entered if not (cases.in_cycle(x) or x.conversation) and pages[x.name].listed}
    texts = (
        (table, column)
        for table in plain.values()
        for column in table.columns
        if column.field.type == "string" and column.served and column.name in cases.changeable(table)
        if not any(x.copied for x in table.columns)
    )
    references = (
        (table, link)
        for table in plain.values()
        for link in cases.free_links(table, by_name)
        if link.required
        and table.column(link.columns[0]).field.none is None
        and link.on_delete == "restrict"
        and link.table in plain
        and plain[link.table].display
    )
    lines = (
        (table, x)
        for table in plain.values()
        for x in table.lines
        if x.table in plain and x.link in cases.free_links(plain[x.table], by_name)
        if not shapes.allows_one(plain[x.table], x.link)
    )
    many = ((table, x) for table in plain.values() for x in table.many if x.other.table in plain)
    comments = (
        (table, table.conversation.parents[0])
        for table in entered
        if table.conversation and table.conversation.parents[0] in cases.free_links(table, by_name)
    )
    return PageCases(
        entered,
        next(iter(plain.values()), None),
        next(texts, None),
        next(references, None),
        next(lines, None),
        next(many, None),
        next(comments, None),
    )
