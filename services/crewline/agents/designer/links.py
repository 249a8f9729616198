"""Links an app's tables: as the request says, then as their shapes suggest. What stays unlinked is a gap."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from itertools import permutations

from crewline.agents.designer import nouns
from crewline.agents.designer.lexicon import roles_of, vocabulary
from crewline.agents.designer.nouns import title
from crewline.agents.designer.wishes import LinkWish, Wishes
from crewline.agents.shared.spec import FieldSpec, catalogue, names

Tables = Mapping[str, dict[str, FieldSpec]]


def targets(fields: dict[str, FieldSpec]) -> set[str]:
    return {target for field in fields.values() if (target := field.to or field.many)}


def groups(tables: Tables, skipped: Collection[str] = ()) -> list[set[str]]:
    """The sets of tables that chains of links join, largest first. The links of `skipped` tables don't count."""
    found = [{key} for key in tables]
    for key in (key for key in tables if key not in skipped):
        joined = [x for x in found if x & {key, *targets(tables[key])}]
        found = [x for x in found if x not in joined] + [set().union(*joined)]
    return sorted(found, key=lambda group: (-len(group), min(map(list(tables).index, group))))


def link_as_asked(tables: Tables, wishes: Wishes) -> None:
    entries = catalogue.entries(wishes.vocabulary_kinds)
    joining = [x for x in tables if x in entries and entries[x].part_of]
    for link in sorted(
        wishes.links, key=lambda x: (x.if_alone, not x.stated, not nouns.is_transaction(x.child))
    ):
        pair = {link.child, link.parent}
        if not pair <= tables.keys() or link.parent in targets(tables[link.child]):
            continue
        is_linked = link.child in targets(tables[link.parent]) or any(
            pair <= targets(tables[x]) for x in joining
        )
        if link.stated or not (is_linked or (link.if_alone and _joined(tables, pair))):
            _link(tables, link, wishes)


def link_by_shape(tables: Tables, wishes: Wishes) -> None:
    """A visit is to one of the pets, and a payment is from one of the students. Comments are on the last table."""
    core = [key for kind in wishes.kinds for key in catalogue.kinds()[kind].core]
    named = [key for key in dict.fromkeys([*wishes.tables, *core]) if key in tables]
    entries = catalogue.entries(wishes.vocabulary_kinds)
    for key in (key for key in named if nouns.are_comments(key) and not targets(tables[key])):
        for other in [x for x in (*named[: named.index(key)][::-1], *named, *tables) if x != key][:1]:
            _link(tables, LinkWish(key, other), wishes)
    shapes = {key: nouns.shape_of(key) for key in named if not nouns.are_comments(key)}
    for shape, wanted in (pair.split(" > ") for pair in vocabulary()["likely_links"]):
        for key, other in permutations(shapes, 2):
            # A kind of app knows which people its own tables refer to.
            is_decided_by_kind = (
                wanted == "person" and wishes.vocabulary_kinds and key in entries and targets(tables[key])
            )
            other_shape = shapes[other] or ("" if other in entries else "item")
            if (shapes[key], other_shape) != (shape, wanted) or is_decided_by_kind:
                continue
            # A repair refers to its technician, even where an inspection joins technicians to machines.
            skipped = [
                x
                for x in tables
                if x != key and nouns.is_transaction(x) and shape == "event" and key not in entries
            ]
            if not _joined(tables, {key, other}, skipped):
                many = wanted == "person" and "gathering" in roles_of(key)
                _link(tables, LinkWish(key, other, many=many), wishes)
    # Two kinds of app in one need not meet, and nor need the tables that a request leaves of its kind.
    joined = groups(tables)
    unlinked = [
        x
        for x in (tables if wishes.tables else ())
        if any(x in y and (len(y) == 1 or not wishes.kinds[1:]) for y in joined[1:])
    ]
    if unlinked:
        one, other = (x.replace("_", " ") for x in (unlinked[0], next(x for x in tables if x in joined[0])))
        advice = f'say how, as in "each {one} belongs to one {other}"'
        wishes.report.not_built.append(
            f"{', '.join(map(title, unlinked))}: not linked to the other tables; {advice}"
        )


def _joined(tables: Tables, pair: set[str], skipped: Collection[str] = ()) -> bool:
    return any(pair <= group for group in groups(tables, skipped))


def _link(tables: Tables, link: LinkWish, wishes: Wishes) -> None:
    if link.child == "tag" and not link.stated:
        link = LinkWish(link.parent, "tag", many=True)
    fields, child, parent = tables[link.child], title(link.child), title(link.parent)
    if link.many:
        fields[names.plural(link.parent)] = FieldSpec(type="many", many=link.parent)
    else:
        is_comment = nouns.are_comments(link.child)
        fields[link.parent] = FieldSpec(
            type="reference", to=link.parent, on_delete="cascade" if is_comment else None
        )
    lines = wishes.report.built if link.stated else wishes.report.assumed
    lines.append(f"each of the {child} may refer to {'several' if link.many else 'one'} of the {parent}")
